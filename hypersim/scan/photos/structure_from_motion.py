"""Poses and calibrates photographs with pycolmap."""

import contextlib
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pycolmap
from scipy.cluster.vq import vq

from hypersim.processes import usable_cores
from hypersim.scan.config import IntrinsicsSettings
from hypersim.scan.lens import stated_camera
from hypersim.scan.photos.sources import Photo

_MAX_FEATURES = 2048
_PEAK_THRESHOLD = 0.003
"""Half of COLMAP's, since rooms have little contrast."""
_NEIGHBOURS = 1, 2, 3, 5
"""Each photograph is matched with those this many places after it."""
_MOST_ALIKE = 4
"""It is also matched with this many others that look most like it, which closes loops and orders a mixed folder."""
_WORDS = 64
_SAMPLED_DESCRIPTORS = 100
_USUAL_FOCAL = 0.85
"""The first guess at a focal length that EXIF does not give, as a share of the image's longer side."""
_FIRST_PAIR_DEGREES = 4.0


def reconstruct(photos: Sequence[Photo], intrinsics: IntrinsicsSettings | None) -> pycolmap.Reconstruction | None:
    """The largest group of photographs that can be posed together, in an arbitrary frame and unit; or None.

    An image's id is its place in `photos`, plus one.
    """
    with tempfile.TemporaryDirectory() as temporary, _quiet():
        folder = Path(temporary)
        database, images = folder / "database.db", folder / "images"
        names = _register(photos, intrinsics, database, images)

        extraction = pycolmap.FeatureExtractionOptions(num_threads=usable_cores())
        extraction.sift.max_num_features = _MAX_FEATURES
        extraction.sift.peak_threshold = _PEAK_THRESHOLD
        pycolmap.extract_features(database, images, names, extraction_options=extraction, device=pycolmap.Device.cpu)

        lines = [f"{names[first]} {names[second]}\n" for first, second in _pairs(database, len(photos))]
        (folder / "pairs.txt").write_text("".join(lines))
        verification = pycolmap.TwoViewGeometryOptions()
        verification.ransac.random_seed = 0
        matching = pycolmap.FeatureMatchingOptions(num_threads=usable_cores())
        pairing = pycolmap.ImportedPairingOptions(match_list_path=folder / "pairs.txt")
        pycolmap.match_image_pairs(database, matching, pairing, verification, pycolmap.Device.cpu)

        models = pycolmap.incremental_mapping(database, images, folder, _mapping_options(intrinsics is None))
    return max(models.values(), key=lambda model: model.num_reg_images(), default=None)


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    level = pycolmap.logging.minloglevel
    pycolmap.logging.minloglevel = int(pycolmap.logging.FATAL)
    try:
        yield
    finally:
        pycolmap.logging.minloglevel = level


def _register(
    photos: Sequence[Photo], intrinsics: IntrinsicsSettings | None, database: Path, images: Path
) -> list[str]:
    """Writes the photographs and lists them in the database. Those of one size and focal length share a camera."""
    images.mkdir()
    names = [f"{index:05d}.jpg" for index in range(len(photos))]
    camera_ids: dict[tuple[tuple[int, int], float | None], int] = {}
    with pycolmap.Database.open(database) as opened:
        for name, photo in zip(names, photos, strict=True):
            (images / name).write_bytes(photo.jpeg)
            if (key := (photo.size, photo.focal)) not in camera_ids:
                camera_ids[key] = opened.write_camera(_first_camera(photo, intrinsics))
            opened.write_image(pycolmap.Image(name=name, camera_id=camera_ids[key]))
    return names


def _first_camera(photo: Photo, intrinsics: IntrinsicsSettings | None) -> pycolmap.Camera:
    width, height = photo.size
    if intrinsics:
        stated = stated_camera(intrinsics, photo.full_size).resized(width, height)
        model = "OPENCV_FISHEYE" if stated.fisheye else "FULL_OPENCV" if stated.distortion else "PINHOLE"
        values = [stated.fx, stated.fy, stated.cx, stated.cy, *stated.distortion]
    else:
        model, values = "RADIAL", [photo.focal or _USUAL_FOCAL * max(photo.size), width / 2, height / 2, 0, 0]
    camera = pycolmap.Camera(model=model, width=width, height=height, params=values)
    camera.has_prior_focal_length = bool(intrinsics or photo.focal)
    return camera


def _pairs(database: Path, count: int) -> list[tuple[int, int]]:
    """The photographs to match, by their places."""
    pairs = {(first, first + step) for step in _NEIGHBOURS for first in range(count - step)}
    with pycolmap.Database.open(database) as opened:
        descriptors = [np.asarray(opened.read_descriptors(index + 1).data, np.uint8) for index in range(count)]
    signatures = _signatures(descriptors)
    for first, likeness in enumerate(signatures @ signatures.T):
        ranked = [int(other) for other in np.argsort(-likeness, kind="stable") if other != first]
        unpaired = [other for other in ranked if abs(other - first) not in _NEIGHBOURS]
        pairs.update((min(first, other), max(first, other)) for other in unpaired[:_MOST_ALIKE])
    return sorted(pairs)


def _signatures(descriptors: Sequence[np.ndarray]) -> np.ndarray:
    """A VLAD vector for each image's (N, 128) descriptors: their summed offsets from the nearest of a few words."""
    sample = np.concatenate([each[:: len(each) // _SAMPLED_DESCRIPTORS + 1] for each in descriptors])
    signatures = np.zeros((len(descriptors), _WORDS, 128), np.float32)
    if not len(sample):
        return signatures.reshape(len(descriptors), -1)
    words = sample[np.linspace(0, len(sample) - 1, _WORDS).astype(int)].astype(np.float32)
    for signature, each in zip(signatures, descriptors, strict=True):
        if len(each):
            nearest = vq(each.astype(np.float32), words)[0]
            np.add.at(signature, nearest, each - words[nearest])
    signatures /= np.linalg.norm(signatures, axis=2, keepdims=True) + 1e-9
    centred = (signatures - signatures.mean(axis=0)).reshape(len(descriptors), -1)
    return centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-9)


def _mapping_options(calibrate: bool) -> pycolmap.IncrementalPipelineOptions:
    """One thread and one seed make the result repeatable. Fewer adjustments than COLMAP's make it quick."""
    options = pycolmap.IncrementalPipelineOptions(
        num_threads=1,
        random_seed=0,
        extract_colors=False,
        min_model_size=3,
        ba_refine_focal_length=calibrate,
        ba_refine_extra_params=calibrate,
        ba_global_frames_ratio=1.5,
        ba_global_points_ratio=1.5,
        ba_global_max_refinements=2,
        ba_global_max_num_iterations=25,
        ba_global_function_tolerance=1e-5,
        ba_local_max_refinements=1,
        ba_local_max_num_iterations=8,
        ba_local_function_tolerance=1e-3,
    )
    options.mapper.init_min_tri_angle = _FIRST_PAIR_DEGREES
    return options
