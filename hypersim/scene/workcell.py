"""A placed workcell on disk, and the room that it makes of a scan."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from hypersim.geometry.box import Box
from hypersim.render.scene import Backdrop, Lighting
from hypersim.scene.carve import carve, clear_tabletop, pave, without_sky
from hypersim.scene.room import Room
from hypersim.scene.scenery.stored import Scenery
from hypersim.scene.scenery.tabletop import Tabletop
from hypersim.splat.files import GAUSSIANS_FILE, read_gaussians
from hypersim.splat.gaussians import Gaussians

_RECORD_FILE = "workcell.json"
_VERTICES_FILE = "obstacle_vertices.npy"
_FACES_FILE = "obstacle_faces.npy"
_ROBOT_FILE = "scanned_robot.npy"


@dataclass(frozen=True, eq=False)
class Workcell:
    """Where the robot and its work surface stand in a scan. Everything but the pose is in the cell frame."""

    scan_from_cell: np.ndarray
    carved: Sequence[Box]
    """The boxes that are removed from the scan's splats and mesh."""
    top: Box | None
    """The work surface's flat rectangle if it lies on a table of the scan, whose plane is then z = `top.low[2]`."""
    floor: Sequence[Box]
    """Flat rectangles of floor that a scanned robot, or something that was cleared, may have hidden."""
    vertices: np.ndarray
    """(V, 3): the carved mesh around the robot, for physics."""
    faces: np.ndarray
    registered: bool = False
    """Whether the pose is where the real robot stands (`placement.base` or `.board`), and not a searched one."""
    table_outline: np.ndarray | None = None
    """(N, 2): x and y of the scanned table top's corners, anticlockwise. It holds `top`, and is None without one."""
    cleared: Sequence[Box] = ()
    """A box around each scanned thing that stood in the workcell's way. All of them are among `carved`."""
    scanned_robot: np.ndarray = field(default_factory=lambda: np.zeros((0, 3)))
    """(N, 3): points on the robot where the scan shows it (`placement.robot_cloud`)."""

    def write(self, folder: Path) -> None:
        """Writes the record and the mesh for physics into `folder`."""
        record = {
            "scan_from_cell": self.scan_from_cell.tolist(),
            "registered": self.registered,
            "carved": _listed(self.carved),
            "cleared": _listed(self.cleared),
            "top": _listed([self.top] if self.top else []),
            "table_outline": None if self.table_outline is None else self.table_outline.tolist(),
            "floor": _listed(self.floor),
        }
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _RECORD_FILE).write_text(json.dumps(record, indent=1))
        np.save(folder / _VERTICES_FILE, self.vertices.astype(np.float32))
        np.save(folder / _FACES_FILE, self.faces.astype(np.int32))
        if len(self.scanned_robot):
            np.save(folder / _ROBOT_FILE, self.scanned_robot.astype(np.float32))

    @classmethod
    def read(cls, folder: Path) -> "Workcell":
        """The workcell that was written into `folder`, by this version or an earlier one."""
        record = json.loads((folder / _RECORD_FILE).read_text())
        top = _boxes(record["top"])[0] if record["top"] else None
        # Version 0.2 recorded no outline, and recorded patches of floor only at a stated pose.
        outline = record.get("table_outline", top and top.corners()[[0, 4, 6, 2], :2].tolist())
        return cls(
            scan_from_cell=np.array(record["scan_from_cell"]),
            carved=_boxes(record["carved"]),
            top=top,
            floor=_boxes(record["floor"]),
            vertices=np.load(folder / _VERTICES_FILE),
            faces=np.load(folder / _FACES_FILE),
            registered=record.get("registered", bool(record["floor"])),
            table_outline=None if outline is None else np.array(outline),
            cleared=_boxes(record.get("cleared", [])),
            scanned_robot=np.load(folder / _ROBOT_FILE) if (folder / _ROBOT_FILE).exists() else np.zeros((0, 3)),
        )


def _listed(boxes: Sequence[Box]) -> list[list[list[float]]]:
    return [[box.low.tolist(), box.high.tolist()] for box in boxes]


def _boxes(listed: list[list[list[float]]]) -> list[Box]:
    return [Box(np.array(low), np.array(high)) for low, high in listed]


def read_scan_from_cell(folder: Path) -> np.ndarray:
    """The (4, 4) pose of the cell frame in the scan, from a workcell's folder."""
    return Workcell.read(folder).scan_from_cell


def load_room(gaussians_folder: Path, workcell_folder: Path, device: str = "auto") -> Room:
    """The room of a `scan/gaussians` artifact and a workcell's folder, as `make_room` gives it."""
    gaussians = read_gaussians(gaussians_folder / GAUSSIANS_FILE)
    return make_room(gaussians, Workcell.read(workcell_folder), Scenery.read(workcell_folder), device)


def make_room(gaussians: Gaussians, cell: Workcell, scenery: Scenery | None = None, device: str = "auto") -> Room:
    """The scan with the workcell's space cleared.

    Args:
        gaussians: The scan's splats.
        cell: Where the workcell stands.
        scenery: Its table top, light and panorama. Without them, splats show a scanned table and the light is plain.
        device: Where the splats are drawn.
    """
    gaussians = without_sky(gaussians, cell.scan_from_cell) if scenery else gaussians
    tabletop = scenery.tabletop if scenery else None
    lighting = scenery.lighting if scenery else Lighting()
    panorama = scenery.panorama if scenery else None
    return Room(
        Backdrop(cleared_splats(cell, gaussians, tabletop), cell.scan_from_cell, device, panorama),
        cell.vertices,
        cell.faces,
        has_table=cell.top is not None,
        tabletop=tabletop.meshes(lighting) if tabletop else (),
        lighting=lighting,
        headroom=tabletop.headroom if tabletop else math.inf,
    )


def cleared_splats(cell: Workcell, gaussians: Gaussians, tabletop: Tabletop | None) -> Gaussians:
    """The splats without those in the workcell's space or in a textured table top, and with bared surfaces mended."""
    gaussians = carve(gaussians, cell.scan_from_cell, cell.carved)
    if tabletop:
        gaussians = clear_tabletop(gaussians, cell.scan_from_cell, tabletop)
    elif cell.top:
        gaussians = pave(gaussians, cell.scan_from_cell, cell.top)
    for patch in cell.floor:
        gaussians = pave(gaussians, cell.scan_from_cell, patch)
    return gaussians
