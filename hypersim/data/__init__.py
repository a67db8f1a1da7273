"""LeRobot datasets, imported demonstrations and the co-training sampler."""
