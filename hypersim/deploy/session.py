"""One sitting of an operator beside a connected robot, from its first check to its parking."""

import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from hypersim.deploy.attended_policy import AttendedPolicy
from hypersim.deploy.background import BackgroundDriver, BackgroundThread
from hypersim.deploy.config import DeploySettings
from hypersim.deploy.dialogue import Quit, confirm
from hypersim.deploy.operator import NotPerturbed, Operator, Rehearsal
from hypersim.deploy.robot import EquipmentFault, ParkingRobot, Robot
from hypersim.deploy.safety import SafeArm
from hypersim.deploy.schedule import Run, record
from hypersim.deploy.setups import SETUPS, picture_path
from hypersim.deploy.surroundings import Surroundings
from hypersim.deploy.terminal import Console, KeyWatch
from hypersim.deploy.unattended import SimulatedRobot
from hypersim.errors import HyperSimError
from hypersim.evaluation.clips import Clip
from hypersim.evaluation.protocol import run_trial
from hypersim.evaluation.records import Source, condition_name
from hypersim.scene.layout import Layout
from hypersim.sim.task_setup import TaskSetup

SIMULATED_TIMEOUT = 600.0
"""A simulated robot may compile its renderer during a call."""


@dataclass(frozen=True)
class SessionProgress:
    """How many runs a session recorded, and how many are left."""

    recorded: int
    left: int


class Session:
    """Owns a connected robot, which `close` stops and disconnects."""

    def __init__(
        self,
        robot: Robot,
        cell: TaskSetup,
        deploy: DeploySettings,
        surroundings: Surroundings,
        console: Console,
    ) -> None:
        self._robot = robot
        self._cell = cell
        self._console = console
        self._keys = KeyWatch(console, cell.robot.settings.rate)
        timeout = SIMULATED_TIMEOUT if isinstance(robot, SimulatedRobot) else deploy.safety.driver_timeout
        self._driver = BackgroundDriver(robot, self._watch_keys, timeout)
        self._arm = SafeArm(self._driver, cell, deploy.safety, self._keys, deploy.slowdown, surroundings=surroundings)
        self._policy_thread = BackgroundThread()

    def run(
        self, runs: Sequence[Run], first_layout: Layout, attempt_seconds: float, source: Source, folder: Path
    ) -> SessionProgress:
        """Runs trials until none is left or the operator quits. A fault of the equipment ends it with an error."""
        if self._arm.slowdown > 1:
            self._console.say(f"The arm moves at 1/{self._arm.slowdown} speed.")
        self._console.say("Keep a hand on the robot's own emergency stop.")
        self._arm.require_free_home(first_layout)
        self._driver.check_ready()
        self._arm.observe(images=True)
        operator: Operator
        if isinstance(self._robot, SimulatedRobot):
            operator = Rehearsal(self._console, self._arm, self._cell, attempt_seconds, self._robot)
        else:
            operator = Operator(self._console, self._arm, self._cell, attempt_seconds)
        with self._console.listening(), _surviving_hangup():
            try:
                recorded = self._run_trials(runs, operator, source, folder)
            except EquipmentFault as fault:
                self._console.say(f"EQUIPMENT FAULT: {fault}.")
                self._park(operator, first_layout)
                raise EquipmentFault(
                    f"The equipment failed: {fault}. That trial is not recorded, and the same command runs it again."
                ) from fault
            self._park(operator, first_layout)
        left = len(runs) - recorded
        advice = f"Run the same command for the {left} left." if left else "None is left."
        self._console.say(f"\nRecorded {recorded} runs. {advice}")
        return SessionProgress(recorded, left)

    def close(self) -> None:
        try:
            self._arm.stop("the session ended")
        finally:
            with suppress(Quit, HyperSimError):
                if isinstance(self._robot, ParkingRobot) and self._driver.call("would_fall", self._robot.would_fall):
                    confirm(self._console, "SUPPORT THE ARM: it is not parked, and its driver now cuts the torque.")
            self._policy_thread.close()
            self._driver.close()

    def _run_trials(self, runs: Sequence[Run], operator: Operator, source: Source, folder: Path) -> int:
        recorded = 0
        with suppress(Quit):
            for turn, (spec, loaded) in enumerate(runs, 1):
                title = f"Run {turn} of {len(runs)}: trial {spec.number}, {condition_name(spec.perturbed)}"
                self._console.say(f"\n{title}\n{picture_path(folder / SETUPS, spec.number).resolve().as_uri()}")
                policy = AttendedPolicy(loaded.policy, self._arm, self._keys, self._policy_thread)
                clip = Clip(self._cell.robot.settings.rate)
                try:
                    trial = run_trial(spec, replace(loaded, policy=policy), self._arm, operator, source, clip)
                except NotPerturbed:
                    self._console.say(
                        "Not recorded: the target was never moved. By its joints the arm did not come near the\n"
                        "target's planned place, so check the set-up and where the robot stands."
                    )
                    continue
                record(folder, trial, clip.finish())
                recorded += 1
                if operator.leaving:
                    break
        return recorded

    def _park(self, operator: Operator, layout: Layout) -> None:
        rest = self._robot.rest_joints() if isinstance(self._robot, ParkingRobot) else None
        if rest is not None:
            try:
                operator.park(rest, layout)
            except (Quit, HyperSimError) as error:
                self._console.say(f"The arm is not parked{f': {error}' if str(error) else ''}.")

    def _watch_keys(self) -> None:
        if self._arm.latched is None:
            self._keys.check()


@contextmanager
def _surviving_hangup() -> Iterator[None]:
    """A closed terminal must not kill the process. It is heard as a safety stop, which is then recorded."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGHUP, previous)
