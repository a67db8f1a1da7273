"""A ROS bag of a colour camera, with either depth images or a LiDAR."""

from pathlib import Path

from hypersim.errors import InputError
from hypersim.scan.config import ScanSettings
from hypersim.scan.files import inside
from hypersim.scan.raw import RawScan
from hypersim.scan.ros.bag import Bag, storage_files
from hypersim.scan.ros.rgbd_scan import read_rgbd_scan
from hypersim.scan.ros.rig import Rig


def read(source: Path, settings: ScanSettings) -> RawScan:
    """`source` is the bag's file or folder."""
    if settings.scale not in (None, 1):
        raise InputError(f"{source}: a bag is in metres. Leave `scale` out")
    if source.is_dir():
        for file in storage_files(source):
            inside(source, file.name)
    rig = Rig(Bag(source), settings)
    if rig.depth_topic:
        scan = read_rgbd_scan(rig, rig.depth_topic)
    else:
        from hypersim.scan.ros.lidar_scan import read_lidar_scan  # Brings numba and KISS-ICP.

        scan = read_lidar_scan(rig)
    scan.notes.update(rig.bag.losses())
    return scan
