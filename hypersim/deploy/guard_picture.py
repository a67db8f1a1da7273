"""A drawing of what the safety layer guards, from above, from the side and from the front."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from hypersim.deploy.surroundings import Surroundings
from hypersim.geometry.mesh import Mesh
from hypersim.geometry.transforms import apply, invert
from hypersim.scene.layout import Layout
from hypersim.scene.surface import table_model
from hypersim.sim.task_setup import TaskSetup

VIEWS = {"From above": (0, 1), "From the robot's right": (0, 2), "From the front": (1, 2)}
AXES = ("x, ahead (m)", "y, to the robot's left (m)", "z, up (m)")
WORKSPACE_COLOR = "tab:red"


def draw_guards(cell: TaskSetup, layout: Layout, surroundings: Surroundings, state: np.ndarray, path: Path) -> None:
    """Writes a PNG of the obstacles around the robot at a state, in the frame of its base."""
    table, cell_from_table = table_model(cell.surface)
    fixed = [_triangles(table.meshes[:1], cell_from_table)]
    for placement in layout.placements:
        if placement.fixed:
            model = cell.catalog[placement.model].scaled(placement.scale)
            fixed.append(_triangles(model.meshes, placement.cell_from_object))
    poses = cell.cell_from_base @ cell.robot.link_poses(state)
    robot = [_triangles(meshes, pose) for meshes, pose in zip(cell.robot.meshes, poses, strict=True)]
    scan = surroundings.scan[0][surroundings.scan[1]] if surroundings.scan else np.zeros((0, 3, 3))
    layers = [
        ("The scan: guarded", scan, "dimgray", 0.25),
        ("Left out of the scan, as the robot, the task's objects or noise", surroundings.left_out, "tab:orange", 0.5),
        ("The work surface and fixed objects: guarded", np.concatenate(fixed), "tab:green", 0.2),
        ("The robot, as it reads now", np.concatenate(robot), "tab:blue", 0.25),
    ]
    layers = [layer for layer in layers if len(layer[1])]
    legend = [Patch(color=color, alpha=0.6, label=label) for label, _, color, _ in layers]
    base_from_cell = invert(cell.cell_from_base)
    figure = Figure((15, 5.8), dpi=100, layout="constrained")
    for axes, (title, shown) in zip(figure.subplots(1, len(VIEWS)), VIEWS.items(), strict=True):
        for _, triangles, color, alpha in layers:
            flat = apply(base_from_cell, triangles)[..., shown]
            axes.add_collection(PolyCollection(list(flat), facecolor=color, edgecolor=color, lw=0.2, alpha=alpha))
        if box := surroundings.workspace:
            _draw_box(axes, box.low[list(shown)], box.size[list(shown)])
        axes.set(title=title, xlabel=AXES[shown[0]], ylabel=AXES[shown[1]], aspect="equal")
        axes.autoscale()
    if surroundings.workspace:
        legend.append(Patch(edgecolor=WORKSPACE_COLOR, fill=False, label="The workspace box: the arm stays inside"))
    figure.legend(handles=legend, loc="outside lower center", ncols=3)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path)


def _triangles(meshes: tuple[Mesh, ...], pose: np.ndarray) -> np.ndarray:
    return np.concatenate([np.zeros((0, 3, 3)), *(apply(pose, mesh.vertices)[mesh.faces] for mesh in meshes)])


def _draw_box(axes: Axes, corner: np.ndarray, size: np.ndarray) -> None:
    axes.add_patch(Rectangle((corner[0], corner[1]), size[0], size[1], fill=False, edgecolor=WORKSPACE_COLOR, lw=2))
