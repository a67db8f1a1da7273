"""Tasks, the expert, the adversary and the Gymnasium environment."""
