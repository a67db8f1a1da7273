"""Rigid bodies under gravity. pybullet does physics and collision here, and no drawing."""

import math
import tempfile
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hypersim.geometry.transforms import rigid, to_xyzw
from hypersim.physics.bullet import bullet
from hypersim.physics.solid import Convex, Link, Solid
from hypersim.physics.urdf_writer import write_body

STEP = 1 / 120
"""The longest step of the integrator, in seconds."""
REST_SPEED, REST_SPIN = 0.02, 0.5
"""A body is at rest under these, in m/s and rad/s."""
SPIN_DAMPING = 0.9
"""The share of its spin that a loose body loses in a second. It stands in for rolling resistance."""
PASSES, LIGHT = 30, 0.03
"""The solver's passes, which settle a touch on a body of at least this many kilograms."""
LIGHT_TO_SQUEEZE = 0.05
"""Fingers sink into a body of fewer kilograms, unless the passes grow with the square of its lightness."""
MOST_PASSES = 180
SMALL = 0.025
"""A falling body whose longest side is shorter could pass through a bin's floor, unless the steps are halved."""
_BOUNDS = np.r_[np.eye(3) - 30, np.eye(3) + 30]
"""Two small triangles, far beyond any room."""
_FLOOR = Solid((Convex.of_box((60, 60, 1), rigid(position=(0, 0, -0.5))),), friction=0.5)
_FLAGS = bullet.URDF_USE_INERTIA_FROM_FILE | bullet.URDF_IGNORE_VISUAL_SHAPES | bullet.URDF_MAINTAIN_LINK_ORDER


class CollisionMesh:
    """A surface of any shape, or an empty one. Make it once: pybullet never frees the lists that it is given.

    A body whose bounds overlap others' changes the order in which their contacts are solved. Every surface is
    therefore given the same bounds, so that other bodies move alike whichever it is, until they touch it.
    """

    def __init__(self, vertices: ArrayLike = (), faces: ArrayLike = ()) -> None:
        self.points = np.r_[_BOUNDS, np.reshape(vertices, (-1, 3))].tolist()
        self.indices = [*range(len(_BOUNDS)), *(np.ravel(faces).astype(int) + len(_BOUNDS)).tolist()]


class BodyState(NamedTuple):
    """Where a body is and how it moves."""

    body: int
    pose: tuple[Sequence[float], Sequence[float]]
    """The base's position and quaternion."""
    velocity: tuple[Sequence[float], Sequence[float]]
    """The base's linear and angular velocity."""
    joints: list[tuple[float, float]]
    """Each joint's position and velocity."""


