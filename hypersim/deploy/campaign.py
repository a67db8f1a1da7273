"""An operator's session of trials: every policy on the same set-ups, in an order that the operator cannot know."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from hypersim.deploy.adapters.connect import connect
from hypersim.deploy.client import served_entry
from hypersim.deploy.config import DeploySettings
from hypersim.deploy.dry_run import dry_run as try_without_motion
from hypersim.deploy.operator import Operator, Quit, Rehearsal, Void
from hypersim.deploy.robot import Robot
from hypersim.deploy.safety import SafeArm
from hypersim.deploy.setups import picture_path, rules, write_booklet
from hypersim.deploy.terminal import Console, KeyWatch, Terminal
from hypersim.deploy.unattended import SimulatedRobot
from hypersim.errors import HyperSimError, InputError
from hypersim.evaluation.batch import tickets
from hypersim.evaluation.clips import Clip
from hypersim.evaluation.config import EvaluationSettings
from hypersim.evaluation.inbox import read_inbox, recorded
from hypersim.evaluation.policy_ref import PolicyRef
from hypersim.evaluation.protocol import LoadedPolicy, TrialSpec, run_trial
from hypersim.evaluation.records import Source, Trial, condition_name, setup_of, short_weights
from hypersim.evaluation.sheets import write_sheet
from hypersim.scene.layout import Layout
from hypersim.sim.task_setup import TaskSetup
from hypersim.store.files import flush

SETUPS = "setups"


@dataclass(frozen=True)
class Progress:
    """How a session ended."""

    recorded: int
    left: int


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
) -> Progress:
    """Runs the trials that `folder` has no record of yet, and records each as it ends.

    A label in `servers` is run by that server, and checked against its checkpoint if it has one. Without `robot`, the
    study's `deploy.connection` is used.
    """
    entries = _entries(checkpoints, servers, deploy, key)
    for entry in entries.values():
        entry.require(cell.robot.declaration())
    protocol = tickets(layouts, evaluation.physical_trials, cell.task)
    entrants = {label: LoadedPolicy(entry.load(), entry.weights) for label, entry in entries.items()}
    if not dry_run:
        console = console or Terminal()
    with ExitStack() as stack:
        stack.enter_context(_exclusive(folder))
        for entrant in entrants.values():
            stack.callback(getattr(entrant.policy, "close", lambda: None))
        robot = stack.enter_context(closing(robot or connect(deploy, cell.robot)))
        if isinstance(robot, SimulatedRobot):
            robot.reset(protocol[0].layout)
        slowdown = 1 if isinstance(robot, SimulatedRobot) else deploy.slowdown
        seconds = evaluation.attempt_seconds * len(cell.task.subtasks) * slowdown
        booklet = write_booklet(cell, [one.layout for one in protocol if not one.perturbed], seconds, folder / SETUPS)
        say = console.say if console else print
        say("\n".join(["", *rules(cell, seconds), f"Pictures of the set-ups: {booklet.resolve().as_uri()}"]))
        if dry_run or console is None:
            try_without_motion(robot, cell, protocol[0].layout, entrants, deploy.safety, folder / SETUPS, say)
            return Progress(0, len(protocol) * len(entrants))
        if slowdown > 1:
            say(f"The arm moves at 1/{slowdown} speed. Keep a hand on the robot's own emergency stop.")
        arm = SafeArm(robot, cell, deploy.safety, KeyWatch(console, cell.robot.settings.rate), slowdown)
        stack.callback(arm.stop, "the session ended")
        arm.observe(images=True)
        operator: Operator
        if isinstance(robot, SimulatedRobot):
            source, operator = Source.STAND_IN, Rehearsal(console, arm, cell, evaluation.attempt_seconds, robot)
        else:
            source, operator = Source.PHYSICAL, Operator(console, arm, cell, evaluation.attempt_seconds)
        runs = blind_order(protocol, list(entrants.values()), folder, source, np.random.default_rng())
        return _session(runs, arm, operator, source, folder, console)


def blind_order(
    protocol: Sequence[TrialSpec],
    entrants: Sequence[LoadedPolicy],
    folder: Path,
    source: Source,
    rng: np.random.Generator,
) -> list[tuple[TrialSpec, LoadedPolicy]]:
    """The runs that have no record. On each set-up the policies take their turns in a new random order."""
    rows, unique = read_inbox(folder).rows, list({entrant.weights: entrant for entrant in entrants}.values())
    done = {entrant.weights: recorded(rows, entrant.weights, source) for entrant in unique}
    runs = []
    for ticket in protocol:
        for entrant in (unique[index] for index in rng.permutation(len(unique))):
            row = done[entrant.weights].get((ticket.number, ticket.perturbed))
            if row is None:
                runs.append((ticket, entrant))
            elif row.trial.setup not in (None, setup_of(ticket.layout)):
                raise InputError(
                    f"{row.place} was recorded on another set-up than the study's trial {ticket.number} now is. "
                    f"Restore the layouts, or move the earlier records out of {folder}."
                )
    return runs


def _session(
    runs: list[tuple[TrialSpec, LoadedPolicy]],
    arm: SafeArm,
    operator: Operator,
    source: Source,
    folder: Path,
    console: Console,
) -> Progress:
    done = 0
    with suppress(Quit), console.listening():
        for turn, (ticket, entrant) in enumerate(runs, 1):
            title = f"Run {turn} of {len(runs)}: trial {ticket.number}, {condition_name(ticket.perturbed)}"
            console.say(f"\n{title}\n{picture_path(folder / SETUPS, ticket.number).resolve().as_uri()}")
            clip = Clip(arm.model.settings.rate)
            try:
                trial = run_trial(ticket, entrant, arm, operator, source, clip)
            except Void:
                console.say("Not recorded: the target was never moved. By its joints the arm did not come near the")
                console.say("target's planned place, so check the set-up and where the robot stands.")
                continue
            _record(folder, trial, clip.finish())
            done += 1
            if operator.leaving:
                break
    left = len(runs) - done
    console.say(
        f"\nRecorded {done} runs. " + (f"Run the same command for the {left} left." if left else "None is left.")
    )
    return Progress(done, left)


def _record(folder: Path, trial: Trial, video: bytes) -> None:
    """One small sheet a trial: it appears whole or not at all, and can be corrected in a spreadsheet."""
    home = folder / trial.source / short_weights(trial.weights)
    home.mkdir(parents=True, exist_ok=True)
    try:
        if video:
            (home / f"{trial.name}.mp4").write_bytes(video)
            flush(home / f"{trial.name}.mp4")
    finally:
        write_sheet(home / f"{trial.name}.csv", [trial])


def _entries(
    checkpoints: Mapping[str, Path | PolicyRef], servers: Mapping[str, str], deploy: DeploySettings, key: str | None
) -> dict[str, PolicyRef]:
    if not (checkpoints or servers):
        raise InputError("name at least one checkpoint or server to try")
    entries = {
        label: PolicyRef.of(checkpoint, "auto") for label, checkpoint in checkpoints.items() if label not in servers
    }
    for label, url in servers.items():
        checkpoint = checkpoints.get(label)
        entries[label] = served_entry(url, checkpoint if isinstance(checkpoint, Path) else None, deploy.remote, key)
    return entries


@contextmanager
def _exclusive(folder: Path) -> Iterator[None]:
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout as error:
        raise HyperSimError(f"another session is recording trials in {folder}") from error
    with lock:
        yield
