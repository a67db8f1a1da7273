"""The folder into which new captures are copied. Each one's name, less a file's suffix, is its scan id."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

from hypersim.errors import InputError
from hypersim.pipeline.project import Project
from hypersim.pipeline.register import add_scan
from hypersim.pipeline.versions import version_of
from hypersim.store.checksums import LITTER, files_under
from hypersim.store.files import write_atomically

REJECTED = ".rejected.txt"
UNFINISHED = (".part", ".partial", ".crdownload", ".filepart", ".tmp", ".active")
"""The suffixes under which downloads, copies and ROS recordings are written."""


@dataclass(frozen=True)
class Arrival:
    path: Path
    signature: str
    """Changes with the files' names, sizes and times, and with the scan's entry in the study."""

    @property
    def scan(self) -> str:
        return self.path.name if self.path.is_dir() else self.path.stem


def arrivals(project: Project) -> list[Arrival]:
    """The captures that are fully copied, and have been neither registered nor rejected as they now are."""
    found = [_arrival(project, path) for path in sorted(project.inbox.glob("*")) if _may_be_capture(path)]
    return [arrival for arrival in found if arrival and _receipt_of(project, arrival) != arrival.signature]


def receive(project: Project, name: str) -> str:
    """Registers the capture that has this name in the inbox, unless it is registered already. Returns its scan id.

    Raises `InputError` if it is gone, still changing or unusable. Why it cannot be used is also written beside it,
    where whoever copied it will look.
    """
    path = next((path for path in project.inbox.glob("*") if path.name == name and _may_be_capture(path)), None)
    if path is None:
        raise InputError(f"{project.inbox} has no capture named {name!r}.")
    arrival = _arrival(project, path)
    if arrival is None:
        raise InputError(f"{path} is empty or still being copied. It is registered once it has stopped changing.")
    note = arrival.path.with_name(name + REJECTED)
    if _receipt_of(project, arrival) == arrival.signature and not note.exists() and arrival.scan in project.own_scans:
        return arrival.scan
    try:
        if arrival.path.is_symlink():
            raise InputError(f"{arrival.path} is a link. Copy the capture itself into the inbox.")
        add_scan(project, arrival.path, arrival.scan)
    except InputError as error:
        write_atomically(note, f"{error}\n")
        write_atomically(_receipt(project, name), arrival.signature)
        raise
    note.unlink(missing_ok=True)
    write_atomically(_receipt(project, name), arrival.signature)
    write_atomically(_request(project, arrival.scan), project.checksums.of(project.captures.path(arrival.scan)))
    return arrival.scan


def unbuilt(project: Project) -> dict[str, str]:
    """The content checksum of each scan that came through the inbox and has not been `mark_built` since."""
    requests = {scan: _request(project, scan) for scan in project.own_scans}
    return {scan: request.read_text("utf-8") for scan, request in requests.items() if request.exists()}


def mark_built(project: Project, scan: str) -> None:
    _request(project, scan).unlink(missing_ok=True)


def _may_be_capture(path: Path) -> bool:
    return not (path.name.startswith(".") or path.name in LITTER or path.name.endswith((REJECTED, *UNFINISHED)))


def _arrival(project: Project, path: Path) -> Arrival | None:
    files = files_under(path) if path.is_dir() and not path.is_symlink() else {"": path}
    try:
        stats = {name: os.lstat(file) for name, file in files.items()}
    except FileNotFoundError:
        return None
    # A copy can keep a file's time of modification, but not the time at which its inode changed.
    newest = max((status.st_ctime for status in stats.values()), default=time.time())
    quiet = time.time() - newest >= project.study.runtime.inbox_quiet_seconds
    if not (files and quiet) or any(name.endswith(UNFINISHED) for name in files):
        return None
    stamps = [(name, status.st_size, status.st_mtime_ns) for name, status in stats.items()]
    entry = project.study.scan(Arrival(path, "").scan).model_dump_json(exclude={"placement", "cloud"})
    return Arrival(path, version_of(stamps, entry))


def _receipt(project: Project, name: str) -> Path:
    return project.internal / "inbox" / "seen" / name


def _receipt_of(project: Project, arrival: Arrival) -> str | None:
    receipt = _receipt(project, arrival.path.name)
    return receipt.read_text("utf-8") if receipt.exists() else None


def _request(project: Project, scan: str) -> Path:
    return project.internal / "inbox" / "unbuilt" / scan
