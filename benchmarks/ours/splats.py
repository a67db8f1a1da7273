"""Draws splats with the viewer that generation uses."""

from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation
from scipy.special import expit, logit

from benchmarks.side import Samples, rates
from benchmarks.splat_scene import SplatScene
from hypersim.geometry.camera import Camera, View
from hypersim.geometry.transforms import apply, from_yaw, invert
from hypersim.render.sheet import contact_sheet, save_png
from hypersim.scan.stored import open_capture
from hypersim.scene.config import SurfaceSettings
from hypersim.scene.workcell import Workcell, cleared_splats, read_scan_from_cell
from hypersim.splat.files import GAUSSIANS_FILE, read_gaussians
from hypersim.splat.fit.targets import spread_out
from hypersim.splat.gaussians import Gaussians
from hypersim.splat.viewer import SplatViewer

VIEWS = 3
VERTICAL_FOV = 65.0
META_WORLD_TABLE_Y = 0.6


def save_room(gaussians: str, capture: str, count: int, scene: str) -> Samples:
    """A fitted room with exactly `count` Gaussians, and the capture's poses that differ most.

    Where there are too few, each is replaced by smaller ones drawn from it, which together cover about as much.
    """
    fitted, rng = read_gaussians(Path(gaussians, GAUSSIANS_FILE)), np.random.default_rng(0)
    chosen, copies = fitted.select(np.resize(rng.permutation(len(fitted)), count)), max(1, count / len(fitted))
    turns, scales = Rotation.from_quat(chosen.quats, scalar_first=True), np.exp(chosen.log_scales)
    means = chosen.means + turns.apply(rng.normal(size=(count, 3)) * scales * np.sqrt(1 - 1 / copies))
    poses = np.array([frame.view.world_from_camera for frame in spread_out(open_capture(Path(capture)).frames, VIEWS)])
    quats, opacities = turns.as_quat(scalar_first=True), expit(chosen.logit_opacities)
    SplatScene(
        means, scales / np.sqrt(copies), quats, opacities, chosen.sh[:, 0], poses, np.array([VERTICAL_FOV])
    ).save(scene)
    return Samples([])


def save_room_around_meta_world(gaussians: str, workcell: str, scene: str) -> Samples:
    """The splats that generation draws, moved so that Meta-World's table takes the place of the work surface."""
    room = cleared_splats(Workcell.read(Path(workcell)), read_gaussians(Path(gaussians, GAUSSIANS_FILE)), None)
    # The robots face along x in the cell frame, and along y in Meta-World, whose table top is at z = 0.
    world_from_cell = from_yaw(np.pi / 2, (0, META_WORLD_TABLE_Y, -SurfaceSettings().height))
    world_from_scan = world_from_cell @ invert(read_scan_from_cell(Path(workcell)))
    turns = Rotation.from_matrix(world_from_scan[:3, :3]) * Rotation.from_quat(room.quats, scalar_first=True)
    SplatScene(
        means=apply(world_from_scan, room.means),
        scales=np.exp(room.log_scales),
        quats=turns.as_quat(scalar_first=True),
        opacities=expit(room.logit_opacities),
        sh=room.sh[:, 0],
        world_from_cameras=np.empty((0, 4, 4)),
        vertical_fov=np.empty(0),
    ).save(scene)
    return Samples([len(room)])


def draw(scene: str, size: tuple[int, int], name: str, pictures: str, picture: str) -> Samples:
    """Whole 8-bit images, with no foreground to hide any splat. `pictures` holds the peer's, if it ran."""
    given = SplatScene.load(scene)
    opacities = logit(given.opacities.clip(1e-6, 1 - 1e-6))
    viewer = SplatViewer(Gaussians(given.means, np.log(given.scales), given.quats, opacities, given.sh[:, None]), "cpu")
    focal = size[1] / 2 / np.tan(np.radians(given.vertical_fov.item()) / 2)
    views = [View(Camera(*size, focal, focal, size[0] / 2, size[1] / 2), pose) for pose in given.world_from_cameras]

    def images() -> list[np.ndarray]:
        return [cv2.convertScaleAbs(viewer.draw(view)[0], alpha=255) for view in views]

    ours, note = images(), ""
    if Path(pictures).exists():
        theirs = np.load(pictures)
        save_png(Path(picture), contact_sheet([ours, list(theirs)], ["HyperSim", "gausscam"]))
        note = f"{name}: the two sides' pictures agree to {cv2.PSNR(np.vstack(ours), np.vstack(theirs)):.0f} dB."
    return Samples(rates(lambda: len(images()), seconds=0.5), note)
