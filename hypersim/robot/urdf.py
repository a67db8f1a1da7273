"""Reads a URDF's links and joints. Meshes are only named here, so that reading stays light."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from hypersim.errors import InputError, unknown_name
from hypersim.mesh.sidecar_files import with_sidecar_files
from hypersim.robot.ros_packages import SCHEME, resolve_package_names

MAX_BYTES = 20_000_000
Vector = tuple[float, ...]


@dataclass(frozen=True)
class Shape:
    """A visual or collision element."""

    kind: str
    """`box`, `cylinder`, `sphere` or `mesh`."""
    size: Vector
    """A box's sides, a cylinder's radius and length, a sphere's radius, or a mesh's scale on each axis."""
    xyz: Vector
    rpy: Vector
    path: Path | None = None
    color: Vector | None = None


@dataclass(frozen=True)
class UrdfLink:
    """A rigid part. Its mass is zero where the file gives none."""

    visuals: tuple[Shape, ...]
    collisions: tuple[Shape, ...]
    mass: float
    centre: Vector
    inertia: Vector
    """ixx, ixy, ixz, iyy, iyz and izz about the centre, in the axes of `inertia_rpy`; zeros where not given."""
    inertia_rpy: Vector


@dataclass(frozen=True)
class Mimic:
    """Says that a joint's position is `multiplier` times another joint's, plus `offset`."""

    joint: str
    multiplier: float
    offset: float


@dataclass(frozen=True)
class UrdfJoint:
    """What joins a child link to its parent."""

    kind: str
    parent: str
    child: str
    xyz: Vector
    rpy: Vector
    axis: Vector
    lower: float
    upper: float
    effort: float
    speed: float
    mimic: Mimic | None = None

    @property
    def moves(self) -> bool:
        """Whether it is a hinge or a slide."""
        return self.kind in ("revolute", "continuous", "prismatic")


@dataclass(frozen=True)
class Urdf:
    """A tree of links. Joints are in an order that puts each after the one above it."""

    root: str
    links: dict[str, UrdfLink]
    joints: dict[str, UrdfJoint]
    name: str = ""
    includes: tuple[Path, ...] = ()
    """The other description files that it was put together from."""

    def links_below(self, top_joint: str) -> list[str]:
        """The links that a joint carries."""
        below: list[str] = []
        for name, joint in self.joints.items():
            if name == top_joint or joint.parent in below:
                below.append(joint.child)
        return below

    def joints_above(self, link: str) -> list[str]:
        """The joints from the root to a link."""
        above: list[str] = []
        for name, joint in reversed(self.joints.items()):
            if joint.child == link:
                above.insert(0, name)
                link = joint.parent
        return above

    def mesh_files(self) -> list[Path]:
        """With their materials and textures."""
        shapes = (shape for link in self.links.values() for shape in link.visuals + link.collisions)
        return sorted({file for mesh in {shape.path for shape in shapes} if mesh for file in with_sidecar_files(mesh)})


def read_urdf(path: Path) -> Urdf:
    """Reads and checks a plain URDF file."""
    with naming_file(path):
        robot = read_xml(path)
        if has_xacro(robot):
            raise ValueError("it holds xacro macros; expand them with `xacro` first")
        return parse_urdf(robot, path)


@contextmanager
def naming_file(path: Path) -> Iterator[None]:
    """Turns what goes wrong in reading a description into an error that names its file."""
    try:
        yield
    except KeyError as error:
        raise InputError(f"{path}: an element lacks the attribute {error}") from error
    except (OSError, ElementTree.ParseError, ValueError) as error:
        raise InputError(f"{path}: {error}") from error


def read_xml(path: Path) -> Element:
    """The top element of a description file."""
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"it is larger than {MAX_BYTES // 10**6} MB")
    return ElementTree.parse(path).getroot()


def has_xacro(robot: Element) -> bool:
    """Whether a description holds xacro's tags, or its expressions."""
    for element in robot.iter():
        if "xacro" in element.tag or any("${" in text or "$(" in text for text in element.attrib.values()):
            return True
    return False


def parse_urdf(robot: Element, path: Path) -> Urdf:
    """The links and joints of a `<robot>`. Its meshes are sought from the file at `path`."""
    colors = {material.get("name"): _color(material) for material in robot.iter("material") if _color(material)}
    meshes = _mesh_paths([mesh.attrib["filename"] for mesh in robot.findall("link/*/geometry/mesh")], path)
    links = {link.attrib["name"]: _link(link, meshes, colors) for link in robot.findall("link")}
    joints = {joint.attrib["name"]: _joint(joint) for joint in robot.findall("joint")}
    return replace(_tree(links, joints), name=robot.get("name", ""))


