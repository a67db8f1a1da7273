"""SHA-256 of values, files and folders."""

import hashlib
import json
import os
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from hypersim.errors import InputError
from hypersim.store.files import write_atomically

LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}
"""What file managers leave in any folder that they show."""
SETTLED_NS = 2 * 10**9
"""File systems keep times as coarsely as this, so a younger file could still change without its times changing."""


def value_checksum(value: object) -> str:
    """The checksum of a JSON value."""
    return hashlib.sha256(json.dumps(value, separators=(",", ":")).encode()).hexdigest()


def file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_under(folder: Path) -> dict[str, Path]:
    """Every file in a folder, by its relative name, in order."""
    found: dict[str, Path] = {}
    for parent, _, names in os.walk(folder):
        inside = Path(parent).relative_to(folder)
        found |= {(inside / name).as_posix(): Path(parent, name) for name in names if name not in LITTER}
    return dict(sorted(found.items()))


def listing(files: Mapping[str, Path], checksum: Callable[[Path], str] = file_checksum) -> str:
    """The files' checksums, as `sha256sum --check` reads them."""
    return "".join(f"{checksum(path)}  {name}\n" for name, path in files.items())


def parse_listing(text: bytes) -> dict[str, str]:
    """Each file's checksum by its name, from what `listing` wrote."""
    lines = [line.partition("  ") for line in text.decode().split("\n") if line]
    return {name: checksum for checksum, _, name in lines}


class ContentChecksums:
    """Hashes users' files and folders, and reads a file again only when its size or times have changed."""

    def __init__(self, cache: Path) -> None:
        self._cache = cache
        self._known: dict[str, list] = {}
        self._learnt = False
        with suppress(FileNotFoundError, ValueError):
            self._known = json.loads(cache.read_bytes())

    def of(self, path: Path) -> str:
        """Depends on a file's bytes, or on the names and bytes within a folder, and not on where it lies."""
        try:
            if path.is_dir():
                return value_checksum(listing(files_under(path), self._of_file))
            return self._of_file(path)
        except OSError as error:
            raise InputError(f"cannot read {error.filename or path}: {error.strerror}") from error

    def save(self) -> None:
        """Remembers the checksums for the next process. A read-only or full disk only makes that one slower."""
        if self._learnt:
            with suppress(OSError):
                write_atomically(self._cache, json.dumps(self._known))
            self._learnt = False

    def _of_file(self, path: Path) -> str:
        status = path.stat()
        stamp = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        known = self._known.get(str(path))
        if known and known[:3] == stamp:
            return known[3]
        checksum = file_checksum(path)
        if time.time_ns() - status.st_ctime_ns > SETTLED_NS:
            self._known[str(path)] = [*stamp, checksum]
            self._learnt = True
        return checksum
