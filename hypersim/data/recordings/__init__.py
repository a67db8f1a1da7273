"""Recordings of a robot: readers of each format, and their mapping to the task's robot."""
