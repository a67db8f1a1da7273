"""Everything that a trial does, up to the command that would move the arm."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from hypersim.deploy.guard_picture import draw_guards
from hypersim.deploy.safety import SafeArm
from hypersim.deploy.surroundings import Surroundings
from hypersim.errors import HyperSimError
from hypersim.evaluation.protocol import LoadedPolicy, SafetyStop
from hypersim.policy.interface import Policy
from hypersim.render.sheet import contact_sheet, save_png
from hypersim.scene.layout import Layout
from hypersim.sim.simulation import Simulation
from hypersim.sim.task_setup import TaskSetup

FRAMES = 10
CAMERAS_PICTURE, GUARDS_PICTURE = "dry-run.png", "guarded.png"


def dry_run(
    arm: SafeArm,
    cell: TaskSetup,
    surroundings: Surroundings,
    layout: Layout,
    policies: Mapping[str, LoadedPolicy],
    folder: Path,
    say: Callable[[str], None],
) -> None:
    """Reads the sensors, draws what is guarded, and checks each policy's first actions on a dry-run `arm`."""
    simulation = Simulation(cell.nominal())
    simulation.reset(layout)
    live = arm.observe(images=True)
    rows = [list(live.images.values()), list(simulation.observe().images.values())]
    save_png(folder / CAMERAS_PICTURE, contact_sheet(rows, ["The robot, now", "Simulation, at home on trial 1"]))
    draw_guards(cell, layout, surroundings, live.state, folder / GUARDS_PICTURE)
    say("\nDry run: nothing is sent to the robot.")
    say(f"Its cameras beside the simulation's: {folder / CAMERAS_PICTURE}")
    say(f"What is guarded: {folder / GUARDS_PICTURE}")
    for name, measured, home in zip(cell.robot.groups.names, live.state, cell.robot.home, strict=True):
        say(f"  {name:<24} {measured:+.3f}   (home {home:+.3f})")
    arm.require_free_home(layout)
    stopped = []
    for label, loaded in policies.items():
        try:
            say(f"{label}: {_try_policy(arm, loaded.policy, simulation)}")
        except SafetyStop as stop:
            stopped.append(f"{label}: {stop}")
    if stopped:
        raise HyperSimError("From where the arm is now, the safety layer would have stopped " + "; ".join(stopped))


def _try_policy(arm: SafeArm, policy: Policy, simulation: Simulation) -> str:
    """Says how long the policy's actions take, how far they move a joint, and what they run into."""
    seconds, steps = [], []
    obstacles: set[str] = set()
    joints = arm.model.groups.joints
    policy.reset()
    for _ in range(FRAMES):
        arm.release(simulation.layout)
        start = time.monotonic()
        observation = replace(arm.observe(images=True), goal=simulation.goal, instruction=simulation.instruction)
        arm.act(policy.act(observation), policy.declaration.action)
        seconds.append(time.monotonic() - start)
        steps.append(np.abs(arm.commanded - observation.state)[joints])
        if arm.limiter.obstacle:
            obstacles.add(arm.limiter.obstacle)
    largest = np.max(steps, axis=0)
    step = arm.limits.in_words(int(np.argmax(largest / arm.limits.speed)), largest)
    limited = f", cut short by {', '.join(sorted(obstacles))}" if obstacles else ""
    return f"an action takes up to {1000 * max(seconds):.0f} ms; the largest step is {step}{limited}"
