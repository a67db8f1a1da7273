"""Calibration from the robot itself: a still camera's pose, and the delays of the images and the joints."""
