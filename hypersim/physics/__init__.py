"""The pybullet world: bodies, stepping and collision queries."""
