"""Run by LeRobot's own Python: makes our adapter around LeRobot's driver, and runs its methods for a test.

Requests and replies are pickled on standard input and on the file descriptor that the first argument gives.
"""

import os
import pickle
import sys

import numpy as np

from hypersim.deploy.adapters.lerobot import LeRobotRobot, make_driver
from hypersim.errors import HyperSimError


class NoisyCamera:
    is_connected, height, width = True, 72, 128

    def __init__(self):
        self._rng = np.random.default_rng(0)

    def connect(self):
        pass

    def disconnect(self):
        pass

    def read_latest(self):
        return self._rng.integers(0, 256, (self.height, self.width, 3), np.uint8)


replies, robot = os.fdopen(int(sys.argv[1]), "wb"), None
while sys.stdin.buffer.peek():
    method, arguments = pickle.load(sys.stdin.buffer)
    try:
        if method == "connect":
            settings, model = arguments
            driver = make_driver(settings.robot)
            driver.cameras.update({name: NoisyCamera() for name in model.cameras})
            robot, reply = LeRobotRobot(driver, settings, model), None
        else:
            reply = getattr(robot, method)(*arguments)
    except HyperSimError as error:
        reply = error
    pickle.dump(reply, replies)
    replies.flush()
