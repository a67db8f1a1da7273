"""What the operator is shown: a picture of each set-up and of its perturbation, and the scoring rules."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MultipleLocator

from hypersim.geometry.box import Box
from hypersim.geometry.camera import Camera, View
from hypersim.geometry.transforms import look_at, yaw_of
from hypersim.render.raster import RasterRenderer
from hypersim.render.scene import Drawable, Lighting
from hypersim.scene.layout import Layout
from hypersim.scene.scene_object import MovingPart
from hypersim.sim.simulation import Simulation
from hypersim.sim.streams import Stream
from hypersim.sim.task_setup import TaskSetup
from hypersim.sim.trial_scorer import ATTEMPTS
from hypersim.skills.wording import success_in_words
from hypersim.stage import track
from hypersim.store.files import write_atomically

SETUPS = "setups"
"""The folder of the pictures, within a task's folder of trials."""
EYE_HEIGHT = 12.0
"""From so far above, a picture is a plan to within a millimetre or two."""
PICTURE_WIDTH = 1200


@dataclass(frozen=True, eq=False)
class Move:
    """A trial's perturbation, which is the same for every policy."""

    subtask: int
    name: str
    pose: np.ndarray


@dataclass(frozen=True, eq=False)
class Setup:
    """A layout as an operator needs to know it. Poses are in the cell frame."""

    goal: int
    instruction: str
    targets: tuple[str, ...]
    poses: dict[str, np.ndarray]
    models: dict[str, str]
    move: Move | None
    joints: dict[str, str]
    """How far open each moving part starts, in words."""

    def places(self) -> list[tuple[str, str]]:
        """Each object, with its model where its name does not say that, and where it goes; then each joint."""
        names = (name if model in name else f"{name} ({model})" for name, model in self.models.items())
        return [*zip(names, map(in_words, self.poses.values()), strict=True), *self.joints.items()]


def describe(simulation: Simulation, layout: Layout) -> Setup:
    """Resets the simulation to a layout, and says what the operator must know of it."""
    simulation.reset(layout)
    move = None
    for assignment in simulation.progress.assignments:
        if moves := simulation.adversary().draw(assignment, Stream.MOVES.of(layout)):
            move = Move(assignment.subtask, *next(iter(moves.items())))
            break
    poses = {placement.name: placement.cell_from_object for placement in layout.placements}
    models = {placement.name: placement.model.rpartition("/")[2] for placement in layout.placements}
    joints = {part.name: _opening_in_words(part) for body in simulation.bodies.values() for part in body.parts}
    return Setup(simulation.goal, simulation.instruction, tuple(simulation.targets), poses, models, move, joints)


def _opening_in_words(part: MovingPart) -> str:
    if part.joint.slides:
        return f"open by {100 * part.position:.1f} cm"
    return f"open by {math.degrees(part.position):.0f}°"


def in_words(pose: np.ndarray) -> str:
    """A pose in centimetres and degrees from the centre of the work surface, as the robot sees it."""
    ahead, left = 100 * pose[:2, 3]
    return f"{ahead:+5.1f} cm ahead, {left:+5.1f} cm left, turned {math.degrees(yaw_of(pose)):+4.0f}°"


def rules(cell: TaskSetup, attempt_seconds: float) -> list[str]:
    """The scoring rules as sentences. `attempt_seconds` is by the operator's clock."""
    return [
        f"An attempt ends when a grasp fails, the object is dropped, or {attempt_seconds:g} s have passed. "
        f"The scene is not reset. A trial has {ATTEMPTS} attempts.",
        f"TAR: in the first attempt, the point between the fingers comes within {100 * cell.task.bottleneck:g} cm of "
        "the target's centre from above, or of its handle or button. "
        "In a perturbed trial, only its approach after the move counts.",
        f"Success: {success_in_words(cell.task.subtasks, cell.task.success)}. "
        f"SR1 is a success in the first attempt, and SR3 one within {ATTEMPTS}.",
        "A safety stop is a failure.",
    ]


