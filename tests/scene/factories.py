"""Small scenes and a small scanned room."""

from pathlib import Path

import numpy as np
import open3d as o3d
from ruamel.yaml import YAML

from hypersim.geometry import shapes
from hypersim.geometry.box import Box
from hypersim.geometry.camera import Camera, View
from hypersim.geometry.transforms import apply, from_rpy, look_at, rigid
from hypersim.scan.capture import Capture, Frame
from hypersim.scene.catalog import build_catalog
from hypersim.scene.config import LibrarySettings, SceneSettings, SurfaceSettings
from hypersim.scene.room import Envelope
from hypersim.scene.solver import LayoutSolver

SURFACE = SurfaceSettings()
BIN_SORT = """
objects:
  bin: {model: bin, fixed: true}
  goal: {model: bin, fixed: true}
  plug: {model: plug}
  clutter: {tag: clutter, count: 3}
layout:
  - with_obstacles: {object: plug, obstacles: [clutter], reference: bin, clearance: 0.02}
  - place_to_left: {object: goal, reference: bin, gap: 0.01}
  - pose2D: {object: bin, x: 0, y: 0}
"""


class Scene:
    """A scene from YAML or a dictionary. Its layouts are described by the meshes that are drawn, which the solver
    never looks at."""

    def __init__(self, source, library=None, cache=Path("unused")):
        self.settings = SceneSettings(**(YAML(typ="safe").load(source) if isinstance(source, str) else source))
        self.catalog = build_catalog(self.settings, library or LibrarySettings(), cache)
        self.solver = LayoutSolver(self.settings, self.catalog, SURFACE)

    def solve(self, seed=0):
        return {p.name: p for p in self.solver.solve(0, seed).placements}

    def vertices(self, placement):
        local = np.concatenate([mesh.vertices for mesh in self.catalog[placement.model].meshes])
        return apply(placement.cell_from_object, local * placement.scale)


def between(low, high):
    return Box(np.array(low, float), np.array(high, float))


ENVELOPE = Envelope(
    (between((-0.9, -0.3, 0), (-0.2, 0.3, 1.5)), between((-0.6, -0.5, 0.76), (0.3, 0.5, 1.4))),
    (View(Camera.from_fov(32, 24, 1.4), look_at((-0.45, 0, 1.45), (0.1, 0, 0.76))),),
    rigid(position=(-0.6, 0, 0)),
)
SCAN_FROM_ROOM = from_rpy((2.1, -0.6, 0.9), (3, -1, 2))
CUPBOARD = between((-2, -1.5, 0), (-1.2, 0.4, 1.8))
TABLE_TOP = between((1.2, -0.7, 0.72), (2, 0.7, 0.76))
CRATE = between((1.35, -0.15, 0.76), (1.6, 0.15, 0.88))


def solid(box, inward=False):
    mesh = shapes.box(box.size)
    return (mesh.vertices + box.centre)[mesh.faces[:, :: -1 if inward else 1]]


def room_triangles(walls=((-2, -1.5, 0), (2.1, 1.5, 2.5)), furniture=(CUPBOARD, TABLE_TOP, CRATE)):
    return np.concatenate([solid(between(*walls), inward=True), *map(solid, furniture)])


def room_views(portrait=False):
    """A scanner that turns on the spot and looks a little down."""
    roll = from_rpy((0, 0, np.pi / 2 * portrait))
    poses = [look_at((0, 0, 1.5), (np.cos(a), np.sin(a), 1.1)) @ roll for a in np.linspace(0, 5.5, 8)]
    return [View(Camera.from_fov(32, 24, 1.2), pose) for pose in poses]


def write_scan(folder, triangles, views=(), scan_from_room=SCAN_FROM_ROOM):
    """Writes the meshes as the mesh stage does, and returns a capture whose frames have no pixels."""
    vertices = apply(scan_from_room, triangles.reshape(-1, 3))
    faces = np.arange(len(vertices)).reshape(-1, 3)
    mesh = o3d.geometry.TriangleMesh(o3d.utility.Vector3dVector(vertices), o3d.utility.Vector3iVector(faces))
    for name in ("mesh.ply", "collision.ply"):
        o3d.io.write_triangle_mesh(str(folder / name), mesh.remove_duplicated_vertices())
    moved = [View(view.camera, scan_from_room @ view.world_from_camera) for view in views]
    return Capture(tuple(Frame(view, folder / f"{i}.png", folder / "none") for i, view in enumerate(moved)))
