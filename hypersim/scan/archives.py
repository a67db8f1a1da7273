"""Unpacks zip and tar archives, within limits on their size and nesting."""

import contextlib
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

from hypersim.errors import InputError

ZIP_SUFFIXES = (".zip", ".r3d")
TAR_SUFFIXES = (".tar", ".tgz", ".tar.gz")
MAX_FILES = 500_000
MAX_BYTES = 200 * 2**30
MAX_EXPANSION = 100
"""An archive may unpack to this many times its own size, or to `ALWAYS_ALLOWED_BYTES` if that is more."""
ALWAYS_ALLOWED_BYTES = 2**30
MAX_NESTING = 2
"""A zipped `.r3d` file is an archive inside an archive."""
_MAX_WRAPPING_FOLDERS = 8
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, NotImplementedError, OSError, ValueError)


@dataclass(frozen=True)
class _Member:
    """One file in an archive."""

    name: str
    size: int
    open: Callable[[], Any]


def is_archive(path: Path) -> bool:
    """Whether `path` is a file with the suffix of a zip or tar archive."""
    return path.is_file() and path.name.lower().endswith(ZIP_SUFFIXES + TAR_SUFFIXES)


def visible_children(folder: Path) -> list[Path]:
    """A folder's entries in order of name, without hidden files and those that macOS and Windows leave behind."""
    return sorted(child for child in folder.iterdir() if not _is_litter(child.name))


def wrapped_folders(path: Path) -> list[Path]:
    """`path`, then the folder inside it if it holds nothing else, and so on. Archives wrap their content like this."""
    folders = [path]
    while len(folders) <= _MAX_WRAPPING_FOLDERS and folders[-1].is_dir():
        children = visible_children(folders[-1])
        if len(children) != 1 or not children[0].is_dir() or children[0].is_symlink():
            break
        folders.append(children[0])
    return folders


@contextlib.contextmanager
def unpacked(source: Path, parent: Path | None = None, nesting: int = 1) -> Iterator[Path]:
    """Yields a temporary folder with the content of the archive `source`, or `source` itself if it is no archive.

    The folder is made in `parent`, by default the system's temporary folder. An `InputError` that names a file in
    the folder is reworded to name the file in the archive.
    """
    if not is_archive(source):
        yield source
        return
    if nesting > MAX_NESTING:
        raise InputError(f"{source}: archives are nested more than {MAX_NESTING} deep, the limit. Unpack it")
    with tempfile.TemporaryDirectory(prefix="hypersim-", dir=parent) as temporary:
        folder = Path(temporary).resolve() / source.name
        _extract(source, folder)
        content = visible_children(wrapped_folders(folder)[-1])
        is_lone_archive = len(content) == 1 and is_archive(content[0])
        try:
            with unpacked(content[0] if is_lone_archive else folder, parent, nesting + 1) as innermost:
                yield innermost
        except InputError as error:
            raise InputError(str(error).replace(str(folder), str(source))) from error


def _extract(archive: Path, folder: Path) -> None:
    folder.mkdir()
    try:
        with _members(archive) as listing:
            for member in _within_limits(listing, archive, shutil.disk_usage(folder).free):
                target = folder / member.name
                target.parent.mkdir(parents=True, exist_ok=True)
                with member.open() as packed, target.open("wb") as file:
                    shutil.copyfileobj(packed, file)
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{archive} cannot be unpacked: {error}. Was it copied to its end?") from error


@contextlib.contextmanager
def _members(archive: Path) -> Iterator[Iterator[_Member]]:
    """The archive's plain files. Neither library reads more of a file than the size that the archive states."""
    if archive.name.lower().endswith(TAR_SUFFIXES):
        with tarfile.open(archive) as tar:
            yield (_Member(info.name, info.size, partial(tar.extractfile, info)) for info in tar if info.isfile())
        return
    with zipfile.ZipFile(archive) as zipped:
        if any(info.flag_bits & 1 for info in zipped.infolist()):
            raise InputError(f"{archive} is protected by a password. Unpack it, and give the folder")
        # PowerShell separates folders with backslashes.
        named = ((info.filename.replace("\\", "/"), info) for info in zipped.infolist())
        yield (_Member(name, info.file_size, partial(zipped.open, info)) for name, info in named if name[-1:] != "/")


def _within_limits(listing: Iterator[_Member], archive: Path, free_bytes: int) -> list[_Member]:
    """The members to unpack. An archive past a limit is refused before anything is written."""
    allowed_bytes = min(max(MAX_EXPANSION * archive.stat().st_size, ALWAYS_ALLOWED_BYTES), MAX_BYTES)
    members = []
    total_bytes = 0
    for count, member in enumerate(listing, 1):
        parts = PurePosixPath(member.name).parts
        if ".." in parts or PureWindowsPath(member.name).anchor:
            raise InputError(f"{archive}: its file {member.name!r} leads outside the archive")
        total_bytes += member.size
        if count > MAX_FILES:
            raise InputError(f"{archive} holds more than {MAX_FILES:,} files, the limit for an archive")
        if total_bytes > allowed_bytes:
            raise InputError(
                f"{archive} unpacks to more than {allowed_bytes / 2**30:.3g} GB, the limit for an archive of its size. "
                "Unpack it, and give the folder"
            )
        if not any(map(_is_litter, parts)):
            members.append(member)
    if total_bytes > free_bytes:
        raise InputError(
            f"{archive} unpacks to {total_bytes / 2**30:.3g} GB, and the disk for temporary files has "
            f"{free_bytes / 2**30:.3g} GB free. Unpack it elsewhere, and give the folder"
        )
    return members


def _is_litter(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "Thumbs.db", "desktop.ini")
