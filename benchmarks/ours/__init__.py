"""HyperSim's side of the comparisons that no command covers."""
