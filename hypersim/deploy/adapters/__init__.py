"""Robots that HyperSim can reach. The adapters are tested against fakes, and have never met hardware."""
