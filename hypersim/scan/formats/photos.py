"""A video or a folder of photographs, with no poses and no depth."""

from pathlib import Path

from hypersim.errors import InputError
from hypersim.scan.charuco import BoardDetector
from hypersim.scan.config import ScanSettings
from hypersim.scan.photos.config import PrintedBoardSettings
from hypersim.scan.photos.geometry import photo_geometry
from hypersim.scan.photos.scale import scale_from_board, scale_from_length
from hypersim.scan.photos.sources import read_photos
from hypersim.scan.raw import Convention, DroppedFrames, RawFrame, RawScan, UnusableFrame


def read(source: Path, settings: ScanSettings, cache: Path | None = None) -> RawScan:
    """Poses the photographs and finds their depth. With a `cache` folder, that is done once for their content."""
    ruler = settings.photos.board or settings.photos.length
    if ruler is None:
        raise InputError(
            f"{source} holds only photographs, which have no metric scale, so a robot would stand in a room of the "
            "wrong size. Describe a printed ChArUco board that they show in `photos.board`, or state one measured "
            "distance, such as `photos: {length: {image: NAME, ends: [[X, Y], [X, Y]], metres: 0.8}}`. NAME is a "
            "photograph's file name, or a time in a video in seconds, and the ends are pixels."
        )
    if isinstance(ruler, PrintedBoardSettings):
        BoardDetector(ruler)  # Refuses an impossible board before the long work.
    dropped = DroppedFrames()
    photos = read_photos(source, settings, dropped)
    geometry = photo_geometry(photos, settings.intrinsics, source, cache)
    posed = {each.photo for each in geometry.posed}
    for photo in (photo for photo in photos if photo not in posed):
        dropped.add(UnusableFrame("not_posed", f"{photo.name}: it shares too few features with the others"))
    if isinstance(ruler, PrintedBoardSettings):
        scale = scale_from_board(geometry.posed, ruler)
    else:
        scale = scale_from_length(geometry.posed, ruler)
    frames = [
        RawFrame(each.photo.name, each.view.camera, each.world_from_camera, each.color, each.depth.copy)
        for each in geometry.posed
    ]
    notes: dict[str, float | int | str] = {
        "depth_source": "stereo",
        "reprojection_px": round(geometry.reprojection_px, 2),
        "matched_depth": round(geometry.matched, 3),
        "scale_error": round(scale.error, 4),
    }
    return RawScan(source, frames, Convention(scale=scale.metres, depth_unit=scale.metres), dropped, notes=notes)
