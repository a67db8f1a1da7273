"""What an artifact is and where it came from."""

import json
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from hypersim.errors import HyperSimError
from hypersim.stage import Metrics
from hypersim.store.checksums import file_checksum, files_under, value_checksum

FORMAT = 1
MANIFEST = "manifest.json"
CHECKSUMS = "SHA256SUMS"


class Reference(BaseModel):
    """Names one artifact exactly: the recipe by `version`, and the bytes by `checksum`."""

    model_config = ConfigDict(frozen=True)

    asset: str
    scan: str | None
    version: str
    checksum: str
    """The SHA-256 of the artifact's `SHA256SUMS`, which lists every file but the manifest."""


class Manifest(Reference):
    """An artifact's `manifest.json`."""

    format: int = FORMAT
    code_version: str = ""
    settings: dict[str, Any] = {}
    """The sections of the study that the stage read, seeds included."""
    inputs: dict[str, Reference] = {}
    """The artifacts that it was built from, by their role, such as `layouts`, `sim` or `demos`."""
    sources: dict[str, str] = {}
    """The content checksums of the user's own files that it was built from, such as `scan`."""
    libraries: dict[str, str] = {}
    metrics: Metrics = {}
    created: datetime
    seconds: float = 0.0
    """The wall time of the call that finished it."""
    seal: str = ""
    """The checksum of the other fields, which shows an edit of the manifest itself."""

    def sealed(self) -> Self:
        fields = json.loads(self.model_dump_json(exclude={"seal"}))
        return self.model_copy(update={"seal": value_checksum(fields)})

    @property
    def reference(self) -> Reference:
        return Reference(asset=self.asset, scan=self.scan, version=self.version, checksum=self.checksum)


@dataclass(frozen=True)
class Artifact:
    """A published folder."""

    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: Path) -> "Artifact":
        try:
            manifest = Manifest.model_validate_json((folder / MANIFEST).read_bytes())
        except (FileNotFoundError, ValidationError) as error:
            raise HyperSimError(f"{folder} has no readable {MANIFEST}. Delete the folder to build it again.") from error
        if manifest.format != FORMAT:
            raise HyperSimError(f"{folder} is in format {manifest.format}; this HyperSim reads format {FORMAT}.")
        return cls(folder, manifest)

    def verify(self) -> list[str]:
        """Reads every file, and says how the folder differs from what was published; empty if it is intact."""
        if self.manifest.sealed().seal != self.manifest.seal:
            return [f"{MANIFEST} was altered"]
        listing = self.folder / CHECKSUMS
        if not listing.is_file() or file_checksum(listing) != self.manifest.checksum:
            return [f"{CHECKSUMS} was altered"]
        published = {line[66:]: line[:64] for line in listing.read_text("utf-8").splitlines()}
        present = content_files(self.folder)
        return [
            *(f"{name} is missing" for name in published if name not in present),
            *(f"{name} was added" for name in present if name not in published),
            *(
                f"{name} was altered"
                for name, path in present.items()
                if name in published and file_checksum(path) != published[name]
            ),
        ]


def content_files(folder: Path) -> dict[str, Path]:
    """The files that an artifact's checksum covers."""
    return {name: path for name, path in files_under(folder).items() if name not in (MANIFEST, CHECKSUMS)}
