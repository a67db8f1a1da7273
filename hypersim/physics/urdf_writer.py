"""Bodies as URDF files, the only form in which pybullet takes compounds of convex hulls."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from hypersim.geometry.transforms import to_rpy
from hypersim.physics.solid import Convex, Link, Solid


def write_body(folder: Path, base: Solid, links: Sequence[Link] = ()) -> Path:
    """Writes `body.urdf` and its hulls over those of the last body. Link i is named `link{i}`."""
    hulls = (folder / f"hull{i}.obj" for i in itertools.count())
    elements = [_link(-1, base, np.zeros(3), hulls)]
    for index, link in enumerate(links):
        elements += [_link(index, link.solid, link.centre, hulls), _joint(index, link)]
    path = folder / "body.urdf"
    # pybullet breaks a line after 8,191 characters.
    _write(path, f'<robot name="body">{"".join(elements)}</robot>'.replace("><", ">\n<"))
    return path


def _write(path: Path, text: str) -> None:
    """As a new file: ext4 sends one that is overwritten to the disk at once, and the next writer waits for that."""
    path.unlink(missing_ok=True)
    path.write_text(text)


def _link(index: int, solid: Solid, centre: np.ndarray, hulls: Iterator[Path]) -> str:
    x, y, z = solid.inertia
    return (
        f'<link name="link{index}"><inertial><origin xyz="{_numbers(centre)}"/><mass value="{solid.mass}"/>'
        f'<inertia ixx="{x}" iyy="{y}" izz="{z}" ixy="0" ixz="0" iyz="0"/></inertial>'
        f'<contact><lateral_friction value="{solid.friction}"/></contact>'
        f"{''.join(_collision(part, hulls) for part in solid.parts if solid.collides)}</link>"
    )


def _joint(index: int, link: Link) -> str:
    return (
        f'<joint name="joint{index}" type="{"prismatic" if link.slides else "revolute"}">'
        f'<parent link="link{link.parent}"/><child link="link{index}"/>{_origin(link.parent_from_joint)}'
        f'<axis xyz="{_numbers(link.axis)}"/><limit lower="{link.limits[0]}" upper="{link.limits[1]}"/></joint>'
    )


def _collision(part: Convex, hulls: Iterator[Path]) -> str:
    if part.box:
        pose, size = part.box
        return f'<collision>{_origin(pose)}<geometry><box size="{_numbers(size)}"/></geometry></collision>'
    path, count = next(hulls), len(part.points)
    # pybullet takes the hull of the vertices that faces use, so any faces that use them all will do.
    faces = "".join(f"f {i + 1} {(i + 1) % count + 1} {(i + 2) % count + 1}\n" for i in range(0, count, 3))
    _write(path, "".join(f"v {x:.6f} {y:.6f} {z:.6f}\n" for x, y, z in part.points.tolist()) + faces)
    return f'<collision><geometry><mesh filename="{path.name}"/></geometry></collision>'


def _origin(pose: np.ndarray) -> str:
    return f'<origin xyz="{_numbers(pose[:3, 3])}" rpy="{_numbers(to_rpy(pose))}"/>'


def _numbers(values: Iterable[float]) -> str:
    return " ".join(f"{value:.9f}" for value in values)
