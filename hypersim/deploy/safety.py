"""The one way to a robot. It limits what can be limited, and latches a stop on what cannot."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

import numpy as np

from hypersim.deploy.collisions import CollisionChecker
from hypersim.deploy.config import SafetySettings
from hypersim.deploy.joint_limits import JointLimits
from hypersim.deploy.limits import Limiter
from hypersim.deploy.monitors import FrozenCameraMonitor, GripperMonitor
from hypersim.deploy.robot import EquipmentFault, Reading, Robot, SelfCheckingRobot
from hypersim.deploy.surroundings import Surroundings
from hypersim.errors import HyperSimError, InputError
from hypersim.evaluation.actions import joint_target
from hypersim.evaluation.protocol import SafetyStop
from hypersim.geometry.reframe import reframe
from hypersim.robot.declaration import ActionType, Observation
from hypersim.scene.layout import Layout
from hypersim.sim.task_setup import TaskSetup

RANGE_SLACK = {"radians": 0.2, "metres": 0.02}
"""A joint that reads this far outside its range has the wrong unit, order or zero."""
GRIPPER_SLACK = 0.15
"""So has a gripper that reads this far outside 0 to 1."""
STANDSTILL = {"radians": 0.005, "metres": 0.001}
"""An arm none of whose joints has moved this far has not answered its commands at all."""


class Attendant(Protocol):
    """Keeps real time and watches for the stop key. Either method may raise `Stopped`."""

    def check(self) -> None:
        """Called before each command."""
        ...

    def wait(self) -> None:
        """Called after each command; returns when the next is due."""
        ...


class SafeArm:
    """A `TrialArm` around a `Robot` of one or two arms. It starts latched, and nothing moves until `release`.

    What the policy or the operator causes raises `SafetyStop`, and what the equipment causes raises `EquipmentFault`.
    """

    def __init__(
        self,
        robot: Robot,
        cell: TaskSetup,
        settings: SafetySettings,
        attendant: Attendant | None = None,
        slowdown: int = 1,
        dry_run: bool = False,
        surroundings: Surroundings | None = None,
    ) -> None:
        """
        Args:
            robot: The driver. One that can block must be wrapped in a `BackgroundDriver`.
            cell: The robot's model, the work surface and the task's objects.
            settings: The limits.
            attendant: Paces the commands and hears the stop keys. A simulated robot needs none.
            slowdown: Each action is sent as so many commands.
            dry_run: Whether everything is checked and nothing is sent.
            surroundings: What stands around a physical robot. By default it is the cell's simulated room.
        """
        self.model = cell.robot
        self.limits = JointLimits.of(cell.robot, settings)
        self.checker = CollisionChecker(cell, surroundings or Surroundings.simulated(cell), settings.contact_depth)
        self.limiter = Limiter(cell.robot, self.limits, self.checker, slowdown)
        self.slowdown = slowdown
        self.latched: str | None = "the arm has not been released"
        """Why the arm is stopped."""
        self._robot = robot
        self._settings = settings
        self._attendant = attendant
        self._dry_run = dry_run
        self._joints = cell.robot.groups.joints
        self._sent: deque[np.ndarray] = deque(maxlen=math.ceil(settings.lag * self.model.settings.rate) + 1)
        self._start_motion(cell.robot.home)

    @property
    def commanded(self) -> np.ndarray:
        """The last target that was sent."""
        return self._sent[-1]

    @property
    def gripper_in_doubt(self) -> bool:
        """Whether a gripper has failed to answer a command since the last `release`."""
        return any(monitor.in_doubt for monitor in self._grippers.values())

    def release(self, layout: Layout) -> None:
        """Lifts the latch, and takes up from wherever the arm now is, among this layout's obstacles."""
        self.checker.set_layout(layout)
        if isinstance(self._robot, SelfCheckingRobot):
            self._robot.check_ready()
        self._start_motion(self.state())
        self.latched = None

    def stop(self, reason: str) -> None:
        """Halts the arm until the next `release`."""
        if self.latched is None:
            self.latched = reason
            if not self._dry_run:
                self._robot.stop()

    def state(self) -> np.ndarray:
        """The measured joints and grippers, if they are fresh and make sense."""
        with self.stopping_on_error():
            state = np.array(self._fresh(self._robot.state(), "the joint state"), float)
            if state.shape != self.model.home.shape:
                raise InputError(f"the robot's state has shape {state.shape}, not {self.model.home.shape}")
            if not np.isfinite(state).all():
                raise EquipmentFault("the joint state is not finite")
            self._require_range(state)
            grippers = self.model.groups.grippers
            state[grippers] = np.clip(state[grippers], 0, 1)
            return state

    def observe(self, images: bool) -> Observation:
        """What a policy sees now; without `images` it is much cheaper."""
        with self.stopping_on_error():
            pictures = self._images() if images else {}
            return self.model.observation(pictures, self.state())

    def act(self, action: np.ndarray, kind: ActionType) -> None:
        """Carries out one frame's action, as far as the limits allow."""
        with self.stopping_on_error():
            state = self._following_state()
            target = joint_target(self.model, action, kind, state)
            jumps = np.abs(target - state)[self._joints]
            if (joint := self.limits.worst_excess(jumps, self.limits.jump)) is not None:
                raise SafetyStop(f"{self.limits.names[joint]} was told to jump by {self.limits.in_words(joint, jumps)}")
            start = self.commanded
            for part in range(1, self.slowdown + 1):
                if part > 1:
                    state = self._following_state()
                command = start + (target - start) * part / self.slowdown
                command[self._joints] = self.limiter.towards(command, state)
                self._send(command)

    def coast(self) -> None:
        """Sends the next command of the way to a standstill, for when the policy's next action is late."""
        with self.stopping_on_error():
            self._following_state()
            command = self.commanded.copy()
            command[self._joints] = self.limiter.onwards()
            self._send(command)

    @contextmanager
    def stopping_on_error(self) -> Iterator[None]:
        """Stops the arm if anything at all is raised inside it."""
        try:
            yield
        except BaseException as error:
            reason = str(error) if isinstance(error, HyperSimError) else repr(error)
            try:
                self.stop(reason)
            except HyperSimError as failure:
                raise HyperSimError(f"The arm had to be stopped: {reason}. {failure}") from error
            raise

    def require_free_home(self, layout: Layout) -> None:
        """Refuses surroundings in which the arms cannot even be at home."""
        self.checker.set_layout(layout)
        for name, clearance in self.checker.clearances(self.model.home, 0).items():
            if clearance < 0:
                raise InputError(
                    f"At home the arm would be {-1000 * clearance:.0f} mm nearer to {name} than it may be. "
                    "The dry run draws what is guarded; check the workspace box and the robot's pose in the scan."
                )

    def _start_motion(self, state: np.ndarray) -> None:
        self.limiter.start_from(state)
        self._sent.clear()
        self._sent.append(state)
        self._seconds = 0.0
        self._released_at = state
        self._has_moved = np.zeros(len(state), bool)
        self._cameras = FrozenCameraMonitor(self._settings.stale_after)
        self._grippers = {index: GripperMonitor(state[index]) for index in self.model.groups.grippers}

    def _send(self, command: np.ndarray) -> None:
        if self._attendant:
            self._attendant.check()
        if not self._dry_run:
            self._robot.command(command.copy())
            self._seconds += 1 / self.model.settings.rate
        self._sent.append(command)
        if self._attendant:
            self._attendant.wait()

    def _following_state(self) -> np.ndarray:
        """The state of an arm that is free to move, and is where its recent commands would put it."""
        if self.latched is not None:
            raise SafetyStop(self.latched)
        state = self.state()
        if self._dry_run:
            return state
        for index, monitor in self._grippers.items():
            monitor.see(self.commanded[index], state[index], self._seconds)
        moved = np.abs(state - self._released_at)[self._joints]
        self._has_moved[self._joints] |= moved > self.limits.each(**STANDSTILL)
        sent = np.array(self._sent)
        errors = _outside(state, sent.min(axis=0), sent.max(axis=0))[self._joints]
        if (joint := self.limits.worst_excess(errors, self.limits.tracking_error)) is None:
            return state
        name = self.limits.names[joint]
        problem = f"{name} is {self.limits.in_words(joint, errors)} from where it was told to be"
        arm = next(arm for arm in self.model.groups.arms if name in arm.joint_names)
        if not self._has_moved[arm.joints].any():
            raise EquipmentFault(f"{problem}, and the arm has not moved at all. Is its controller on?")
        raise SafetyStop(problem)

    def _require_range(self, state: np.ndarray) -> None:
        beyond = _outside(state[self._joints], self.model.lower, self.model.upper)
        if (joint := self.limits.worst_excess(beyond, self.limits.each(**RANGE_SLACK))) is not None:
            problem = f"{self.limits.names[joint]} reads {self.limits.in_words(joint, beyond)} outside its range"
            if self.latched is None:
                raise SafetyStop(problem)
            raise EquipmentFault(f"{problem}. Are its unit, order and zero those of the URDF?")
        for arm in self.model.groups.arms:
            if not -GRIPPER_SLACK <= state[arm.gripper] <= 1 + GRIPPER_SLACK:
                raise EquipmentFault(
                    f"the {arm.gripper_name} reads {state[arm.gripper]:.3g}, where 0 is closed and 1 is open. "
                    "The range that is stated for it is not the driver's."
                )

    def _images(self) -> dict[str, np.ndarray]:
        readings = self._robot.images()
        sensors = self._robot.cameras
        images = {}
        for name, mounted in self.model.cameras.items():
            if name not in readings or name not in sensors:
                raise InputError(f"the robot has no camera {name!r}; it has {', '.join(readings) or 'none'}")
            image = self._fresh(readings[name], f"the {name} camera's image")
            sensor = sensors[name]
            if image.dtype != np.uint8 or image.shape != (sensor.height, sensor.width, 3):
                raise InputError(
                    f"the {name} camera gives {image.dtype} images of shape {image.shape}, but its calibration is for "
                    f"uint8 RGB at {sensor.width} × {sensor.height}. Set its `intrinsics` or `resolution` in the study."
                )
            # A simulated camera may have no noise, and cannot freeze.
            if self._attendant:
                self._cameras.see(name, image, self._seconds, self.commanded[self._joints])
            images[name] = reframe(image, sensor, mounted.camera)
        return images

    def _fresh(self, reading: Reading, what: str) -> np.ndarray:
        if not reading.age <= self._settings.stale_after:
            raise EquipmentFault(f"{what} is {reading.age:.2f} s old")
        return reading.value


def _outside(values: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return np.maximum(low - values, values - high)
