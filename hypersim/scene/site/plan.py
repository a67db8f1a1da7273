"""The plan view: a scan seen from above, with coordinates, and the workcell in it."""

import textwrap
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import open3d as o3d
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hypersim.geometry.box import Box
from hypersim.geometry.transforms import apply, invert
from hypersim.mesh.rays import ray_scene
from hypersim.scene.site.site import ScanGeometry, Site
from hypersim.scene.site.space import WorkcellSpace, bounds
from hypersim.scene.site.survey import upright

PLAN_FILE = "plan.png"
_PIXELS = 500
_UNSCANNED_GREY = 0.85
_CLOSE_UP_MARGIN = 0.6
_HEADROOM = 1.8
"""The scan is cut off this many metres above the floor, so that a ceiling hides nothing."""
_WALL_HEIGHT, _LAYER = 0.2, 0.05
"""Walls cannot be seen from above, so the plan is darkened where a vertical surface is this many metres high."""
_ROBOT, _SURFACE, _TABLE, _CLEARED, _CAMERA, _SCANNER = "#005aff", "#ff8200", "#00b4c8", "#e00000", "#dc00a0", "#00a03c"


class PlanView:
    """Draws the plan view of one scan."""

    def __init__(self, mesh: o3d.geometry.TriangleMesh, scan: ScanGeometry, space: WorkcellSpace) -> None:
        vertices = np.asarray(mesh.vertices)
        self._faces = np.asarray(mesh.triangles)
        has_colors = mesh.has_vertex_colors()
        self._colors = np.asarray(mesh.vertex_colors) if has_colors else np.full(vertices.shape, 0.7)
        self._scene = ray_scene(vertices, self._faces)
        self._eyes = np.array([view.world_from_camera[:3, 3] for view in scan.views]).reshape(-1, 3)
        self._scan = scan
        self._space = space

    def save(
        self, path: Path, scan_from_ground: np.ndarray, site: Site | None, cleared: Sequence[Box], caption: str
    ) -> None:
        """Writes the whole scan in its own coordinates and, beside it, the workcell in the cell frame's.

        Args:
            path: The PNG file.
            scan_from_ground: A frame whose z is up and zero on the floor.
            site: The workcell's pose, if it has one.
            cleared: The things that were cleared away, in the cell frame.
            caption: The text under the drawing.
        """
        figure = Figure(figsize=(13, 7.5), layout="constrained")
        whole, close_up = figure.subplots(1, 2)
        scan_from_plan = upright(scan_from_ground[:3, 2], -self._scan.origin)
        plan_from_scan = invert(scan_from_plan)
        ceiling = (plan_from_scan @ scan_from_ground)[2, 3] + _HEADROOM
        extent = np.percentile(apply(plan_from_scan, self._scan.survey.points), [0.2, 99.8], axis=0)
        self._draw_scan(whole, scan_from_plan, Box(*extent).grown(0.2), ceiling)
        whole.set_title(f"The scan, whose up is {_direction(scan_from_plan[:3, 2])}")
        whole.set_xlabel(f"Metres along the scan's {_direction(scan_from_plan[:3, 0])}")
        whole.set_ylabel(f"Metres along the scan's {_direction(scan_from_plan[:3, 1])}")
        if site is None:
            close_up.remove()
        else:
            self._draw_workcell(whole, plan_from_scan @ site.scan_from_cell, site, cleared)
            around = bounds(self._space.reserved(site.heights))
            self._draw_scan(close_up, site.scan_from_cell, around.grown(_CLOSE_UP_MARGIN), around.high[2])
            self._draw_workcell(close_up, np.eye(4), site, cleared)
            close_up.autoscale(False)
            close_up.set(title="The workcell, before clearing", xlabel="Cell x in metres", ylabel="Cell y in metres")
        handles, labels = whole.get_legend_handles_labels()
        if by_label := dict(zip(labels, handles, strict=True)):
            figure.legend(by_label.values(), by_label, loc="outside upper center", ncols=6, frameon=False)
        figure.supxlabel(textwrap.fill(caption, 160), fontsize=10, parse_math=False)
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, dpi=90)

    def _draw_scan(self, axes: Axes, scan_from_frame: np.ndarray, shown: Box, ceiling: float) -> None:
        pixel = shown.size[:2].max() / _PIXELS
        xs, ys = (np.arange(shown.low[axis], shown.high[axis] + pixel, pixel) for axis in (0, 1))
        origins = apply(scan_from_frame, np.stack(np.broadcast_arrays(xs, ys[:, None], ceiling), axis=-1))
        downwards = np.broadcast_to(-scan_from_frame[:3, 2], origins.shape)
        hits = self._scene.cast_rays(np.concatenate([origins, downwards], axis=-1, dtype=np.float32))
        is_hit = np.isfinite(hits["t_hit"].numpy())
        image = np.full(origins.shape, _UNSCANNED_GREY)
        u, v = hits["primitive_uvs"].numpy()[is_hit].T
        corner_colors = self._colors[self._faces[hits["primitive_ids"].numpy()[is_hit]]]
        image[is_hit] = np.einsum("kn,nkc->nc", [1 - u - v, u, v], corner_colors).clip(0, 1)

        points = self._scan.survey_in(scan_from_frame).points
        layers = np.arange(ceiling - _HEADROOM, ceiling, _LAYER)
        occupied = np.histogramdd(points[:, [1, 0, 2]], (ys, xs, layers))[0] > 0
        image[:-1, :-1][occupied.sum(axis=2) * _LAYER >= _WALL_HEIGHT] *= 0.3
        axes.imshow(image, origin="lower", extent=(xs[0], xs[-1], ys[0], ys[-1]))
        axes.grid(alpha=0.3)
        axes.set_facecolor(str(_UNSCANNED_GREY))
        if len(self._eyes):
            x, y, _ = apply(invert(scan_from_frame), self._eyes).T
            axes.plot(x, y, ".", color=_SCANNER, markersize=4, label="Scanner", scalex=False, scaley=False)

    def _draw_workcell(self, axes: Axes, frame_from_cell: np.ndarray, site: Site, cleared: Sequence[Box]) -> None:
        def draw(corners: np.ndarray, color: str, label: str, width: float = 1.5) -> None:
            x, y, _ = apply(frame_from_cell, np.pad(corners, ((0, 0), (0, 1)))).T
            axes.fill(x, y, fill=False, edgecolor=color, linewidth=width, label=label)

        for box in cleared:
            draw(_plan_corners(box), _CLEARED, "Cleared", 1)
        if site.table_outline is not None:
            draw(site.table_outline, _TABLE, "Scanned table")
        for box in self._space.envelope.volumes:
            draw(_plan_corners(box), _ROBOT, "Robot and its reach")
        draw(_plan_corners(self._space.over_surface(0, 1)), _SURFACE, "Work surface", 2.5)
        for view in self._space.envelope.views:
            x, y, _ = apply(frame_from_cell @ view.world_from_camera, np.array([(0, 0, 0), (0, 0, 0.4)])).T
            axes.plot(x, y, "o-", markevery=[0], color=_CAMERA, label="Robot's cameras")


def _plan_corners(box: Box) -> np.ndarray:
    return box.corners()[[0, 4, 6, 2], :2]


def _direction(vector: np.ndarray) -> str:
    """A unit vector as an axis's name if it is within 3° of one, and otherwise as its numbers."""
    axis = np.abs(vector).argmax()
    if abs(vector[axis]) > np.cos(np.radians(3)):
        return f"{'+' if vector[axis] > 0 else '-'}{'xyz'[axis]}"
    return str((vector.round(2) + 0.0).tolist())
