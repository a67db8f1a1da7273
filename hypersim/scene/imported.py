"""A user's mesh or URDF as an object model: in metres, upright, at rest, with convex parts and a mass."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation
from trimesh.convex import convex_hull
from trimesh.poses import compute_stable_poses

from hypersim.errors import InputError
from hypersim.geometry.box import Box
from hypersim.geometry.mesh import Mesh
from hypersim.geometry.transforms import apply, from_rpy, rigid
from hypersim.mesh.files import load_triangles
from hypersim.physics.solid import Convex
from hypersim.robot.geometry import convex_parts, meshes_of
from hypersim.robot.urdf import Shape, read_urdf
from hypersim.scene.assemble import assemble
from hypersim.scene.config import LibrarySettings, ModelSettings, ObjectSettings
from hypersim.scene.decompose import decompose
from hypersim.scene.hollow import find_interior
from hypersim.scene.model import ObjectModel

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}
PLAUSIBLE = (0.005, 0.8)
"""The longest side, in metres, of an object whose units need not be stated."""
_POSSIBLE = (0.002, 5)
_COLLISION_FACES = 4000

Placed = list[tuple[Shape, np.ndarray]]


def import_model(name: str, path: Path, entry: ObjectSettings, library: LibrarySettings, cache: Path) -> ObjectModel:
    """A URDF's joints are held at zero. Its mass is used, and the inertia always follows from the shape."""
    settings = library.models.get(name, ModelSettings())
    visuals, collisions, mass = _shapes(path)
    share = library.max_faces // len(visuals)
    meshes = [mesh.moved(pose) for shape, pose in visuals for mesh in meshes_of(shape, share)]
    factor = _metres_per_unit(name, path, _bounds(meshes).size.max(), settings, sized=entry.size is not None)
    parts = [part for shape, pose in collisions for part in _parts(shape, pose, factor, library, cache)]
    if not parts:
        raise InputError(f"{path}: the shape is flat, and an object needs a volume")

    up = settings.up or ("y" if path.suffix.lower() in (".glb", ".gltf") else "z")
    turn = _turn_to_z(np.eye(3)["xyz".index(up[-1])] * (-1 if up[0] == "-" else 1))
    meshes, parts = [mesh.scaled(factor).moved(turn) for mesh in meshes], [part.moved(turn) for part in parts]
    if entry.size:
        stretch = np.array(entry.size) / _bounds(meshes).size
        meshes, parts = [mesh.stretched(stretch) for mesh in meshes], [Convex(p.points * stretch) for p in parts]
    if entry.color:
        meshes = [replace(mesh, color=entry.color, texture=None) for mesh in meshes]
    loose = assemble(name, meshes, parts, settings.density)
    turn = rigid() if entry.fixed else _turn_to_rest(loose)
    meshes, parts = [mesh.moved(turn) for mesh in loose.meshes], [part.moved(turn) for part in loose.solid.parts]
    model = assemble(name, meshes, parts, settings.density, find_interior(parts))
    return replace(model, solid=model.solid.weighing(mass)) if mass > 0 else model


def _shapes(path: Path) -> tuple[Placed, Placed, float]:
    """What is drawn and what collides, each standing in for the other if need be, and the stated mass or zero."""
    if path.suffix.lower() != ".urdf":
        whole = [(Shape("mesh", (1, 1, 1), (0, 0, 0), (0, 0, 0), path), rigid())]
        return whole, whole, 0.0
    urdf = read_urdf(path)
    poses = {urdf.root: rigid()}
    for joint in urdf.joints.values():
        poses[joint.child] = poses[joint.parent] @ from_rpy(joint.rpy, joint.xyz)
    visuals = [(shape, poses[name]) for name, link in urdf.links.items() for shape in link.visuals or link.collisions]
    collisions = [(shape, poses[name]) for name, link in urdf.links.items() for shape in link.collisions]
    if not visuals:
        raise InputError(f"{path}: no link has a <visual> or a <collision>")
    return visuals, collisions or visuals, sum(link.mass for link in urdf.links.values())


def _parts(shape: Shape, pose: np.ndarray, factor: float, library: LibrarySettings, cache: Path) -> list[Convex]:
    """In metres, in the root link's frame."""
    if shape.path is None:
        return [part.moved(pose).scaled(factor) for part in convex_parts(shape)]
    vertices, faces = load_triangles(shape.path, _COLLISION_FACES)
    vertices = apply(pose @ from_rpy(shape.rpy, shape.xyz), vertices * shape.size) * factor
    return decompose(vertices, faces if np.prod(shape.size) > 0 else faces[:, ::-1], library.max_parts, cache)


def _metres_per_unit(name: str, path: Path, longest: float, settings: ModelSettings, sized: bool) -> float:
    if settings.length or (sized and not settings.units):
        return (settings.length or 0.1) / longest
    factor = METRES[settings.units or "m"]
    low, high = _POSSIBLE if settings.units else PLAUSIBLE
    if not low <= longest * factor <= high:
        guess = f" In millimetres it would be {longest / 10:.3g} cm." if longest > 10 and not settings.units else ""
        raise InputError(
            f"{path}: the object would be {longest * factor:.4g} m long.{guess} Under `library.models.{name}`, "
            f"set `units` ({', '.join(METRES)}), or `length` to its longest side in metres"
        )
    return factor


def _bounds(meshes: list[Mesh]) -> Box:
    return Box.around(np.concatenate([mesh.vertices for mesh in meshes]).astype(float))


def _turn_to_z(direction: np.ndarray) -> np.ndarray:
    return rigid(Rotation.align_vectors((0, 0, 1), direction)[0].as_matrix())


def _turn_to_rest(model: ObjectModel) -> np.ndarray:
    """The least turn that lays the object on a side where it stays. Scanned objects are often a little tilted."""
    poses, chances = compute_stable_poses(convex_hull(model.solid.points), center_mass=np.zeros(3))
    steady = poses[chances >= min(0.01, chances.max())]
    return _turn_to_z(steady[steady[:, 2, 2].argmax(), 2, :3])
