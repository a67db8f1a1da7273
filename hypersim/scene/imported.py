"""A user's mesh or URDF as an object model: in metres, upright, at rest, with convex parts and a mass."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation
from trimesh.convex import convex_hull
from trimesh.poses import compute_stable_poses

from hypersim.errors import InputError
from hypersim.geometry.box import Box
from hypersim.geometry.mesh import Mesh
from hypersim.geometry.transforms import apply, from_rpy, rigid
from hypersim.mesh.files import load_triangles
from hypersim.physics.masses import Masses
from hypersim.physics.solid import Convex
from hypersim.robot.geometry import convex_parts, meshes_of
from hypersim.robot.urdf import Shape, UrdfLink, read_urdf
from hypersim.scene.assemble import assemble, uniform
from hypersim.scene.config import LibrarySettings, ModelSettings, ObjectSettings
from hypersim.scene.decompose import decompose
from hypersim.scene.hollow import find_interior
from hypersim.scene.model import ObjectModel

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}
PLAUSIBLE = (0.005, 0.8)
"""The longest side, in metres, of an object whose units need not be stated."""
_POSSIBLE = (0.002, 5)
_COLLISION_FACES = 4000
_TIGHTEST = 0.1
"""An inertia that gathers the mass within this share of the object's radius is a placeholder."""
_SYMMETRIC = np.array([(0, 1, 2), (1, 3, 4), (2, 4, 5)])

Placed = list[tuple[Shape, np.ndarray]]
Links = list[tuple[UrdfLink, np.ndarray]]


def import_model(name: str, path: Path, entry: ObjectSettings, library: LibrarySettings, cache: Path) -> ObjectModel:
    """A URDF's joints are held at zero. What it does not state of its mass and inertia follows from its shape."""
    settings = library.models.get(name, ModelSettings())
    visuals, collisions, links = _shapes(path)
    share = library.max_faces // len(visuals)
    meshes = [mesh.moved(pose) for shape, pose in visuals for mesh in meshes_of(shape, share, cache)]
    factor = _metres_per_unit(name, path, _bounds(meshes).size.max(), settings, sized=entry.size is not None)
    parts = [part for shape, pose in collisions for part in _parts(shape, pose, factor, library, cache)]
    if not parts:
        raise InputError(f"{path}: the shape is flat, and an object needs a volume")

    mass, masses = sum(link.mass for link, _ in links), _stated(links, factor, parts) or uniform(parts, 1)

    up = settings.up or ("y" if path.suffix.lower() in (".glb", ".gltf") else "z")
    turn = _turn_to_z(np.eye(3)["xyz".index(up[-1])] * (-1 if up[0] == "-" else 1))
    meshes, parts = [mesh.scaled(factor).moved(turn) for mesh in meshes], [part.moved(turn) for part in parts]
    masses = masses.moved(turn)
    if entry.size:
        stretch = np.array(entry.size) / _bounds(meshes).size
        meshes, parts = [mesh.stretched(stretch) for mesh in meshes], [Convex(p.points * stretch) for p in parts]
        masses = masses.moved(np.diag([*stretch, 1]))
    if entry.color:
        meshes = [replace(mesh, color=entry.color, texture=None) for mesh in meshes]
    turn = rigid() if entry.fixed else _turn_to_rest(parts, masses.centre)
    meshes, parts = [mesh.moved(turn) for mesh in meshes], [part.moved(turn) for part in parts]
    masses = masses.moved(turn).weighing(mass if mass > 0 else uniform(parts, settings.density).total)
    return assemble(name, meshes, parts, masses, find_interior(parts))


def _stated(links: Links, factor: float, parts: list[Convex]) -> Masses | None:
    """Where a URDF says that its mass lies, in metres. None if that is missing, or no body of its shape can be so."""
    bodies = []
    for link, pose in links:
        if link.mass > 0:
            if (body := Masses.of_inertia(link.mass, np.array(link.inertia)[_SYMMETRIC])) is None:
                return None
            bodies.append(body.moved(np.diag([factor] * 3 + [1]) @ pose @ from_rpy(link.inertia_rpy, link.centre)))
    if not bodies:
        return None
    masses, points = Masses.joined(bodies), np.concatenate([part.points for part in parts])
    inside = (ConvexHull(points).equations @ np.append(masses.centre, 1) < 0).all()
    farthest = np.linalg.norm(points - masses.centre, axis=1).max()
    return masses if inside and _TIGHTEST * farthest < masses.radius <= farthest else None


def _shapes(path: Path) -> tuple[Placed, Placed, Links]:
    """What is drawn and what collides, each standing in for the other if need be, and a URDF's links."""
    if path.suffix.lower() != ".urdf":
        whole = [(Shape("mesh", (1, 1, 1), (0, 0, 0), (0, 0, 0), path), rigid())]
        return whole, whole, []
    urdf = read_urdf(path)
    poses = {urdf.root: rigid()}
    for joint in urdf.joints.values():
        poses[joint.child] = poses[joint.parent] @ from_rpy(joint.rpy, joint.xyz)
    visuals = [(shape, poses[name]) for name, link in urdf.links.items() for shape in link.visuals or link.collisions]
    collisions = [(shape, poses[name]) for name, link in urdf.links.items() for shape in link.collisions]
    if not visuals:
        raise InputError(f"{path}: no link has a <visual> or a <collision>")
    return visuals, collisions or visuals, [(link, poses[name]) for name, link in urdf.links.items()]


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


def _turn_to_rest(parts: list[Convex], centre: np.ndarray) -> np.ndarray:
    """The least turn that lays the object on a side where it stays. Scanned objects are often a little tilted."""
    hull = convex_hull(np.concatenate([part.points for part in parts]) - centre)
    poses, chances = compute_stable_poses(hull, center_mass=np.zeros(3))
    steady = poses[chances >= min(0.01, chances.max())]
    return _turn_to_z(steady[steady[:, 2, 2].argmax(), 2, :3])
