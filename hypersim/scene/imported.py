"""A user's mesh or URDF as an object model: in metres, upright, at rest, with convex parts and a mass."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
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
from hypersim.robot.urdf import Shape, Urdf, UrdfLink, read_urdf
from hypersim.scene.assemble import assemble, source_position, uniform
from hypersim.scene.config import LibrarySettings, ModelSettings, ObjectSettings
from hypersim.scene.decompose import decompose
from hypersim.scene.hollow import find_interior
from hypersim.scene.model import BASE, ObjectJoint, ObjectModel

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}
PLAUSIBLE = (0.005, 0.8)
"""The longest side, in metres, of an object whose units need not be stated."""
_POSSIBLE = (0.002, 5)
_COLLISION_FACES = 4000
_TIGHTEST = 0.1
"""An inertia that gathers the mass within this share of the object's radius is a placeholder."""
_MOVING = ("revolute", "continuous", "prismatic")
_SYMMETRIC = np.array([(0, 1, 2), (1, 3, 4), (2, 4, 5)])

Placed = list[tuple[Shape, np.ndarray]]
Links = list[tuple[UrdfLink, np.ndarray]]


@dataclass(frozen=True, eq=False)
class _Piece:
    """The links that move as one, with the joint above them. Every piece of an object is in the same frame."""

    meshes: list[Mesh]
    parts: list[Convex]
    masses: Masses
    stated_mass: float
    joint: "_Joint | None"

    def moved(self, transform: np.ndarray) -> "_Piece":
        meshes = [mesh.moved(transform) for mesh in self.meshes]
        parts = [part.moved(transform) for part in self.parts]
        joint = self.joint and self.joint.transformed(transform)
        return _Piece(meshes, parts, self.masses.moved(transform), self.stated_mass, joint)

    def stretched(self, factors: np.ndarray) -> "_Piece":
        meshes = [mesh.stretched(factors) for mesh in self.meshes]
        parts = [Convex(part.points * factors) for part in self.parts]
        stretch = np.diag([*factors, 1])
        joint = self.joint and self.joint.transformed(stretch)
        return _Piece(meshes, parts, self.masses.moved(stretch), self.stated_mass, joint)

    def model(self, name: str, density: float, joints: Sequence[ObjectJoint] = ()) -> ObjectModel:
        masses = self.masses.weighing(self.stated_mass or uniform(self.parts, density).total)
        return assemble(name, self.meshes, self.parts, masses, find_interior(self.parts), joints)


@dataclass(frozen=True, eq=False)
class _Joint:
    name: str
    parent: int
    origin: np.ndarray
    axis: np.ndarray
    slides: bool
    limits: tuple[float, float]

    def transformed(self, transform: np.ndarray) -> "_Joint":
        """`transform` may also stretch, which changes a slide's travel."""
        axis = transform[:3, :3] @ self.axis
        length = float(np.linalg.norm(axis))
        low, high = self.limits
        limits = (low * length, high * length) if self.slides else self.limits
        return replace(self, origin=apply(transform, self.origin), axis=axis / length, limits=limits)


@dataclass
class _Group:
    """A piece as the file has it, in the root link's frame and the file's units."""

    joint: _Joint | None = None
    visuals: Placed = field(default_factory=list)
    collisions: Placed = field(default_factory=list)
    links: Links = field(default_factory=list)


