"""The folder of all that a project has built.

    <asset>/[<scan>/]<version>/             an artifact
    <asset>/[<scan>/]<version>~<checksum>/  one that was built again from other bytes, and may still be referred to
    .drafts/<version>-<inputs>/             unfinished work, which a later run resumes
    .damaged/                               artifacts that were found damaged, and were built again
    .locks/, .claims/, .verified/           who is building a version, who uses it, and when it was last read

Only a rename puts a folder under an artifact's name, so a reader never sees a part of one. Its files are
read-only from then on.
"""

import functools
import logging
import os
import platform
import shutil
import stat
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from hypersim.stage import SCRATCH, Metrics
from hypersim.store.checksums import file_checksum, files_under, listing, value_checksum
from hypersim.store.claims import Claims
from hypersim.store.files import flush, write_atomically
from hypersim.store.integrity import BEFORE_USE_SECONDS, Verifier
from hypersim.store.manifest import CHECKSUMS, MANIFEST, Artifact, DamagedError, Manifest, Reference, content_files

logger = logging.getLogger(__name__)

VERSION_LENGTH = 16
VERSION_GLOB = "[0-9a-f]" * VERSION_LENGTH
LIBRARIES = "hypersim numpy scipy numba torch gsplat open3d open3d-cpu pybullet av polars lerobot".split()  # noqa: SIM905
WRITABLE = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH
FAULTS_SHOWN = 3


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
    """The artifacts under one folder, as one project sees them."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.claims = Claims(root)
        self._verifier = Verifier(root / ".verified")

    def get(self, asset: str, scan: str | None, version: str) -> Artifact | None:
        """The artifact of a version, unverified. Raises `DamagedError` if its manifest is not that version's."""
        folder = self._home(asset, scan) / version
        if not folder.is_dir():
            return None
        artifact = Artifact.open(folder)
        manifest = artifact.manifest
        if (manifest.asset, manifest.scan, manifest.version) != (asset, scan, version[:VERSION_LENGTH]):
            raise DamagedError(f"{folder} has the {MANIFEST} of another artifact.")
        return artifact

    def examine(self, asset: str, scan: str | None, version: str) -> tuple[Artifact | None, str]:
        """The artifact of a version if its manifest can be read, and a sentence that names its damage if it has any."""
        try:
            artifact = self.get(asset, scan, version)
        except DamagedError as error:
            return None, str(error)
        if artifact is None:
            return None, ""
        self.claims.add(version)
        return artifact, _describe_damage(artifact, self._verifier.faults(artifact))

    def verify(self, artifact: Artifact) -> list[str]:
        """Reads every file, and says how the artifact differs from what was published; empty if it is intact."""
        return self._verifier.faults(artifact, trust_seconds=0)

    def require_intact(self, artifact: Artifact) -> Artifact:
        """Returns the artifact, or raises `DamagedError`. Call it before using an artifact's files."""
        if damage := _describe_damage(artifact, self._verifier.faults(artifact, BEFORE_USE_SECONDS)):
            raise DamagedError(f"{artifact.manifest.label} cannot be used. {damage}")
        return artifact

    def resolve(self, reference: Reference) -> Artifact | None:
        """The very bytes that `reference` names, even if their version has since been built again."""
        artifact = self.get(reference.asset, reference.scan, reference.version)
        if artifact and artifact.manifest.checksum == reference.checksum:
            return artifact
        return self.get(reference.asset, reference.scan, _superseded_name(reference))

    def resolve_intact(self, reference: Reference) -> Artifact | None:
        """As `resolve`, but raises `DamagedError` in place of returning a damaged artifact."""
        artifact = self.resolve(reference)
        return artifact and self.require_intact(artifact)

    def with_ancestors(self, artifacts: Iterable[Artifact]) -> list[Artifact]:
        """These artifacts and all the stored ones that they were built from, each once and after its inputs."""
        found: dict[Path, Artifact] = {}

        def visit(artifact: Artifact) -> None:
            if artifact.folder not in found:
                for parent in filter(None, map(self.resolve, artifact.manifest.inputs.values())):
                    visit(parent)
                found[artifact.folder] = artifact

        for artifact in artifacts:
            visit(artifact)
        return list(found.values())

    def history(self, asset: str, scan: str | None) -> list[Artifact]:
        """Every stored artifact of an asset whose manifest can be read, newest first."""
        found = []
        for path in self._home(asset, scan).glob(f"{VERSION_GLOB}*/{MANIFEST}"):
            with suppress(DamagedError):
                found.append(Artifact.open(path.parent))
        return sorted(found, key=lambda artifact: artifact.manifest.created, reverse=True)

    def artifacts(self) -> Iterator[Artifact]:
        """Every stored artifact. Raises `DamagedError` at one whose manifest cannot be read."""
        for parent, folders, names in os.walk(self.root):
            if MANIFEST in names:
                folders.clear()
                try:
                    yield Artifact.open(Path(parent))
                except DamagedError as error:
                    raise DamagedError(f"{error} Build it again with `hypersim run`, or delete the folder.") from error
            folders[:] = sorted(name for name in folders if not name.startswith("."))

    def drafts(self) -> list[Path]:
        """The folders of unfinished work. Each one's name starts with its version."""
        return sorted((self.root / ".drafts").glob("*"))

    def damaged(self) -> list[Path]:
        """The folders of artifacts that were found damaged and replaced. Each one's name starts with its version."""
        return sorted((self.root / ".damaged").glob("*"))

    def build(self, recipe: Recipe, stage: Callable[[Path], Metrics]) -> tuple[Artifact, bool]:
        """The recipe's artifact, and whether this call built it. Of two callers at once, the second waits.

        A damaged artifact is built again. A damaged input raises `DamagedError`, and nothing is built from it.
        """
        with self._exclusive(recipe):
            existing, damage = self.examine(recipe.asset, recipe.scan, recipe.version)
            if existing and not damage and existing.manifest.inputs == recipe.inputs:
                return existing, False
            draft = self.root / ".drafts" / f"{recipe.version}-{inputs_checksum(recipe.inputs)}"
            if not (draft / MANIFEST).exists():
                with self._intact_inputs(recipe, draft):
                    draft.mkdir(parents=True, exist_ok=True)
                    start = time.monotonic()
                    metrics = stage(draft)
                _seal(draft, recipe, metrics, time.monotonic() - start)
            return self._publish(draft), True

    def receive(self, manifest: Manifest, fill: Callable[[Path], None], supersede: bool) -> Artifact:
        """Publishes an artifact that was built elsewhere, once every file agrees with its checksum.

        Args:
            manifest: The artifact's manifest.
            fill: Puts all its files, with `SHA256SUMS`, into a folder that may hold some from an interrupted call.
            supersede: Whether it takes the place of an intact artifact of that version, or is kept beside it.
        """
        with self._exclusive(manifest):
            draft = self.root / ".drafts" / f"{manifest.version}-{manifest.checksum[:VERSION_LENGTH]}"
            draft.mkdir(parents=True, exist_ok=True)
            fill(draft)
            if faults := Artifact(draft, manifest).verify():
                self.remove(draft)
                raise DamagedError(f"The copy of {manifest.label} is damaged: {'; '.join(faults[:FAULTS_SHOWN])}.")
            _flush_all(content_files(draft))
            write_atomically(draft / MANIFEST, manifest.model_dump_json(indent=2))
            return self._publish(draft, supersede)

    def remove(self, folder: Path) -> None:
        """Deletes an artifact or a draft. A kill midway leaves a draft that nothing resumes, not a part of it."""
        doomed = self.root / ".drafts" / f"removed-{uuid.uuid4().hex}"
        doomed.parent.mkdir(exist_ok=True)
        shutil.rmtree(folder.rename(doomed))

    def _home(self, asset: str, scan: str | None) -> Path:
        return self.root / asset / (scan or "")

    @contextmanager
    def _exclusive(self, wanted: Recipe | Manifest) -> Iterator[None]:
        self.claims.add(wanted.version)
        lock = FileLock(self.root / ".locks" / wanted.version)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            logger.warning("Another run is building %s; waiting for it.", wanted.asset)
            lock.acquire(poll_interval=0.5)
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def _intact_inputs(self, recipe: Recipe, draft: Path) -> Iterator[None]:
        """Verifies the inputs before a stage and after it. Work that may have read a damaged one is thrown away."""

        def verify() -> None:
            try:
                for reference in recipe.inputs.values():
                    self.resolve_intact(reference)
            except DamagedError:
                if draft.exists():
                    self.remove(draft)
                raise

        verify()
        try:
            yield
        except Exception:
            verify()
            raise
        verify()

    def _publish(self, draft: Path, supersede: bool = True) -> Artifact:
        if (draft / SCRATCH).exists():
            shutil.rmtree(draft / SCRATCH)
        for path in files_under(draft).values():
            if not path.is_symlink():
                path.chmod(path.stat().st_mode & ~WRITABLE)
        manifest = Artifact.open(draft).manifest
        folder = self._home(manifest.asset, manifest.scan) / manifest.version
        folder.parent.mkdir(parents=True, exist_ok=True)
        existing, damage = self.examine(manifest.asset, manifest.scan, manifest.version)
        if damage:
            aside = self.root / ".damaged" / f"{manifest.version}-{uuid.uuid4().hex[:8]}"
            aside.parent.mkdir(exist_ok=True)
            folder.rename(aside)
        elif existing and supersede:
            self._move(folder, folder.with_name(_superseded_name(existing.manifest)))
        elif existing:
            folder = folder.with_name(_superseded_name(manifest))
        self._move(draft, folder)
        flush(folder.parent)
        return Artifact(folder, manifest)

    def _move(self, folder: Path, target: Path) -> None:
        if target.exists():
            self.remove(target)
        folder.rename(target)


