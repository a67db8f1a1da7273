"""ACT, the LeRobot adapter and their one training loop."""
