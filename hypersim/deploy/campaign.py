"""An operator's campaign of trials: every policy on the same set-ups, resumed where the records end."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from hypersim.deploy.adapters.connect import connect
from hypersim.deploy.client import served_entry
from hypersim.deploy.config import DeploySettings
from hypersim.deploy.dry_run import dry_run as try_without_motion
from hypersim.deploy.registered_scan import RegisteredScan
from hypersim.deploy.robot import Robot
from hypersim.deploy.safety import SafeArm
from hypersim.deploy.schedule import blind_order
from hypersim.deploy.session import Session, SessionProgress
from hypersim.deploy.setups import SETUPS, rules, write_booklet
from hypersim.deploy.surroundings import UNGUARDED, Surroundings
from hypersim.deploy.terminal import Console, Terminal
from hypersim.deploy.unattended import SimulatedRobot
from hypersim.errors import HyperSimError, InputError
from hypersim.evaluation.batch import trial_specs
from hypersim.evaluation.config import EvaluationSettings
from hypersim.evaluation.policy_ref import PolicyRef
from hypersim.evaluation.protocol import LoadedPolicy
from hypersim.evaluation.records import Source
from hypersim.scene.layout import Layout
from hypersim.sim.task_setup import TaskSetup


def run_campaign(
    cell: TaskSetup,
    layouts: Sequence[Layout],
    checkpoints: Mapping[str, Path | PolicyRef],
    servers: Mapping[str, str],
    folder: Path,
    evaluation: EvaluationSettings,
    deploy: DeploySettings,
    dry_run: bool = False,
    key: str | None = None,
    robot: Robot | None = None,
    console: Console | None = None,
    scan: RegisteredScan | None = None,
) -> SessionProgress:
    """Runs the trials that `folder` has no record of yet, and records each as it ends.

    Args:
        cell: The robot at its task.
        layouts: The evaluation layouts.
        checkpoints: The policies, by label.
        servers: The address of each label that a server runs. It is checked against its checkpoint, if it has one.
        folder: The task's folder of trial records.
        evaluation: How many trials there are, and how long.
        deploy: How to reach the robot, and its limits.
        dry_run: Whether to stop short of the first command.
        key: The key of the policy servers and of the ROS bridge.
        robot: Takes the place of `deploy.connection`.
        console: Takes the place of the terminal.
        scan: The whole scan, if the robot's pose in it is registered.
    """
    is_simulated = isinstance(robot, SimulatedRobot)
    surroundings = Surroundings.simulated(cell) if is_simulated else Surroundings.physical(cell, deploy, scan)
    is_guarded = is_simulated or surroundings.is_guarded
    if not (is_guarded or dry_run):
        raise InputError(UNGUARDED)
    trials = trial_specs(layouts, evaluation.physical_trials, cell.task)
    first_layout = trials[0].layout
    if not dry_run:
        console = console or Terminal()
    with ExitStack() as stack:
        stack.enter_context(_exclusive(folder))
        policies = _load_policies(cell, checkpoints, servers, deploy, key)
        for loaded in policies.values():
            stack.callback(getattr(loaded.policy, "close", lambda: None))
        robot = robot or connect(deploy, cell.robot, key)
        if isinstance(robot, SimulatedRobot):
            deploy = deploy.model_copy(update={"safety": deploy.stand_in_safety, "slowdown": 1})
        if dry_run or console is None:
            stack.callback(robot.close)
            session = None
        else:
            session = stack.enter_context(closing(Session(robot, cell, deploy, surroundings, console)))
        if isinstance(robot, SimulatedRobot):
            robot.reset(first_layout)
        seconds = evaluation.attempt_seconds * len(cell.task.subtasks) * deploy.slowdown
        booklet = write_booklet(cell, [one.layout for one in trials if not one.perturbed], seconds, folder / SETUPS)
        say = console.say if console else print
        say("\n".join(["", *rules(cell, seconds), f"Pictures of the set-ups: {booklet.resolve().as_uri()}"]))
        say(surroundings.describe())
        if session:
            source = Source.STAND_IN if isinstance(robot, SimulatedRobot) else Source.PHYSICAL
            runs = blind_order(trials, policies.values(), folder, source, np.random.default_rng())
            return session.run(runs, first_layout, evaluation.attempt_seconds, source, folder)
        arm = SafeArm(robot, cell, deploy.safety, slowdown=deploy.slowdown, dry_run=True, surroundings=surroundings)
        try_without_motion(arm, cell, surroundings, first_layout, policies, folder / SETUPS, say)
        if not is_guarded:
            raise InputError(f"The dry run passed, but a session would be refused. {UNGUARDED}")
        return SessionProgress(0, len(trials) * len(policies))


def _load_policies(
    cell: TaskSetup,
    checkpoints: Mapping[str, Path | PolicyRef],
    servers: Mapping[str, str],
    deploy: DeploySettings,
    key: str | None,
) -> dict[str, LoadedPolicy]:
    """The policies by label, once all of them are known to fit the robot."""
    if not (checkpoints or servers):
        raise InputError("name at least one checkpoint or server to try")
    references = {
        label: PolicyRef.of(checkpoint, "auto") for label, checkpoint in checkpoints.items() if label not in servers
    }
    for label, url in servers.items():
        checkpoint = checkpoints.get(label)
        references[label] = served_entry(url, checkpoint if isinstance(checkpoint, Path) else None, deploy.remote, key)
    for reference in references.values():
        reference.require(cell.robot.declaration())
    return {label: LoadedPolicy(reference.load(), reference.weights) for label, reference in references.items()}


@contextmanager
def _exclusive(folder: Path) -> Iterator[None]:
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout as error:
        raise HyperSimError(f"another session is recording trials in {folder}") from error
    with lock:
        yield
