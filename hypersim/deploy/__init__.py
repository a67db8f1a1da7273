"""The policy server, the Robot interface, safety and the trial runner."""
