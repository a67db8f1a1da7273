"""Everything that a trial does, up to the command that would move the arm."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from hypersim.deploy.config import SafetySettings
from hypersim.deploy.robot import Robot
from hypersim.deploy.safety import SafeArm
from hypersim.errors import HyperSimError
from hypersim.evaluation.protocol import LoadedPolicy, SafetyStop
from hypersim.render.sheet import contact_sheet, save_png
from hypersim.scene.layout import Layout
from hypersim.sim.simulation import Simulation
from hypersim.sim.task_setup import TaskSetup

FRAMES = 10


def dry_run(
    robot: Robot,
    cell: TaskSetup,
    layout: Layout,
    entrants: Mapping[str, LoadedPolicy],
    safety: SafetySettings,
    folder: Path,
    say: Callable[[str], None],
) -> None:
    """Reads the sensors, asks each policy for actions and checks them. Nothing is sent and no trial is recorded."""
    arm, simulation = SafeArm(robot, cell, safety, dry_run=True), Simulation(cell)
    simulation.reset(layout)
    live = arm.observe(images=True)
    rows = [list(live.images.values()), list(simulation.observe().images.values())]
    save_png(folder / "dry-run.png", contact_sheet(rows, ["The robot, now", "Simulation, at home on trial 1"]))
    say(f"\nDry run: nothing is sent to the robot. Its cameras beside the simulation's: {folder / 'dry-run.png'}")
    for name, measured, home in zip([*cell.robot.settings.joints, "gripper"], live.state, cell.robot.home, strict=True):
        say(f"  {name:<24} {measured:+.3f}   (home {home:+.3f})")
    stopped = []
    for label, entrant in entrants.items():
        try:
            say(f"{label}: {_try_policy(arm, entrant, simulation)}")
        except SafetyStop as stop:
            stopped.append(f"{label}: {stop}")
    if stopped:
        raise HyperSimError("From where the arm is now, the safety layer would have stopped " + "; ".join(stopped))


def _try_policy(arm: SafeArm, entrant: LoadedPolicy, simulation: Simulation) -> str:
    policy, seconds, steps, obstacles = entrant.policy, [], [], set()
    policy.reset()
    arm.release(simulation.layout)
    for _ in range(FRAMES):
        start = time.monotonic()
        observation = replace(arm.observe(images=True), goal=simulation.goal, instruction=simulation.instruction)
        arm.act(policy.act(observation), policy.declaration.action)
        seconds.append(time.monotonic() - start)
        steps.append(np.abs(arm.commanded - observation.state)[:-1].max())
        obstacles |= {arm.limiter.obstacle} - {None}
    limited = f", cut short by {', '.join(map(str, obstacles))}" if obstacles else ""
    return f"an action takes up to {1000 * max(seconds):.0f} ms; the largest step is {max(steps):.3f} rad{limited}"