def import_model(name: str, path: Path, entry: ObjectSettings, library: LibrarySettings, cache: Path) -> ObjectModel:
    """Reads a file as a model. What a URDF does not state of its mass and inertia follows from its shape.

    A URDF's joints move if the object is fixed or has `joints`, and are otherwise held at zero.
    """
    settings = library.models.get(name, ModelSettings())
    groups = _groups(path, jointed=entry.fixed or entry.joints is not None)
    share = library.max_faces // sum(len(group.visuals) for group in groups)
    drawn = [
        [mesh.moved(pose) for shape, pose in group.visuals for mesh in meshes_of(shape, share, cache)]
        for group in groups
    ]
    longest = _bounds([mesh for meshes in drawn for mesh in meshes]).size.max()
    factor = _metres_per_unit(name, path, longest, settings, sized=entry.size is not None)
    from_file = np.diag([factor, factor, factor, 1])
    pieces = []
    for group, meshes in zip(groups, drawn, strict=True):
        shapes = group.collisions or group.visuals
        parts = [part for shape, pose in shapes for part in _parts(shape, pose, factor, library, cache)]
        if not parts:
            raise InputError(f"{path}: the shape is flat, and an object needs a volume")
        if entry.color:
            meshes = [replace(mesh, color=entry.color, texture=None) for mesh in meshes]
        masses = _stated(group.links, factor, parts) or uniform(parts, 1)
        mass = sum(link.mass for link, _ in group.links)
        joint = group.joint and group.joint.transformed(from_file)
        pieces.append(_Piece([mesh.scaled(factor) for mesh in meshes], parts, masses, mass, joint))

    up = settings.up or ("y" if path.suffix.lower() in (".glb", ".gltf") else "z")
    upright = _turn_to_z(np.eye(3)["xyz".index(up.lstrip("-"))] * (-1 if up.startswith("-") else 1))
    pieces = [piece.moved(upright) for piece in pieces]
    from_file = upright @ from_file
    if entry.size:
        stretch = np.array(entry.size) / _bounds([mesh for piece in pieces for mesh in piece.meshes]).size
        pieces = [piece.stretched(stretch) for piece in pieces]
        from_file = np.diag([*stretch, 1]) @ from_file
    resting = rigid() if entry.fixed else _turn_to_rest(pieces[0].parts, pieces[0].masses.centre)
    base, *moving = (piece.moved(resting) for piece in pieces)
    joints = []
    for piece in moving:
        part = piece.model(name, settings.density)
        joints.append(ObjectJoint(part=part, centre=source_position(part), **vars(piece.joint)))
    model = base.model(name, settings.density, joints)
    return replace(model, object_from_source=model.object_from_source @ resting @ from_file)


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


def _groups(path: Path, jointed: bool) -> list[_Group]:
    """The base, then what each joint moves. What is drawn and what collides stand in for each other if need be."""
    if path.suffix.lower() != ".urdf":
        return [_Group(visuals=[(Shape("mesh", (1, 1, 1), (0, 0, 0), (0, 0, 0), path), rigid())])]
    urdf = read_urdf(path)
    groups = [_Group()]
    placed = {urdf.root: (BASE, rigid())}
    for name, joint in urdf.joints.items():
        index, pose = placed[joint.parent]
        pose = pose @ from_rpy(joint.rpy, joint.xyz)
        if jointed and joint.kind in _MOVING and joint.lower < joint.upper and _has_shape(urdf, joint.child):
            if not any(joint.axis):
                raise InputError(f"{path}: the joint {name!r} has no axis")
            axis = pose[:3, :3] @ joint.axis / np.linalg.norm(joint.axis)
            limits = (joint.lower, joint.upper)
            groups.append(_Group(_Joint(name, index, pose[:3, 3], axis, joint.kind == "prismatic", limits)))
            index = len(groups) - 2
        placed[joint.child] = (index, pose)
    for name, link in urdf.links.items():
        index, pose = placed[name]
        group = groups[index + 1]
        group.visuals += [(shape, pose) for shape in link.visuals or link.collisions]
        group.collisions += [(shape, pose) for shape in link.collisions]
        group.links.append((link, pose))
    if not groups[0].visuals:
        which = "no link" if len(groups) == 1 else "no link of the part that stands still"
        raise InputError(f"{path}: {which} has a <visual> or a <collision>")
    return groups


def _has_shape(urdf: Urdf, name: str) -> bool:
    """Whether a link, or one that is fixed to it, can be seen or touched."""
    fixed = [joint.child for joint in urdf.joints.values() if joint.parent == name and joint.kind not in _MOVING]
    link = urdf.links[name]
    return bool(link.visuals or link.collisions) or any(_has_shape(urdf, child) for child in fixed)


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
