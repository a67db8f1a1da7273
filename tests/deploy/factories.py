from contextlib import contextmanager, nullcontext
from threading import Thread

import numpy as np

from hypersim.deploy.robot import Reading
from hypersim.sim.simulation import Simulation
from tests.evaluation.factories import cell, layouts

WIDE_OPEN = {"x": (-2, 2), "y": (-2, 2), "z": (0, 3)}
"""A workspace box that no arm reaches the sides of."""


class IdealRobot:
    """Is wherever it was last told to be, but for its `stuck` joints. Its cameras are twice the policy's size."""

    def __init__(self, start=None, model=None):
        model = model or cell().robot
        cameras = {name: mounted.camera for name, mounted in model.cameras.items()}
        self.cameras = {name: camera.resized(2 * camera.width, 2 * camera.height) for name, camera in cameras.items()}
        self.position = np.array(model.home if start is None else start)
        self.commands, self.stops, self.closed = [], 0, False
        self.stuck, self.frozen, self.state_age, self.image_age = [], False, 0.0, 0.0

    def state(self):
        return Reading(self.position, self.state_age)

    def images(self):
        images = {name: np.full((c.height, c.width, 3), (200, 100, 0), np.uint8) for name, c in self.cameras.items()}
        for image in images.values():
            image[0, 0] = 0 if self.frozen else len(self.commands) % 256
        return {name: Reading(image, self.image_age) for name, image in images.items()}

    def command(self, target):
        self.commands.append(target)
        self.position = np.where(np.isin(np.arange(len(target)), self.stuck), self.position, target)

    def stop(self):
        self.stops += 1

    def close(self):
        self.closed = True


class PhysicsRobot(IdealRobot):
    """A `SimulatedRobot`."""

    def __init__(self):
        super().__init__()
        self.simulation = Simulation(cell())

    def reset(self, layout):
        self.simulation.reset(layout)

    def state(self):
        return Reading(self.simulation.state)

    def command(self, target):
        self.simulation.step(target)


def tool_of(state):
    """The tool's position in the cell frame."""
    return (cell().cell_from_base @ cell().robot.arms[0].chain.forward_kinematics(state))[:3, 3]


def pose_at(position):
    """The tool, pointing as it does at home, at a position in the cell frame."""
    pose = cell().robot.arms[0].chain.forward_kinematics(cell().robot.home)
    pose[:3, 3] = np.subtract(position, cell().cell_from_base[:3, 3])
    return pose


def bin_interior():
    """The lowest and highest corners of the first layout's central bin."""
    placement = next(one for one in layouts()[0].placements if one.name == "bin")
    box, centre = cell().catalog[placement.model].interior, placement.cell_from_object[:3, 3]
    return box.low + centre, box.high + centre


def in_bin(height=0.04):
    low, high = bin_interior()
    joints, error = (
        cell()
        .robot.arms[0]
        .chain.inverse_kinematics(pose_at((*(low + high)[:2] / 2, low[2] + height)), cell().robot.home)
    )
    assert error < 1e-3
    return np.append(joints, 0.5)


class Person:
    """Answers by a question's first word, and leaves after `patience` questions.

    Once a trial runs, `keys` gives the key that is pressed after each number of commands.
    """

    def __init__(self, robot, keys=None, patience=100, **answers):
        self.answers = {"Type": "go", "In": "none", "Did": "no", "Which": "app", "Record": "y"} | answers
        self.robot, self.keys, self.patience = robot, dict(keys or {}), patience
        self.heard, self.sent_when_asked, self.sent_at_start, self.pressed = [], [], None, None

    def say(self, text):
        self.heard.append(text)
        if text.startswith("Running"):
            self.sent_at_start = len(self.robot.commands)

    def ask(self, question):
        self.heard.append(question)
        self.sent_when_asked.append(len(self.robot.commands))
        if len(self.sent_when_asked) > self.patience:
            raise KeyboardInterrupt
        return self.answers[question.split()[0]]

    def listening(self):
        return nullcontext()

    def key(self, seconds):
        if self.sent_at_start is not None and self.sent_in_trial in self.keys:
            return self.keys.pop(self.sent_in_trial)
        key, self.pressed = self.pressed, None
        return key

    @property
    def sent_in_trial(self):
        return len(self.robot.commands) - self.sent_at_start


@contextmanager
def running(server):
    """Yields the address of a websocket server on loopback."""
    thread = Thread(target=server.serve_forever)
    thread.start()
    try:
        yield f"ws://127.0.0.1:{server.socket.getsockname()[1]}"
    finally:
        server.shutdown()
        thread.join()
