"""A workcell that is being moved about in its scan. It knows nothing of the browser."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from hypersim.errors import InputError
from hypersim.geometry.camera import View
from hypersim.geometry.transforms import apply, from_rpy, from_yaw, invert
from hypersim.lab.lab import Lab
from hypersim.pipeline.context import StageContext
from hypersim.pipeline.plan import Plan
from hypersim.pipeline.project import Project
from hypersim.robot.config import RobotSettings
from hypersim.scan.stored import open_capture
from hypersim.scene.placer import WorkcellPlacer
from hypersim.scene.room import Room
from hypersim.scene.site.rays import moved_rays
from hypersim.scene.site.space import ScanHeights
from hypersim.scene.site.stated import pose_values, set_down
from hypersim.scene.workcell import Workcell, load_room, make_room
from hypersim.sim.still_scene import StillScene, at_width, example_layout
from hypersim.sim.task_setup import envelope
from hypersim.splat.files import GAUSSIANS_FILE, read_gaussians
from hypersim.study.edit import Keys, Value, edit_study
from hypersim.study.load import STUDY
from hypersim.yaml_files import read_yaml

IMAGE_WIDTH = 320
_OVERVIEW_OFFSET = 2.0, 0.0, 1.05
_OVERVIEW_AZIMUTHS = np.radians([-100, 100, -60, 60, -140, 140])


class WorkcellEditor:
    """Opens a task's workcell in a scan, building what is lacking. A workcell that is refused opens too, to be mended.

    Attributes:
        workcell: Where the workcell stands now.
        room: The scan, carved around it there.
        scene: The robot and a layout in that room.
        note: What placement says of the present pose.
    """

    def __init__(self, lab: Lab, task: str | None = None, scan: str | None = None) -> None:
        project = Project(lab.path)
        self.task = project.pick_task(task)
        key = f"{self.task}/workcell"
        self.scan = str(Plan(project).find(key, scan).scan)
        self._study_path = lab.path / STUDY
        lab.build("scan/mesh", self.scan)
        context = StageContext(project, Plan(project).find(key, self.scan))
        self.setup = context.cell()
        self.placer = WorkcellPlacer(
            context.input("mesh"),
            open_capture(context.input("capture")),
            envelope(self.setup.robot, self.setup.surface),
            self.setup.surface,
            context["placement"],
        )
        self._gaussians = read_gaussians(context.input("gaussians") / GAUSSIANS_FILE)
        self._is_studys_robot = project.study.robot_for(self.task) == project.study.robot
        self._layout_seed = 0
        self._layout = example_layout(self.setup)
        self._has_base_moved = False
        self._moved_cameras: dict[str, np.ndarray] = {}
        try:
            built = lab.build(key, self.scan)
        except InputError as error:
            self._show(self._refused_workcell())
            self.note = f"The study's placement is refused: {error}"
        else:
            self._show(Workcell.read(built.path), load_room(context.input("gaussians"), built.path, "cpu"))
            self.note = str(built.metrics["note"])

    @property
    def can_move_base(self) -> bool:
        """A base that a board measures is not moved by hand."""
        return self.placer.settings.board is None

    @property
    def is_measured(self) -> bool:
        """Whether the study says that the real robot stands at its pose."""
        settings = self.placer.settings
        return bool(settings.base or settings.board) and settings.measured

    def can_move_camera(self, name: str) -> bool:
        """Only the cameras that the study's `robot` lists are moved by hand, and none that has a calibration file."""
        settings = self.setup.robot.settings.cameras.get(name)
        return self._is_studys_robot and settings is not None and settings.hand_eye is None

    @property
    def camera_views(self) -> dict[str, View]:
        """Each camera as it is now, in the cell frame."""
        return {
            name: View(view.camera, self._moved_cameras.get(name, view.world_from_camera))
            for name, view in self.scene.camera_views.items()
        }

    def overview(self) -> tuple[np.ndarray, np.ndarray]:
        """An eye and the point that it looks at, in the cell frame, from where the scan hides least of the workcell."""
        target = np.array([self.setup.cell_from_base[0, 3] / 3, 0, self.setup.surface.height])
        offsets = np.array([apply(from_yaw(azimuth), np.array(_OVERVIEW_OFFSET)) for azimuth in _OVERVIEW_AZIMUTHS])
        # Only the outer half of each line of sight is tested, since the workcell's own space is cleared.
        rays = np.column_stack([target + offsets / 2, offsets / 2])
        free = self.placer.scan.caster.distances(moved_rays(self.workcell.scan_from_cell, rays))
        # Splats look right only from the side that was scanned.
        forwards = np.reshape([view.world_from_camera[:3, 2] for view in self.placer.scan.views], (-1, 3))
        scanned_along = forwards.sum(axis=0) / max(len(forwards), 1) @ self.workcell.scan_from_cell[:3, :3]
        likeness = -offsets @ scanned_along / np.linalg.norm(_OVERVIEW_OFFSET)
        return target + offsets[(np.minimum(free, 1) + likeness / 2).argmax()], target

    def images(self) -> dict[str, np.ndarray]:
        """What each camera sees now, as (H, W, 3) uint8 RGB."""
        views = self.camera_views
        enlarged = [View(at_width(view.camera, IMAGE_WIDTH), view.world_from_camera) for view in views.values()]
        return dict(zip(views, self.scene.render(enlarged), strict=True))

    def move_camera(self, name: str, cell_from_camera: np.ndarray) -> None:
        """Gives a camera's optical frame another (4, 4) pose."""
        self._moved_cameras[name] = cell_from_camera

    def move_base(self, scan_from_cell: np.ndarray) -> None:
        """Moves the robot and its work surface quickly: on the own table, and without looking at what is there."""
        self._has_base_moved = True
        carved = self.placer.space.carved(ScanHeights())
        self._show(replace(self.workcell, scan_from_cell=scan_from_cell, carved=carved, floor=[], top=None))

    def drop_base(self, scan_from_cell: np.ndarray) -> None:
        """Sets the workcell down on the scanned table or floor at a pose, and clears what is in its way there."""
        placer = self.placer
        self._has_base_moved = True
        scan_from_cell = set_down(scan_from_cell, placer.scan, placer.space, placer.settings.surface)
        try:
            site = placer.chosen_site(scan_from_cell)
        except InputError as error:
            self.move_base(scan_from_cell)
            self.note = f"This pose would be refused: {error}."
        else:
            self._show(placer.clear(site))
            self.note = site.note

    def next_layout(self) -> None:
        """Puts another layout of the task on the work surface."""
        self._layout_seed += 1
        self._layout = example_layout(self.setup, self._layout_seed)
        self._show(self.workcell, self.room)

    def save(self, is_measured: bool) -> list[str]:
        """Writes the poses that were moved into the study, and returns the settings that hold them.

        Args:
            is_measured: Whether the real robot stands at this pose, so that a physical session may rely on it.

        Raises:
            InputError: If the pose would be refused, or the study cannot be edited. Nothing is written then.
        """
        changes = self._base_changes(is_measured)
        if self._moved_cameras:
            changes |= inferred_cameras(self._study_path, self.setup.robot.settings)
        for name, cell_from_camera in self._moved_cameras.items():
            changes |= self._camera_changes(name, cell_from_camera)
        if changes:
            edit_study(self._study_path, changes)
        return sorted({".".join(keys[:3]) for keys in changes})

    def _base_changes(self, is_measured: bool) -> dict[Keys, Value]:
        # A search would stand the workcell elsewhere once a camera has moved, so the pose that the user saw is kept.
        would_move = self.placer.settings.base is None and bool(self._moved_cameras)
        if not self.can_move_base or not (self._has_base_moved or would_move or is_measured != self.is_measured):
            return {}
        scan_from_cell = self.workcell.scan_from_cell
        check = self.placer.measured_site if is_measured else self.placer.chosen_site
        check(scan_from_cell)
        xyz, rpy = pose_values(self.placer.scan.files_from_scan @ scan_from_cell @ self.setup.cell_from_base)
        placement = ("scans", self.scan, "placement")
        return {
            (*placement, "base", "xyz"): xyz,
            (*placement, "base", "rpy"): rpy,
            (*placement, "measured"): is_measured,
        }

    def _camera_changes(self, name: str, cell_from_camera: np.ndarray) -> dict[Keys, Value]:
        settings = self.setup.robot.settings.cameras[name]
        old_from_new = invert(self.scene.camera_views[name].world_from_camera) @ cell_from_camera
        position, rpy = pose_values(from_rpy(settings.rpy, settings.position) @ old_from_new)
        camera = ("robot", "cameras", name)
        return {(*camera, "position"): position, (*camera, "rpy"): rpy}

    def _refused_workcell(self) -> Workcell:
        """The workcell where the study states it or, if that is nowhere near the scan, where a search puts it."""
        placer = self.placer
        stated = placer.stated_site() if self.can_move_base else None
        is_usable = stated is not None and placer.scan.is_near(stated.scan_from_cell)
        return placer.clear(stated if stated and is_usable else placer.searched_site("auto"))

    def _show(self, workcell: Workcell, room: Room | None = None) -> None:
        self.workcell = workcell
        self.room = room or make_room(self._gaussians, workcell, None, "cpu")
        self.scene = StillScene(replace(self.setup, room=self.room), self._layout)


def inferred_cameras(study_path: Path, robot: RobotSettings) -> dict[Keys, Value]:
    """The settings that spell out a robot's cameras if they are inferred from its description, and otherwise none.

    A study that lists one such camera has only that one, so they are all written together.
    """
    stated = read_yaml(study_path).get("robot") or {}
    if not stated.get("urdf") or stated.get("base") or stated.get("cameras"):
        return {}
    return {
        ("robot", "cameras", name, key): value
        for name, camera in robot.cameras.items()
        for key, value in camera.model_dump(mode="json", exclude_defaults=True).items()
    }
