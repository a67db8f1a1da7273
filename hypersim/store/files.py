"""Writes that a kill or a power cut leaves either whole or absent."""

import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hypersim.errors import InputError


def flush(path: Path, keep_cached: bool = True) -> None:
    """Waits until a file, or a folder's list of names, is on the disk.

    A large file that will seldom be read need not stay cached, where it would push out those that will.
    """
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
        if not keep_cached and hasattr(os, "posix_fadvise"):
            os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
    finally:
        os.close(descriptor)


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replaces a file's content in one step."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        flush(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def require_empty(folder: Path) -> None:
    """Refuses a place for a user's output that holds anything already."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder, and nothing in it is overwritten. Give another.")


@contextmanager
def new_folder(out: Path) -> Iterator[Path]:
    """A draft, which becomes `out` once it is whole. `out` must be new or empty."""
    out = out.resolve()
    require_empty(out)
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f".{out.name}.", dir=out.parent) as temporary:
            draft = Path(temporary) / "draft"
            draft.mkdir()
            yield draft
            draft.replace(out)
    except OSError as error:
        raise InputError(f"cannot export to {out}: {error.strerror}") from error