def inputs_checksum(inputs: Mapping[str, Reference]) -> str:
    """A short name for the very bytes that an artifact is built from."""
    return value_checksum([reference.checksum for reference in inputs.values()])[:8]


def _describe_damage(artifact: Artifact, faults: list[str]) -> str:
    if not faults:
        return ""
    more = f", and {len(faults) - FAULTS_SHOWN} more" if len(faults) > FAULTS_SHOWN else ""
    return f"In {artifact.folder}, {', '.join(faults[:FAULTS_SHOWN])}{more}."


def _flush_all(files: Mapping[str, Path]) -> None:
    for path in [*files.values(), *{path.parent for path in files.values()}]:
        flush(path)


def _superseded_name(reference: Reference) -> str:
    return f"{reference.version}~{reference.checksum[:VERSION_LENGTH]}"


def _seal(draft: Path, recipe: Recipe, metrics: Metrics, seconds: float) -> None:
    """Puts a finished draft on the disk and writes its manifest, after which only the rename is left to do."""
    for abandoned in [*draft.glob(f".{CHECKSUMS}.*"), *draft.glob(f".{MANIFEST}.*")]:
        abandoned.unlink()
    files = {name: path for name, path in content_files(draft).items() if not name.startswith(f"{SCRATCH}/")}
    _flush_all(files)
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