def write_booklet(cell: TaskSetup, layouts: Sequence[Layout], attempt_seconds: float, folder: Path) -> Path:
    """Writes `trial-NN.png` for each layout, and a page that shows them all under the rules."""
    simulation = Simulation(cell.nominal())
    renderer = RasterRenderer(cell.render)
    sections = []
    folder.mkdir(parents=True, exist_ok=True)
    for number, layout in track(enumerate(layouts, 1), "Drawing the set-ups", len(layouts)):
        setup = describe(simulation, layout)
        _draw(simulation, renderer, setup, picture_path(folder, number))
        rows = setup.places()
        rows += [(f"{setup.move.name}, once moved", in_words(setup.move.pose))] if setup.move else []
        table = "".join(f"<tr><th>{escape(name)}<td>{words}" for name, words in rows)
        sections.append(
            f'<section id="trial-{number}"><h2>Trial {number}: {escape(setup.instruction)}</h2>'
            f'<img src="{picture_path(folder, number).name}" alt="From above"><table>{table}</table></section>'
        )
    items = "".join(f"<li>{escape(rule)}" for rule in rules(cell, attempt_seconds))
    write_atomically(folder / "index.html", _PAGE.format(rules=items, sections="\n".join(sections)))
    return folder / "index.html"


def picture_path(folder: Path, number: int) -> Path:
    return folder / f"trial-{number:02d}.png"


def _draw(simulation: Simulation, renderer: RasterRenderer, setup: Setup, path: Path) -> None:
    bodies = simulation.bodies
    area = Box.around(np.concatenate([bodies[name].state.points for name in setup.poses])).grown(0.04)
    deep, wide, _ = area.size
    view = _view_from_above(area, simulation.cell.surface.height)
    lighting = Lighting(direction=(0.05, 0.05, 1.0))
    renderer.set_scene([Drawable(name, body.model.meshes) for name, body in bodies.items()], lighting)
    scenes = {"Set-up": setup.poses}
    if setup.move:
        scenes["Perturbed trials only: after the move"] = setup.poses | {setup.move.name: setup.move.pose}
    figure = Figure((11, len(scenes) * (min(10 * deep / wide, 7) + 0.9)), dpi=100, layout="constrained")
    for axes, (title, poses) in zip(figure.subplots(len(scenes), squeeze=False)[:, 0], scenes.items(), strict=True):
        for name, pose in poses.items():
            bodies[name].move(pose)
        [image] = renderer.render(np.array([body.pose for body in bodies.values()]), [view])
        axes.imshow(image, extent=tuple(100 * np.r_[area.high[1], area.low[1], area.low[0], area.high[0]]))
        _annotate(axes, title, {name: pose for name, pose in poses.items() if not bodies[name].fixed})
    if setup.move:
        start, end = (tuple(100 * pose[1::-1, 3]) for pose in (setup.poses[setup.move.name], setup.move.pose))
        axes.annotate("", end, start, arrowprops={"arrowstyle": "-|>", "color": "white", "lw": 2.5, "shrinkB": 14})
    figure.savefig(path, pil_kwargs={"compress_level": 3})


def _view_from_above(area: Box, surface_height: float) -> View:
    """A view that an area of the work surface just fills, with +x at the top."""
    deep, wide, _ = area.size
    height = round(PICTURE_WIDTH * deep / wide)
    focal = PICTURE_WIDTH * EYE_HEIGHT / wide
    camera = Camera(PICTURE_WIDTH, height, focal, focal, PICTURE_WIDTH / 2, height / 2)
    centre = np.append(area.centre[:2], surface_height)
    eye = np.append(area.centre[:2], surface_height + EYE_HEIGHT)
    return View(camera, look_at(eye, centre, up=(1, 0, 0)))


def _annotate(axes: Axes, title: str, poses: dict[str, np.ndarray]) -> None:
    axes.set(title=title, xlabel="cm to the robot's left (the robot stands below this edge)", ylabel="cm ahead")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MultipleLocator(5))
    axes.grid(color="white", alpha=0.3, lw=0.6)
    for name, pose in poses.items():
        spot = (100 * pose[1, 3], 100 * pose[0, 3])
        outline = [withStroke(linewidth=2.5, foreground="black")]
        axes.annotate(
            name,
            spot,
            (0, 30),
            textcoords="offset points",
            ha="center",
            c="white",
            path_effects=outline,
            parse_math=False,
        )


_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>Trial set-ups</title>
<style>
body {{ font: 16px/1.5 system-ui, sans-serif; max-width: 70rem; margin: 2rem auto; padding: 0 1rem }}
section {{ break-before: page }} img {{ max-width: 100%; max-height: 85vh }}
th {{ text-align: left; padding-right: 2rem }} td {{ font-family: monospace; white-space: pre }}
</style>
<h1>Trial set-ups</h1>
<p>Positions are of each object's centre, from the centre of the work surface. Turns are anticlockwise from above.</p>
<ul>{rules}</ul>
{sections}
"""
