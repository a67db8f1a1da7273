"""Writes that a kill or a power cut leaves either whole or absent."""

import os
import uuid
from pathlib import Path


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