class World:
    """Bodies are known by the integers that `add` returns. After `reset`, the same calls give the same motion."""

    def __init__(self) -> None:
        self.client = bullet.connect(bullet.DIRECT)
        self._folder = tempfile.TemporaryDirectory(prefix="hypersim-")
        self.close = weakref.finalize(self, _close, self.client, self._folder)
        self.reset()

    def reset(self) -> None:
        """Removes every body."""
        self.call("resetSimulation")
        self.call("setGravity", 0, 0, -9.81)
        self.call(
            "setPhysicsEngineParameter",
            numSolverIterations=PASSES,
            solverResidualThreshold=1e-7,
            deterministicOverlappingPairs=1,
            enableFileCaching=0,
        )
        self._step = STEP
        self._period = 0.0
        self._passes = PASSES
        self._lightest = math.inf
        self._bodies: list[int] = []

    def call(self, function: str, *args: Any, **kwargs: Any) -> Any:
        """Calls pybullet on this world."""
        return getattr(bullet, function)(*args, physicsClientId=self.client, **kwargs)

    def add(self, solid: Solid, pose: np.ndarray, fixed: bool = False, links: Sequence[Link] = ()) -> int:
        """Adds a body, with `links` if it is articulated. Only `move` moves a fixed body."""
        path = write_body(Path(self._folder.name), solid, links)
        body = self.call(
            "loadURDF",
            str(path),
            pose[:3, 3],
            to_xyzw(pose),
            useMaximalCoordinates=not links,
            useFixedBase=fixed,
            flags=_FLAGS,
        )
        if not fixed:
            self.call("changeDynamics", body, -1, angularDamping=SPIN_DAMPING)
        self._bodies.append(body)
        return body

    def allow_for(self, mass: float, size: float) -> None:
        """Sets the solver up for grasping a body this light, and for a falling one that is this small."""
        self._step = STEP / 2 if size < SMALL else STEP
        self._period = 0.0
        self._lightest = mass
        self.allow_for_squeeze(False)

    def allow_for_squeeze(self, is_squeezed: bool) -> None:
        """Gives the solver more passes for as long as fingers press on that light body with all their force."""
        lightness = (LIGHT_TO_SQUEEZE / self._lightest) ** 2 if is_squeezed else LIGHT / self._lightest
        passes = round(min(PASSES * max(lightness, 1), MOST_PASSES) * self._step / STEP)
        if passes != self._passes:
            self.call("setPhysicsEngineParameter", numSolverIterations=passes)
            self._passes = passes

    def add_floor(self) -> int:
        """Adds a floor at z = 0. It is a slab, since every body would be tested against a plane in every step."""
        return self.add(_FLOOR, np.eye(4), fixed=True)

    def add_triangles(self, triangles: CollisionMesh) -> int:
        """Adds a fixed surface."""
        lists = {"vertices": triangles.points, "indices": triangles.indices}
        shape = self.call("createCollisionShape", bullet.GEOM_MESH, **lists)
        return self.call("createMultiBody", 0, shape, useMaximalCoordinates=True)

    def motor_scale(self, seconds: float) -> float:
        """What to multiply motors' forces by, for the next `advance(seconds)`.

        pybullet turns a force into an impulse over the period set at that moment, and grants it in every substep.
        """
        return 1 / self._set_period(seconds)

    def set_joint_friction(self, body: int, joint: int, friction: float, seconds: float) -> None:
        """Makes a joint resist motion with this force or torque, while time advances by `seconds` at a time."""
        force = friction * self.motor_scale(seconds)
        self.call("setJointMotorControl2", body, joint, bullet.VELOCITY_CONTROL, targetVelocity=0, force=force)

    def advance(self, seconds: float) -> None:
        """Lets time pass."""
        self._set_period(seconds)
        self.call("stepSimulation")

    def _set_period(self, seconds: float) -> int:
        substeps = math.ceil(seconds / self._step - 1e-6)
        if seconds != self._period:
            self.call("setPhysicsEngineParameter", fixedTimeStep=seconds, numSubSteps=substeps)
            self._period = seconds
        return substeps

    def save(self) -> list[BodyState]:
        """Every body's state. pybullet's own `saveState` would also copy the room's mesh, which takes far longer."""
        return [
            BodyState(
                body,
                self.position_and_quaternion(body),
                self.call("getBaseVelocity", body),
                [self.call("getJointState", body, joint)[:2] for joint in range(self.call("getNumJoints", body))],
            )
            for body in self._bodies
        ]

    def restore(self, saved: Sequence[BodyState]) -> None:
        """Goes back to what `save` gave since the last `reset`. Contacts are known again only after an `advance`."""
        for state in saved:
            self.call("resetBasePositionAndOrientation", state.body, *state.pose)
            self.call("resetBaseVelocity", state.body, *state.velocity)
            for joint, (position, speed) in enumerate(state.joints):
                self.call("resetJointState", state.body, joint, position, speed)

    def pose(self, body: int) -> np.ndarray:
        """`world_from_body`."""
        return pose_matrix(*self.position_and_quaternion(body))

    def position_and_quaternion(self, body: int) -> tuple[Sequence[float], Sequence[float]]:
        """The same as pybullet gives it, with the quaternion's scalar last."""
        return bullet.getBasePositionAndOrientation(body, self.client)

    def move(self, body: int, pose: np.ndarray) -> None:
        """Puts a body somewhere else, at rest."""
        self.call("resetBasePositionAndOrientation", body, pose[:3, 3], to_xyzw(pose))
        self.call("resetBaseVelocity", body, (0, 0, 0), (0, 0, 0))

    def at_rest(self, body: int) -> bool:
        linear, angular = self.call("getBaseVelocity", body)
        return math.hypot(*linear) < REST_SPEED and math.hypot(*angular) < REST_SPIN

    def distance(self, a: int, b: int, within: float = 0.0) -> float:
        """The gap between two bodies as they are now: negative where they overlap, infinite beyond `within`."""
        return min((point[8] for point in self.call("getClosestPoints", a, b, within)), default=math.inf)

    def touching(self, a: int, b: int, link: int | None = None) -> set[int]:
        """The links of `a` that pressed on `b`, or on one link of `b`, in the last step. A base is link -1."""
        points = self.call("getContactPoints", a, b)
        return {point[3] for point in points if point[9] > 0 and link in (None, point[4])}


def pose_matrix(position: Sequence[float], quaternion: Sequence[float]) -> np.ndarray:
    """The 4 × 4 transform of what `World.position_and_quaternion` gives."""
    x, y, z = position
    r = bullet.getMatrixFromQuaternion(quaternion)
    return np.array((*r[:3], x, *r[3:6], y, *r[6:], z, 0.0, 0.0, 0.0, 1.0)).reshape(4, 4)


def _close(client: int, folder: tempfile.TemporaryDirectory[str]) -> None:
    bullet.disconnect(physicsClientId=client)
    folder.cleanup()
