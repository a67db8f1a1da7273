"""The peers' sides. Each runs in its own environment, so only TinyRenderer's may import HyperSim."""