def _tree(links: dict[str, UrdfLink], joints: dict[str, UrdfJoint]) -> Urdf:
    for name in {name for joint in joints.values() for name in (joint.parent, joint.child)} - links.keys():
        raise unknown_name("link", name, links)
    roots = sorted(links.keys() - {joint.child for joint in joints.values()})
    if len(roots) != 1 or len(joints) != len(links) - 1:
        raise ValueError(f"its links are not one tree; those without a parent are {roots}")
    ordered: dict[str, UrdfJoint] = {}
    reached = list(roots)
    for parent in reached:
        below = {name: joint for name, joint in joints.items() if joint.parent == parent}
        ordered |= below
        reached += [joint.child for joint in below.values()]
    if len(ordered) != len(joints):
        raise ValueError(f"the joints {sorted(joints.keys() - ordered.keys())} form a loop")
    return Urdf(roots[0], links, ordered)


def _link(link: Element, meshes: Mapping[str, Path], colors: dict[str | None, Vector | None]) -> UrdfLink:
    def shapes(tag: str) -> Iterator[Shape]:
        for element in link.findall(tag):
            geometry, material = _child(element, "geometry/*"), element.find("material")
            yield Shape(
                geometry.tag,
                _size(geometry),
                *_origin(element),
                meshes[geometry.attrib["filename"]] if geometry.tag == "mesh" else None,
                None if material is None else _color(material) or colors.get(material.get("name")),
            )

    (mass,) = _numbers(link.find("inertial/mass"), "value", (0,))
    centre, rpy = _origin(link, "inertial/origin")
    keys = ("ixx", "ixy", "ixz", "iyy", "iyz", "izz")
    inertia = tuple(_numbers(link.find("inertial/inertia"), key, (0,))[0] for key in keys)
    return UrdfLink(tuple(shapes("visual")), tuple(shapes("collision")), mass, centre, inertia, rpy)


def _joint(joint: Element) -> UrdfJoint:
    kind, limit = joint.attrib["type"], joint.find("limit")
    lower, upper, effort, speed = (_numbers(limit, key, (0,))[0] for key in ("lower", "upper", "effort", "velocity"))
    if kind == "continuous":
        lower, upper = -2 * math.pi, 2 * math.pi
    lower, upper = _within_soft_limits(joint, lower, upper)
    parent, child = (_child(joint, tag).attrib["link"] for tag in ("parent", "child"))
    axis = _numbers(joint.find("axis"), "xyz", (1, 0, 0))
    return UrdfJoint(kind, parent, child, *_origin(joint), axis, lower, upper, effort, speed, _mimic(joint))


def _mimic(joint: Element) -> Mimic | None:
    mimic = joint.find("mimic")
    if mimic is None:
        return None
    return Mimic(mimic.attrib["joint"], *_numbers(mimic, "multiplier", (1,)), *_numbers(mimic, "offset", (0,)))


def _within_soft_limits(joint: Element, lower: float, upper: float) -> tuple[float, float]:
    """The range that a `<safety_controller>` leaves. Exporters write equal soft limits where they mean none."""
    controller = joint.find("safety_controller")
    (soft_lower,) = _numbers(controller, "soft_lower_limit", (lower,))
    (soft_upper,) = _numbers(controller, "soft_upper_limit", (upper,))
    soft_lower, soft_upper = max(lower, soft_lower), min(upper, soft_upper)
    return (soft_lower, soft_upper) if soft_lower < soft_upper else (lower, upper)


def _size(geometry: Element) -> Vector:
    if geometry.tag == "mesh":
        return _numbers(geometry, "scale", (1, 1, 1))
    keys = {"box": ("size",), "cylinder": ("radius", "length"), "sphere": ("radius",)}
    if geometry.tag not in keys:
        raise unknown_name("geometry", geometry.tag, [*keys, "mesh"])
    return tuple(float(word) for key in keys[geometry.tag] for word in geometry.attrib[key].split())


def _mesh_paths(names: list[str], urdf: Path) -> dict[str, Path]:
    """The file of each mesh, by the name that the URDF gives it."""
    paths = {name: urdf.parent / name.removeprefix("file://") for name in names if not name.startswith(SCHEME)}
    paths |= resolve_package_names([name for name in names if name.startswith(SCHEME)], urdf)
    for name in names:
        if name not in paths:
            raise ValueError(f"its mesh {name!r} is missing. Put that package beside the URDF's own package.")
        if not paths[name].is_file():
            raise ValueError(f"its mesh {name!r} is missing: there is no file {paths[name]}")
    return paths


def _color(material: Element) -> Vector | None:
    color = material.find("color")
    return None if color is None else _numbers(color, "rgba", (1, 1, 1, 1))[:3]


def _origin(element: Element, tag: str = "origin") -> tuple[Vector, Vector]:
    origin = element.find(tag)
    return _numbers(origin, "xyz", (0, 0, 0)), _numbers(origin, "rpy", (0, 0, 0))


def _child(element: Element, tag: str) -> Element:
    child = element.find(tag)
    if child is None:
        raise ValueError(f"<{element.tag} {element.get('name', '')}> lacks <{tag.removesuffix('/*')}>")
    return child


def _numbers(element: Element | None, key: str, default: Vector) -> Vector:
    if element is None or key not in element.attrib:
        return default
    values = tuple(float(word) for word in element.attrib[key].split())
    if len(values) != len(default) or not all(map(math.isfinite, values)):
        raise ValueError(f"<{element.tag} {key}={element.attrib[key]!r}> needs {len(default)} finite numbers")
    return values
