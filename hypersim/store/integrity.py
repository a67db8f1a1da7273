"""Whether an artifact still holds the bytes that were published, without reading all of them every time."""

import os
import time
from contextlib import suppress
from pathlib import Path

from hypersim.store.checksums import SETTLED_NS, files_under, value_checksum
from hypersim.store.files import write_atomically
from hypersim.store.manifest import Artifact

BEFORE_USE_SECONDS = 3600
"""A stage's inputs are read again if their last reading is older than this, because a disk can fail silently."""


class Verifier:
    """Remembers the sizes and times of an artifact's files as they were when it last found them intact."""

    def __init__(self, records: Path) -> None:
        self._records = records

    def faults(self, artifact: Artifact, trust_seconds: float = float("inf")) -> list[str]:
        """How the artifact differs from what was published; empty if it is intact.

        Its files are read unless they were found intact within `trust_seconds`, and none has been touched since.
        """
        record = self._records / f"{artifact.folder.name}-{artifact.manifest.checksum[:16]}"
        stamp, settled = _stamp(artifact.folder)
        with suppress(OSError):
            if record.read_bytes() == stamp and time.time() - record.stat().st_mtime < trust_seconds:
                return []
        faults = artifact.verify()
        # A store that cannot be written is only slower.
        with suppress(OSError):
            if faults:
                record.unlink(missing_ok=True)
            elif settled:
                write_atomically(record, stamp)
        return faults


def _stamp(folder: Path) -> tuple[bytes, bool]:
    """A checksum of the files' names, sizes and times, and whether any further change is sure to alter it."""
    stats = {name: os.lstat(path) for name, path in files_under(folder).items()}
    newest = max((status.st_ctime_ns for status in stats.values()), default=0)
    stamps = [(name, status.st_size, status.st_mtime_ns, status.st_ctime_ns) for name, status in stats.items()]
    return value_checksum(stamps).encode(), time.time_ns() - newest > SETTLED_NS
