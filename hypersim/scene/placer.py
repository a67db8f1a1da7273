"""Finds, checks and clears sites for one workcell in one scan."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from hypersim.errors import InputError
from hypersim.geometry.box import Box
from hypersim.geometry.transforms import apply, from_rpy, invert
from hypersim.mesh.build import COLLISION_FILE, MESH_FILE
from hypersim.scan.capture import Capture
from hypersim.scan.files import read_cloud
from hypersim.scene.config import BoardSettings, PlacementSettings, SurfaceSettings
from hypersim.scene.room import Envelope
from hypersim.scene.site.board import locate_board
from hypersim.scene.site.clearing import things_in_the_way
from hypersim.scene.site.ground import Ground, find_ground
from hypersim.scene.site.rays import MeshCaster
from hypersim.scene.site.scanned_robot import boxes_around_robot
from hypersim.scene.site.search import search
from hypersim.scene.site.site import ScanGeometry, Site
from hypersim.scene.site.space import FLOOR_NOISE, ScanHeights, WorkcellSpace, flattened
from hypersim.scene.site.stated import check_pose
from hypersim.scene.site.survey import read_surface, without_specks
from hypersim.scene.workcell import Workcell


class WorkcellPlacer:
    """A scan, and a workcell that is to stand in it.

    Args:
        mesh_folder: The scan's meshes, as the mesh stage writes them.
        capture: The scan's frames and its up, where it has them.
        envelope: The space that the robot needs, and its cameras.
        surface: The work surface.
        settings: What the study says of this scan's placement.

    Attributes:
        mesh: The scan's full mesh, with its colours.
        triangles: (F, 3, 3) in the scan's frame: the collision mesh without its specks.
    """

    def __init__(
        self,
        mesh_folder: Path,
        capture: Capture,
        envelope: Envelope,
        surface: SurfaceSettings,
        settings: PlacementSettings,
    ) -> None:
        self.capture, self.settings = capture, settings
        self.mesh = read_surface(mesh_folder / MESH_FILE)
        collision_mesh = read_surface(mesh_folder / COLLISION_FILE)
        vertices = np.asarray(collision_mesh.vertices)
        faces = without_specks(vertices, np.asarray(collision_mesh.triangles))
        self.triangles = vertices[faces]
        self.scan = ScanGeometry.of_mesh(vertices, faces, capture)
        self.space = WorkcellSpace(envelope, surface, settings.clearance)

    @cached_property
    def ground(self) -> Ground:
        """The scan's level frame."""
        return find_ground(self.scan, self.capture.up if self.settings.up is None else np.array(self.settings.up))

    def stated_site(self) -> Site | None:
        """The pose that the settings state, if any, not yet checked against the scan. A board's has its residual."""
        base_from_cell = invert(self.space.envelope.cell_from_base)
        if self.settings.board:
            scan_from_base, residual = self._base_by_board(self.settings.board)
            return Site(scan_from_base @ base_from_cell, ScanHeights(), residual=residual)
        if self.settings.base:
            scan_from_base = from_rpy(self.settings.base.rpy, self.settings.base.xyz - self.capture.origin)
            return Site(scan_from_base @ base_from_cell, ScanHeights())
        return None

    def searched_site(self, surface: str) -> Site:
        """The best site for a value of `placement.surface`. Only `scanned` can raise `InputError`."""
        return search(self.scan, self.ground, self.space, surface)

    def measured_site(self, scan_from_cell: np.ndarray) -> Site:
        """The site where the real robot stands. Raises `InputError` if the pose does not fit the scan."""
        return check_pose(scan_from_cell, self.scan, self.space, self.settings)

    def chosen_site(self, scan_from_cell: np.ndarray) -> Site:
        """The site at a pose that is only a background. It gets the own table where a measured one would be refused."""
        try:
            return replace(self.measured_site(scan_from_cell), residual=None)
        except InputError:
            if self.settings.surface == "scanned":
                raise
        note = "No scanned table holds the work surface at the chosen pose, so HyperSim's own table stands there."
        return Site(scan_from_cell, ScanHeights(), note=note)

    def clear(self, site: Site) -> Workcell:
        """The workcell at a site, with all that is in its way marked for carving. It has no obstacles yet."""
        space, height = self.space, self.space.surface.height
        needed = space.carved(site.heights)
        scanned_robot = apply(invert(site.scan_from_cell), self._robot_cloud)
        needed += boxes_around_robot(scanned_robot, site.heights, needed)
        cleared = things_in_the_way(self.scan.survey_in(site.scan_from_cell), needed, site.heights)
        stated_boxes = [Box(np.array(box.low), np.array(box.high)) for box in self.settings.carve]
        is_registered = site.residual is not None
        hid_floor = [box for box in cleared if box.low[2] < site.heights.floor + 2 * FLOOR_NOISE]
        if is_registered:
            hid_floor += space.standing()
        return Workcell(
            scan_from_cell=site.scan_from_cell,
            carved=[*needed, *cleared, *stated_boxes],
            top=None if site.table_outline is None else space.over_surface(height, height),
            floor=[flattened(box, site.heights.floor) for box in hid_floor],
            vertices=np.zeros((0, 3)),
            faces=np.zeros((0, 3), int),
            registered=is_registered,
            table_outline=site.table_outline,
            cleared=cleared,
            scanned_robot=scanned_robot,
        )

    @cached_property
    def _robot_cloud(self) -> np.ndarray:
        """(N, 3) in the scan's frame."""
        if self.settings.robot_cloud is None:
            return np.zeros((0, 3))
        return read_cloud(self.settings.robot_cloud) - self.capture.origin

    def _base_by_board(self, board: BoardSettings) -> tuple[np.ndarray, float]:
        """`scan_from_base`, and the RMS error of the board's corners in metres."""
        if not self.capture.frames:
            raise InputError("`placement.board` needs photographs, and this scan has none; use `placement.base`")
        caster = MeshCaster(np.asarray(self.mesh.vertices), np.asarray(self.mesh.triangles))
        scan_from_board, residual = locate_board(self.capture.frames, caster, board)
        if residual > self.settings.max_residual:
            raise InputError(
                f"the photographs disagree on where the board is by {residual * 1000:.0f} mm "
                "(`placement.max_residual`). It may have moved during the scan, or there may be two"
            )
        return scan_from_board @ invert(from_rpy(board.pose.rpy, board.pose.xyz)), residual
