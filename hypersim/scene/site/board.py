"""Finds a printed ChArUco board in a scan."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from hypersim.errors import InputError
from hypersim.geometry.transforms import apply, rigid
from hypersim.scan.capture import Frame
from hypersim.scan.charuco import BoardDetector
from hypersim.scene.config import BoardSettings
from hypersim.scene.site.rays import MeshCaster, moved_rays, rays_from
from hypersim.stage import track

_FEWEST_CORNERS = 4
_SCALE_SLACK = 0.05


def locate_board(frames: Sequence[Frame], caster: MeshCaster, settings: BoardSettings) -> tuple[np.ndarray, float]:
    """`scan_from_board`, and the RMS distance in metres between the board's corners and where the photos put them.

    Each detected corner is cast onto the mesh, and the printed board is fitted to those points.
    """
    detector = BoardDetector(settings)
    sightings = [list[np.ndarray]() for _ in detector.patterns]
    for frame in track(frames, "looking for the board"):
        for found, (printed, pixels) in zip(sightings, detector.detect(frame.color()), strict=True):
            if len(pixels):
                found.append(np.column_stack([printed, _on_mesh(pixels, frame, caster)]))
    pairs = max((np.concatenate([np.zeros((0, 6)), *found]) for found in sightings), key=len)
    pairs = pairs[np.isfinite(pairs).all(axis=1)]
    if len(pairs) < _FEWEST_CORNERS or np.linalg.matrix_rank(pairs[:, :2] - pairs[0, :2], tol=1e-4) < 2:
        across, down = settings.squares
        raise InputError(
            f"no {across} × {down} ChArUco board was found in the scan's {len(frames)} photographs, which show at most "
            f"{detector.most_markers} markers of {settings.dictionary}. Check `placement.board.dictionary` and "
            "`.squares`"
        )
    # OpenCV's y runs down the page, and ours runs up it.
    page_height = settings.squares[1] * settings.square
    printed = pairs[:, :3] * (1, -1, 1) + (0, page_height, 0)
    return _fit(printed, pairs[:, 3:], settings.square)


def _on_mesh(pixels: np.ndarray, frame: Frame, caster: MeshCaster) -> np.ndarray:
    """(N, 3) in the scan's frame; not a number where the mesh has a hole."""
    directions = np.column_stack([pixels, np.ones(len(pixels))]) @ np.linalg.inv(frame.view.camera.matrix).T
    depths = caster.distances(moved_rays(frame.view.world_from_camera, rays_from(np.zeros(3), directions)))
    return apply(frame.view.world_from_camera, directions * np.where(np.isinf(depths), np.nan, depths)[:, None])


def _fit(printed: np.ndarray, seen: np.ndarray, square: float) -> tuple[np.ndarray, float]:
    """Kabsch's fit, repeated without the corners that miss by far more than the rest."""
    kept = np.ones(len(seen), bool)
    for _ in range(4):
        a, b = printed[kept] - printed[kept].mean(axis=0), seen[kept] - seen[kept].mean(axis=0)
        rotation = Rotation.align_vectors(b, a)[0].as_matrix()
        pose = rigid(rotation, seen[kept].mean(axis=0) - rotation @ printed[kept].mean(axis=0))
        misses = np.linalg.norm(apply(pose, printed) - seen, axis=1)
        kept = misses <= 3 * np.median(misses) + 1e-9
    scale = (a @ rotation.T * b).sum() / (a * a).sum()
    if abs(scale - 1) > _SCALE_SLACK:
        raise InputError(
            f"the board's squares measure {scale * square * 1000:.1f} mm in the scan, but `placement.board.square` is "
            f"{square * 1000:.1f} mm. Measure the print; if it is right, the scan's scale is wrong"
        )
    return pose, float(np.sqrt(np.mean(misses[kept] ** 2)))
