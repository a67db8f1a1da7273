"""What placement knows of a scan, and the pose that it decides on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hypersim.geometry.camera import View
from hypersim.geometry.transforms import invert, rigid
from hypersim.scan.capture import Capture
from hypersim.scene.site.rays import MeshCaster
from hypersim.scene.site.space import ScanHeights
from hypersim.scene.site.survey import Survey

_FAR_AWAY = 5.0


@dataclass(frozen=True, eq=False)
class ScanGeometry:
    """A scan's shape and the views that it was taken from, in the scan's own frame."""

    survey: Survey
    caster: MeshCaster
    views: Sequence[View]
    """Empty for splats that came without cameras."""
    origin: np.ndarray
    """(3,): where the scan's origin lies in the user's files, in whose coordinates poses are stated and shown."""

    @classmethod
    def of_mesh(cls, vertices: np.ndarray, faces: np.ndarray, capture: Capture) -> "ScanGeometry":
        """The geometry of a capture's mesh, which has (V, 3) vertices and (F, 3) faces."""
        views = [frame.view for frame in capture.frames]
        return cls(Survey.of_mesh(vertices, faces), MeshCaster(vertices, faces), views, capture.origin)

    @property
    def files_from_scan(self) -> np.ndarray:
        """The (4, 4) shift into the coordinates of the user's files."""
        return rigid(position=self.origin)

    def survey_in(self, scan_from_frame: np.ndarray) -> Survey:
        """The surface points in another frame."""
        return self.survey.moved(invert(scan_from_frame))

    def is_near(self, scan_from_frame: np.ndarray) -> bool:
        """Whether a frame is in or around the scan at all. One that was stated in millimetres is not."""
        return bool(np.linalg.norm(self.survey.points - scan_from_frame[:3, 3], axis=1).min() < _FAR_AWAY)

    def spread_views(self, most: int) -> Sequence[View]:
        """At most `most` of the views, evenly spaced along the scanner's path."""
        return self.views[:: len(self.views) // most + 1]


@dataclass(frozen=True, eq=False)
class Site:
    """A pose for the workcell."""

    scan_from_cell: np.ndarray
    heights: ScanHeights
    table_outline: np.ndarray | None = None
    """(N, 2) in the cell frame: the scanned table that holds the work surface, or None for HyperSim's own table."""
    residual: float | None = None
    """For the real robot's measured pose, how far it misses the scan in metres. It is None for any other."""
    note: str = ""
    """What the user should know of the pose, in whole sentences."""
