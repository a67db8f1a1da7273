"""Registers the base of a robot in a scan, from the robot that the scan shows or from its wrist camera."""
