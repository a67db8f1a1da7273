"""HyperSim: from a room scan to a robot manipulation policy."""
