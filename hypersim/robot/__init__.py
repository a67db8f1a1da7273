"""Robot descriptions, kinematics and motion planning."""
