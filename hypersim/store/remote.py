"""Copies of artifacts in a folder or S3, which a whole lab pushes to and pulls from.

    <asset>/[<scan>/]<version>/<checksum>-<inputs>/   an artifact's files, as the store has them

A copy is named after its bytes, so two people who push at once write either different folders or the same bytes. Its
manifest is written last, and a copy without one does not exist yet.
"""

import re
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath

from pydantic import ValidationError

from hypersim.errors import HyperSimError
from hypersim.stage import track
from hypersim.store.buckets import TRANSFERS, Bucket
from hypersim.store.checksums import file_checksum, parse_listing
from hypersim.store.manifest import CHECKSUMS, FORMAT, MANIFEST, Artifact, DamagedError, Manifest, Reference
from hypersim.store.store import VERSION_LENGTH, Recipe, Store, inputs_checksum

_COPY = re.compile(rf"(?:.+/)?[0-9a-f]{{{VERSION_LENGTH}}}/[0-9a-f]{{{VERSION_LENGTH}}}-[0-9a-f]{{8}}/{MANIFEST}")


class Remote:
    """Moves artifacts between a store and a bucket. Both directions verify checksums, and resume file by file."""

    def __init__(self, bucket: Bucket, store: Store) -> None:
        self._bucket = bucket
        self._store = store

    def push(self, artifact: Artifact, repair: bool = False) -> bool:
        """Copies an artifact, unless the remote has it. Returns whether anything was copied.

        With `repair`, every file is copied again, in place of any that has been damaged there.
        """
        folder = _folder(artifact.manifest)
        present = {} if repair else self._bucket.sizes(folder)
        names = [*parse_listing((self._store.require_intact(artifact).folder / CHECKSUMS).read_bytes()), CHECKSUMS]
        missing = [name for name in names if present.get(name) != (artifact.folder / name).stat().st_size]
        if not missing and MANIFEST in present:
            return False
        if faults := self._store.verify(artifact):
            raise DamagedError(f"{artifact.manifest.label} is damaged, and was not pushed: {'; '.join(faults)}.")
        _each(lambda name: self._bucket.upload(artifact.folder / name, f"{folder}/{name}"), missing, "Pushing")
        self._bucket.upload(artifact.folder / MANIFEST, f"{folder}/{MANIFEST}")
        return True

    def find(self, recipe: Recipe) -> Manifest | None:
        """The manifest of a copy that was built by this recipe from these very inputs."""
        version = _version_folder(recipe)
        ending = f"-{inputs_checksum(recipe.inputs)}/{MANIFEST}"
        copies = [f"{version}/{name}" for name in sorted(self._bucket.sizes(version)) if name.endswith(ending)]
        manifests = (self._manifest(name) for name in copies if _COPY.fullmatch(name))
        return next((manifest for manifest in manifests if manifest.inputs == recipe.inputs), None)

    def manifests(self, asset: str = "") -> list[Manifest]:
        """The manifests of all the copies, or of one asset's, newest first."""
        names = [f"{asset}/{name}".lstrip("/") for name in self._bucket.sizes(asset)]
        found = [self._manifest(name) for name in names if _COPY.fullmatch(name)]
        return sorted(found, key=lambda manifest: manifest.created, reverse=True)

    def pull(self, manifest: Manifest, supersede: bool = True) -> Artifact:
        """Copies an artifact into the store. `supersede` is that of `Store.receive`."""
        folder = _folder(manifest)

        def fill(draft: Path) -> None:
            (draft / CHECKSUMS).unlink(missing_ok=True)
            self._bucket.download(f"{folder}/{CHECKSUMS}", draft / CHECKSUMS)
            if file_checksum(draft / CHECKSUMS) != manifest.checksum:
                return
            listed = parse_listing((draft / CHECKSUMS).read_bytes())
            if outside := next((name for name in listed if not _stays_inside(name)), None):
                raise DamagedError(f"The remote's {folder} lists a file outside itself: {outside!r}")

            def fetch(name: str) -> None:
                target = draft / name
                if not (target.exists() and file_checksum(target) == listed[name]):
                    target.parent.mkdir(parents=True, exist_ok=True)
                    target.unlink(missing_ok=True)
                    self._bucket.download(f"{folder}/{name}", target)

            _each(fetch, listed, "Pulling")

        try:
            return self._store.receive(manifest, fill, supersede)
        except DamagedError as error:
            raise DamagedError(f"{error} Whoever has it can mend the remote with `hypersim push --repair`.") from error

    def _manifest(self, name: str) -> Manifest:
        try:
            manifest = Manifest.model_validate_json(self._bucket.read(name))
        except ValidationError as error:
            raise DamagedError(f"The remote's {name} cannot be read.") from error
        if manifest.format != FORMAT:
            raise HyperSimError(f"The remote's {name} is in format {manifest.format}; this HyperSim reads {FORMAT}.")
        hidden = any(part.startswith(".") for part in name.split("/"))
        if name != f"{_folder(manifest)}/{MANIFEST}" or hidden or not _stays_inside(name):
            raise DamagedError(f"The remote's {name} is the manifest of another artifact.")
        return manifest


def _version_folder(named: Recipe | Reference) -> str:
    return "/".join(filter(None, [named.asset, named.scan, named.version]))


def _folder(manifest: Manifest) -> str:
    return f"{_version_folder(manifest)}/{manifest.checksum[:VERSION_LENGTH]}-{inputs_checksum(manifest.inputs)}"


def _stays_inside(name: str) -> bool:
    path = PurePosixPath(name)
    return not path.is_absolute() and ".." not in path.parts


def _each(transfer: Callable[[str], None], names: Collection[str], description: str) -> None:
    threads = ThreadPoolExecutor(TRANSFERS)
    try:
        for _ in track(threads.map(transfer, names), description, len(names)):
            pass
    finally:
        threads.shutdown(cancel_futures=True)
