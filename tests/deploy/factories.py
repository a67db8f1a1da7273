from contextlib import contextmanager
from threading import Thread

import numpy as np

from hypersim.deploy.robot import Reading
from hypersim.sim.simulation import Simulation
from tests.evaluation.factories import cell, layouts


class IdealRobot:
    """Is wherever it was last told to be, unless it is `stuck`. Its cameras are twice the policy's size."""

    def __init__(self, start=None):
        mounted = cell().robot.cameras
        self.cameras = {name: m.camera.resized(2 * m.camera.width, 2 * m.camera.height) for name, m in mounted.items()}
        self.position = np.array(cell().robot.home if start is None else start)
        self.commands, self.stops, self.closed = [], 0, False
        self.stuck, self.state_age, self.image_age = False, 0.0, 0.0

    def state(self):
        return Reading(self.position, self.state_age)

    def images(self):
        return {
            name: Reading(np.full((camera.height, camera.width, 3), (200, 100, 0), np.uint8), self.image_age)
            for name, camera in self.cameras.items()
        }

    def command(self, target):
        self.commands.append(target)
        self.position = self.position if self.stuck else target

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
    return (cell().cell_from_base @ cell().robot.chain.forward_kinematics(state))[:3, 3]


def pose_at(position):
    """The tool, pointing as it does at home, at a position in the cell frame."""
    pose = cell().robot.chain.forward_kinematics(cell().robot.home)
    pose[:3, 3] = np.subtract(position, cell().cell_from_base[:3, 3])
    return pose


def bin_interior():
    """The lowest and highest corners of the first layout's central bin."""
    placement = next(one for one in layouts()[0].placements if one.name == "bin")
    box, centre = cell().catalog[placement.model].interior, placement.cell_from_object[:3, 3]
    return box.low + centre, box.high + centre


def in_bin(height=0.04):
    low, high = bin_interior()
    joints, error = cell().robot.chain.inverse_kinematics(
        pose_at((*(low + high)[:2] / 2, low[2] + height)), cell().robot.home
    )
    assert error < 1e-3
    return np.append(joints, 0.5)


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
