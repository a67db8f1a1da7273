"""Stands for a policy of your own. Any class with `act` will do; this one only sways its first joint."""

import math

import hypersim


class Sway:
    def __init__(self, robot: hypersim.EmbodimentSpec, amplitude: float):
        self.rate = robot.rate
        self.amplitude = amplitude
        self.reset()

    def reset(self):
        self.start = None
        self.frame = 0

    def act(self, observation: hypersim.Observation):
        """Absolute joint targets in radians, then the gripper's opening from 0 to 1."""
        if self.start is None:
            self.start = observation.state.copy()
        self.frame += 1
        action = self.start.copy()
        action[0] += self.amplitude * math.sin(self.frame / self.rate)
        return action
