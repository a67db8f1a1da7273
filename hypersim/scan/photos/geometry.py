"""The poses and depth of photographs, up to scale. They take minutes to find, so they are cached by content."""

import hashlib
import io
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from hypersim.errors import InputError
from hypersim.geometry.camera import Camera, View
from hypersim.geometry.reframe import reframe
from hypersim.geometry.transforms import invert, rigid
from hypersim.scan.config import IntrinsicsSettings
from hypersim.scan.formats.colmap import camera_of
from hypersim.scan.lens import ideal_camera
from hypersim.scan.photos.sources import Photo
from hypersim.scan.photos.stereo import StereoView, stereo_depth
from hypersim.scan.photos.structure_from_motion import reconstruct
from hypersim.store.checksums import value_checksum
from hypersim.store.files import write_atomically

REVISION = 1
"""Raised when the same photographs give other poses or depth."""

_FEWEST_PHOTOS = 3
_FEWEST_POINTS = 10
"""A photograph with fewer of the model's points in it counts as not posed."""
_ADVICE = (
    "Walk around the scene rather than turning on the spot, let each photograph overlap the last by two thirds, keep "
    "furniture or other texture in view, and do not zoom"
)


@dataclass(frozen=True, eq=False)
class PosedPhoto:
    """A photograph with what was found out about it. Lengths are in the reconstruction's own unit."""

    photo: Photo
    camera: Camera
    """With its distortion."""
    world_from_camera: np.ndarray
    depth: np.ndarray
    """(h, w) float32 over the field of `view`, at a lower resolution; zero where it is unknown."""

    @property
    def view(self) -> View:
        """The view without distortion."""
        return View(_undistorted(self.camera), self.world_from_camera)

    def color(self) -> np.ndarray:
        """(H, W, 3) uint8 RGB in `view`."""
        return reframe(self.photo.color(), self.camera, self.view.camera)


@dataclass(frozen=True, eq=False)
class PhotoGeometry:
    """The photographs that could be posed."""

    posed: list[PosedPhoto]
    reprojection_px: float
    """The mean distance between a feature and the image of its point."""
    matched: float
    """The share of all pixels whose depth was matched and not interpolated."""


def photo_geometry(
    photos: Sequence[Photo], intrinsics: IntrinsicsSettings | None, source: Path, cache: Path | None
) -> PhotoGeometry:
    """Poses the photographs of `source` and finds their depth, unless the folder `cache` has both."""
    if cache is None:
        return _estimate(photos, intrinsics, source)
    content = [(hashlib.sha256(photo.jpeg).hexdigest(), photo.focal, photo.full_size) for photo in photos]
    key = value_checksum([content, intrinsics and intrinsics.model_dump(), REVISION, version("pycolmap")])
    path = cache / "photos" / f"{key}.npz"
    if not path.is_file():
        write_atomically(path, _packed(_estimate(photos, intrinsics, source), photos))
    return _unpacked(path, photos)


def _undistorted(camera: Camera) -> Camera:
    return ideal_camera(camera, max(camera.width, camera.height))


def _estimate(photos: Sequence[Photo], intrinsics: IntrinsicsSettings | None, source: Path) -> PhotoGeometry:
    if len(photos) < _FEWEST_PHOTOS:
        raise InputError(f"{source} has {len(photos)} usable photographs; a scan needs at least {_FEWEST_PHOTOS}")
    model = reconstruct(photos, intrinsics)
    images = [model.image(each) for each in sorted(model.reg_image_ids())] if model else []
    images = [image for image in images if image.num_points3D >= _FEWEST_POINTS]
    if model is None or len(images) < _FEWEST_PHOTOS:
        raise InputError(f"{source}: its {len(photos)} photographs share too few features to be posed. {_ADVICE}")

    cameras, views = [], []
    for image in images:
        cameras.append(camera_of(model.camera(image.camera_id), source))
        matrix = image.cam_from_world().matrix()
        view = View(_undistorted(cameras[-1]), invert(rigid(matrix[:, :3], matrix[:, 3])))
        color = reframe(photos[image.image_id - 1].color(), cameras[-1], view.camera)
        points = np.array([model.point3D(feature.point3D_id).xyz for feature in image.get_observation_points2D()])
        views.append(StereoView.of(view, color, points))
    with threadpool_limits(1, "blas"):
        stereo = stereo_depth(views)
    if not stereo.matched:
        raise InputError(f"{source}: its photographs were taken from too nearly one place to give depth. {_ADVICE}")
    posed = [
        PosedPhoto(photos[image.image_id - 1], camera, each.view.world_from_camera, depth)
        for image, camera, each, depth in zip(images, cameras, views, stereo.depths, strict=True)
    ]
    return PhotoGeometry(posed, model.compute_mean_reprojection_error(), stereo.matched)


def _packed(geometry: PhotoGeometry, photos: Sequence[Photo]) -> bytes:
    entries = [
        (photos.index(each.photo), asdict(each.camera), each.world_from_camera.tolist()) for each in geometry.posed
    ]
    index = json.dumps([entries, geometry.reprojection_px, geometry.matched])
    file = io.BytesIO()
    np.savez(file, *(each.depth for each in geometry.posed), index=index)
    return file.getvalue()


def _unpacked(path: Path, photos: Sequence[Photo]) -> PhotoGeometry:
    with np.load(path) as arrays:
        entries, reprojection_px, matched = json.loads(str(arrays["index"]))
        posed = []
        for number, (photo, lens, pose) in enumerate(entries):
            camera = Camera(**lens | {"distortion": tuple(lens["distortion"])})
            posed.append(PosedPhoto(photos[photo], camera, np.array(pose), arrays[f"arr_{number}"]))
    return PhotoGeometry(posed, reprojection_px, matched)
