"""A textured mesh of a room. Virtual photographs of it take the place of a scanner's frames."""

from functools import partial
from pathlib import Path

import numpy as np

from hypersim.errors import InputError
from hypersim.geometry.camera import View
from hypersim.scan.archives import visible_children
from hypersim.scan.config import ScanSettings
from hypersim.scan.files import inside
from hypersim.scan.raw import Convention, RawFrame, RawScan, no_scale
from hypersim.scan.readers import format_of_file
from hypersim.scan.room_mesh import RoomMesh
from hypersim.scan.virtual_scanner import CAMERA, plan_poses

PLAUSIBLE_LENGTH = (0.3, 100.0)
"""Metres between which the longest side of a room must lie."""
PLAUSIBLE_HEIGHT = 6.0
"""A taller mesh in a format that states no unit may be in feet."""
_GLTF = (".glb", ".gltf")
_CLEARLY_FACING = 0.1
"""The share of a mesh's area by which more of it must face one axis than the other, for that axis to be up."""


def read(source: Path, settings: ScanSettings) -> RawScan:
    """`source` is a GLB, glTF, OBJ or PLY file, or a folder with one."""
    path = _only_mesh(source) if source.is_dir() else source
    mesh = RoomMesh.read(path, settings.scale or 1.0)
    up = _up_axis(mesh) if settings.up is None else np.array(settings.up) / np.linalg.norm(settings.up)
    _require_room_size(mesh, up, settings)
    if not mesh.has_colors:
        raise InputError(f"{path} has no texture and no colours, so the room would be grey. Export it with its texture")
    mesh = mesh.facing_inwards()
    frames = [
        RawFrame(f"view {number}", CAMERA, pose, partial(mesh.color, View(CAMERA, pose)))
        for number, pose in enumerate(plan_poses(mesh, up))
    ]
    notes: dict[str, float | int | str] = {
        "faces": len(mesh.faces),
        "size_m": " × ".join(f"{side:.1f}" for side in _length_width_height(mesh, up)),
        "up": " ".join(f"{part:.2g}" for part in up),
    }
    return RawScan(path, frames, Convention(), up=up, mesh=mesh, drawn_from_mesh=True, notes=notes)


def _only_mesh(folder: Path) -> Path:
    names = [path.name for path in visible_children(folder) if format_of_file(path) == "mesh"]
    if len(names) != 1:
        raise InputError(f"{folder} holds {len(names)} meshes ({', '.join(names) or 'none'}). Give the one file to use")
    return inside(folder, names[0])


def _up_axis(mesh: RoomMesh) -> np.ndarray:
    """glTF's y is up. Other formats use y or z: the one that a floor faces, or else the room's shorter side."""
    _, y_axis, z_axis = np.eye(3)
    if mesh.path.suffix.lower() in _GLTF:
        return y_axis
    normals = mesh.area_normals()
    _, facing_y, facing_z = np.abs(normals.sum(axis=0)) / np.linalg.norm(normals, axis=1).sum()
    if abs(facing_y - facing_z) > _CLEARLY_FACING:
        return y_axis if facing_y > facing_z else z_axis
    _, along_y, along_z = np.ptp(mesh.vertices, axis=0)
    return y_axis if along_y <= along_z else z_axis


def _length_width_height(mesh: RoomMesh, up: np.ndarray) -> tuple[float, float, float]:
    width, length = sorted(np.delete(np.ptp(mesh.vertices, axis=0), np.abs(up).argmax()))
    return length, width, float(np.ptp(mesh.vertices @ up))


def _require_room_size(mesh: RoomMesh, up: np.ndarray, settings: ScanSettings) -> None:
    length, width, height = _length_width_height(mesh, up)
    size = f"{length:.3g} × {width:.3g} × {height:.3g} m"
    is_room_sized = PLAUSIBLE_LENGTH[0] <= max(length, height) <= PLAUSIBLE_LENGTH[1]
    if settings.scale is not None:
        if not is_room_sized:
            raise InputError(
                f"{mesh.path}: at `scale: {settings.scale:g}` it measures {size}, and a room's longest side must be "
                f"{PLAUSIBLE_LENGTH[0]:g} to {PLAUSIBLE_LENGTH[1]:g} m"
            )
    elif not is_room_sized or (height > PLAUSIBLE_HEIGHT and mesh.path.suffix.lower() not in _GLTF):
        raise no_scale(mesh.path, f"In metres it would measure {size}. Set `scale` to the metres in one of its units.")
