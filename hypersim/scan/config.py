"""How to read one scan. The defaults are each format's own conventions."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, field_validator

from hypersim.scan.photos.config import PhotoSettings
from hypersim.settings import InputPath, Settings

Axes = Literal["opencv", "opengl", "ros"]
Direction = Literal["camera_to_world", "world_to_camera"]
Exif = Literal["auto", "apply", "ignore"]
DepthAlong = Literal["axis", "ray"]
Format = Literal[
    "transforms",
    "tum",
    "polycam",
    "stray",
    "record3d",
    "arkitscenes",
    "scanner_app",
    "colmap",
    "bag",
    "mesh",
    "splats",
    "photos",
]


class IntrinsicsSettings(Settings):
    """A calibration as OpenCV reports it, for the colour images at their stored size."""

    fx: PositiveFloat
    """Focal length in pixels."""
    fy: PositiveFloat
    """Focal length in pixels."""
    cx: PositiveFloat
    """Principal point; the first pixel's centre is 0."""
    cy: PositiveFloat
    """Principal point; the first pixel's centre is 0."""
    distortion: tuple[float, ...] = Field(default=(), max_length=8)
    """k1, k2, p1, p2, k3, k4, k5, k6, or k1 to k4 for a fisheye. Those left out are zero."""
    fisheye: bool = False
    """Whether the distortion is OpenCV's fisheye model."""


class BagSettings(Settings):
    """Where things are in a ROS bag. A topic may be left out where the bag has only one of its kind."""

    image: str | None = None
    """The colour topic: `Image` or `CompressedImage`."""
    camera_info: str | None = None
    """The `CameraInfo` topic; by default the one beside the colour topic."""
    depth: str | None = None
    """The topic of depth images. They are used if this is set, or if the bag has no LiDAR."""
    lidar: str | None = None
    """The LiDAR's topic: `PointCloud2`, or Livox's `CustomMsg`."""
    imu: str | None = None
    """The `Imu` topic, which gives gravity and steadies the estimated poses; or `none`."""
    poses: str | None = None
    """An `Odometry` or `PoseStamped` topic, or `estimate`. By default the poses come from tf, else are estimated."""
    camera_from_lidar: Annotated[tuple[float, ...], Field(min_length=12, max_length=12)] | None = None
    """The rows of [R t], one after another, that take LiDAR points to the camera's frame. By default from tf."""
    time_offset: float = Field(default=0.0, ge=-10, le=10)
    """Seconds added to the camera's stamps to put them on the clock of the LiDAR and the poses."""
    min_range: float = Field(default=0.4, ge=0, le=10)
    """Nearer LiDAR returns, which are the rig and whoever carries it, are dropped. Metres."""
    max_range: float = Field(default=15.0, gt=1, le=100)
    """Farther LiDAR returns are dropped. Metres."""
    voxel: float = Field(default=0.03, ge=0.002, le=0.2)
    """The spacing of the fused cloud in metres."""


class ScanSettings(Settings):
    """What a capture's files do not say, or say wrongly."""

    format: Format | None = None
    """By default it is recognised from the files."""
    axes: Axes | None = None
    """The camera's axes in the poses: `opencv` looks along +z, `opengl` along -z (y up), `ros` along +x (z up)."""
    poses: Direction | None = None
    """Which way the stored poses map."""
    scale: float | None = Field(default=None, ge=1e-6, le=1e6)
    """Metres in one unit of the poses, of a mesh, or of imported splats."""
    depth_unit: float | None = Field(default=None, ge=1e-9, le=1e3)
    """Metres in one unit of the depth images: by default 0.001 for integers (0.0002 in TUM) and 1 for floats."""
    depth_along: DepthAlong | None = None
    """Whether depth is measured along the view `axis`, the default, or along each pixel's `ray`, as a range."""
    intrinsics: IntrinsicsSettings | None = None
    """Replaces the capture's own calibration."""
    cloud: InputPath | None = None
    """A point cloud or mesh (`.ply`, `.pcd`) in the poses' frame, in metres. It stands in for depth images."""
    up: Annotated[tuple[float, ...], Field(min_length=3, max_length=3)] | None = None
    """The direction against gravity in the scan's frame, if neither the scanner nor the floor should decide it."""
    exif: Exif = "auto"
    """`auto` turns a photograph by its EXIF tag only if the calibration's width and height call for it."""
    max_depth: float = Field(default=8.0, gt=0, le=65)
    """Depth beyond this many metres counts as not measured."""
    max_size: int = Field(default=1024, ge=32, le=8192)
    """Images are shrunk by a whole factor until their longer side is at most this many pixels."""
    max_frames: int = Field(default=2000, ge=1, le=100_000)
    """A longer capture is thinned evenly."""
    check: bool = True
    """Whether to refuse a capture whose frames contradict each other."""
    bag: BagSettings = BagSettings()
    """Topics and fusion, for a ROS bag."""
    photos: PhotoSettings = PhotoSettings()
    """The scale of a video or a folder of photographs that has no poses."""

    @field_validator("up")
    @classmethod
    def _has_length(cls, up: tuple[float, ...] | None) -> tuple[float, ...] | None:
        if up is not None and not any(up):
            raise ValueError("up needs a direction, such as [0, 0, 1]")
        return up
