"""A placed workcell on disk, and the room that it makes of a scan."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hypersim.geometry.box import Box
from hypersim.render.scene import Backdrop
from hypersim.scene.carve import carve, pave
from hypersim.scene.room import Room
from hypersim.splat.files import GAUSSIANS_FILE, read_gaussians

_POSE_FILE, _VERTICES_FILE, _FACES_FILE = "workcell.json", "obstacle_vertices.npy", "obstacle_faces.npy"


@dataclass(frozen=True, eq=False)
class Workcell:
    """All but the pose is in the cell frame."""

    scan_from_cell: np.ndarray
    carved: Sequence[Box]
    """What is removed from the scan."""
    top: Box | None
    """The work surface's flat rectangle, if it is on a table of the scan."""
    floor: Sequence[Box]
    """Flat rectangles of floor that a scanned robot may have hidden."""
    vertices: np.ndarray
    faces: np.ndarray

    def write(self, folder: Path) -> None:
        def listed(boxes: Sequence[Box]) -> list[list[list[float]]]:
            return [[box.low.tolist(), box.high.tolist()] for box in boxes]

        boxes = {"carved": self.carved, "top": [self.top] if self.top else [], "floor": self.floor}
        record = {"scan_from_cell": self.scan_from_cell.tolist()} | {key: listed(b) for key, b in boxes.items()}
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _POSE_FILE).write_text(json.dumps(record, indent=1))
        np.save(folder / _VERTICES_FILE, self.vertices.astype(np.float32))
        np.save(folder / _FACES_FILE, self.faces.astype(np.int32))

    @classmethod
    def read(cls, folder: Path) -> "Workcell":
        record = json.loads((folder / _POSE_FILE).read_text())
        carved, top, floor = ([Box(*np.array(box)) for box in record[key]] for key in ("carved", "top", "floor"))
        mesh = np.load(folder / _VERTICES_FILE), np.load(folder / _FACES_FILE)
        return cls(np.array(record["scan_from_cell"]), carved, top[0] if top else None, floor, *mesh)


def read_scan_from_cell(folder: Path) -> np.ndarray:
    """The cell's pose in the scan."""
    return Workcell.read(folder).scan_from_cell


def load_room(gaussians_folder: Path, workcell_folder: Path, device: str = "auto") -> Room:
    """The scan with the foreground's volume carved out of its splats and its mesh."""
    cell = Workcell.read(workcell_folder)
    gaussians = carve(read_gaussians(gaussians_folder / GAUSSIANS_FILE), cell.scan_from_cell, cell.carved)
    for patch in [cell.top, *cell.floor] if cell.top else cell.floor:
        gaussians = pave(gaussians, cell.scan_from_cell, patch)
    return Room(Backdrop(gaussians, cell.scan_from_cell, device), cell.vertices, cell.faces, cell.top is not None)
