"""The folder of all that a project has built.

    <asset>/[<scan>/]<version>/             an artifact
    <asset>/[<scan>/]<version>~<checksum>/  one that was built again from other bytes, and may still be referred to
    .drafts/<version>-<inputs>/             unfinished work, which a later run resumes
    .locks/<version>

Only a rename puts a folder under an artifact's name, so a reader never sees a part of one.
"""

import functools
import logging
import os
import platform
import shutil
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from hypersim.stage import SCRATCH, Metrics
from hypersim.store.checksums import file_checksum, listing, value_checksum
from hypersim.store.files import flush, write_atomically
from hypersim.store.manifest import CHECKSUMS, MANIFEST, Artifact, Manifest, Reference, content_files

logger = logging.getLogger(__name__)

VERSION_LENGTH = 16
VERSION_GLOB = "[0-9a-f]" * VERSION_LENGTH
LIBRARIES = "hypersim numpy scipy numba torch gsplat open3d open3d-cpu pybullet av polars deltalake lerobot".split()  # noqa: SIM905


@dataclass(frozen=True)
class Recipe:
    """All that a manifest says before the artifact is built."""

    asset: str
    scan: str | None
    version: str
    code_version: str = ""
    settings: Mapping[str, Any] = field(default_factory=dict)
    inputs: Mapping[str, Reference] = field(default_factory=dict)
    sources: Mapping[str, str] = field(default_factory=dict)


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root

    def get(self, asset: str, scan: str | None, version: str) -> Artifact | None:
        folder = self._home(asset, scan) / version
        return Artifact.open(folder) if folder.is_dir() else None

    def resolve(self, reference: Reference) -> Artifact | None:
        """The very bytes that `reference` names, even if their version has since been built again."""
        artifact = self.get(reference.asset, reference.scan, reference.version)
        if artifact and artifact.manifest.checksum == reference.checksum:
            return artifact
        return self.get(reference.asset, reference.scan, _superseded_name(reference))

    def history(self, asset: str, scan: str | None) -> list[Artifact]:
        """Every stored artifact of an asset, newest first."""
        home = self._home(asset, scan)
        found = [Artifact.open(path.parent) for path in home.glob(f"{VERSION_GLOB}*/{MANIFEST}")]
        return sorted(found, key=lambda artifact: artifact.manifest.created, reverse=True)

    def artifacts(self) -> Iterator[Artifact]:
        for parent, folders, names in os.walk(self.root):
            if MANIFEST in names:
                folders.clear()
                yield Artifact.open(Path(parent))
            folders[:] = sorted(name for name in folders if not name.startswith("."))

    def drafts(self) -> list[Path]:
        """The folders of unfinished work. Each one's name starts with its version."""
        return sorted((self.root / ".drafts").glob("*"))

    def build(self, recipe: Recipe, stage: Callable[[Path], Metrics]) -> tuple[Artifact, bool]:
        """The recipe's artifact, and whether this call built it. Of two callers at once, the second waits."""
        with self._exclusive(recipe):
            existing = self.get(recipe.asset, recipe.scan, recipe.version)
            if existing and existing.manifest.inputs == recipe.inputs:
                return existing, False
            checksums = [reference.checksum for reference in recipe.inputs.values()]
            draft = self.root / ".drafts" / f"{recipe.version}-{value_checksum(checksums)[:8]}"
            if not (draft / MANIFEST).exists():
                draft.mkdir(parents=True, exist_ok=True)
                start = time.monotonic()
                metrics = stage(draft)
                _seal(draft, recipe, metrics, time.monotonic() - start)
            return self._publish(draft, existing), True

    def remove(self, folder: Path) -> None:
        """Deletes an artifact or a draft. A kill midway leaves a draft that nothing resumes, not a part of it."""
        doomed = self.root / ".drafts" / f"removed-{uuid.uuid4().hex}"
        doomed.parent.mkdir(exist_ok=True)
        shutil.rmtree(folder.rename(doomed))

    def _home(self, asset: str, scan: str | None) -> Path:
        return self.root / asset / (scan or "")

    @contextmanager
    def _exclusive(self, recipe: Recipe) -> Iterator[None]:
        lock = FileLock(self.root / ".locks" / recipe.version)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            logger.warning("Another run is building %s; waiting for it.", recipe.asset)
            lock.acquire(poll_interval=0.5)
        try:
            yield
        finally:
            lock.release()

    def _publish(self, draft: Path, superseded: Artifact | None) -> Artifact:
        if (draft / SCRATCH).exists():
            shutil.rmtree(draft / SCRATCH)
        manifest = Artifact.open(draft).manifest
        folder = self._home(manifest.asset, manifest.scan) / manifest.version
        folder.parent.mkdir(parents=True, exist_ok=True)
        if superseded:
            aside = folder.with_name(_superseded_name(superseded.manifest))
            if aside.exists():
                self.remove(aside)
            folder.rename(aside)
        draft.rename(folder)
        flush(folder.parent)
        return Artifact(folder, manifest)


def _superseded_name(reference: Reference) -> str:
    return f"{reference.version}~{reference.checksum[:VERSION_LENGTH]}"


def _seal(draft: Path, recipe: Recipe, metrics: Metrics, seconds: float) -> None:
    """Puts a finished draft on the disk and writes its manifest, after which only the rename is left to do."""
    for abandoned in [*draft.glob(f".{CHECKSUMS}.*"), *draft.glob(f".{MANIFEST}.*")]:
        abandoned.unlink()
    files = {name: path for name, path in content_files(draft).items() if not name.startswith(f"{SCRATCH}/")}
    for path in [*files.values(), *{path.parent for path in files.values()}]:
        flush(path)
    write_atomically(draft / CHECKSUMS, listing(files))
    manifest = Manifest(
        **vars(recipe),
        checksum=file_checksum(draft / CHECKSUMS),
        libraries=_libraries(),
        metrics=metrics,
        created=datetime.now(UTC),
        seconds=round(seconds, 2),
    )
    write_atomically(draft / MANIFEST, manifest.sealed().model_dump_json(indent=2))


@functools.cache
def _libraries() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for name in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions
