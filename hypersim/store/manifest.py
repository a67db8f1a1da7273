"""What an artifact is and where it came from."""

import json
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from hypersim.errors import HyperSimError
from hypersim.stage import Metrics
from hypersim.store.checksums import file_checksum, files_under, parse_listing, value_checksum

FORMAT = 1
MANIFEST = "manifest.json"
CHECKSUMS = "SHA256SUMS"


class DamagedError(HyperSimError):
    """An artifact no longer holds what was published."""


class Reference(BaseModel):
    """Names one artifact exactly: the recipe by `version`, and the bytes by `checksum`."""

    model_config = ConfigDict(frozen=True)

    asset: str
    scan: str | None
    version: str
    checksum: str
    """The SHA-256 of the artifact's `SHA256SUMS`, which lists every file but the manifest."""

    @property
    def label(self) -> str:
        """The asset's key, with its scan if it has one."""
        return f"{self.asset} [{self.scan}]" if self.scan else self.asset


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
        """Reads the manifest, and raises `DamagedError` if there is no readable one."""
        try:
            manifest = Manifest.model_validate_json((folder / MANIFEST).read_bytes())
        except (FileNotFoundError, IsADirectoryError, ValidationError) as error:
            raise DamagedError(f"{folder} has no readable {MANIFEST}.") from error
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
        published = parse_listing(listing.read_bytes())
        present = content_files(self.folder)
        faults = [f"{name} is missing" for name in published if name not in present]
        faults += [f"{name} was added" for name in present if name not in published]
        for name, checksum in published.items():
            try:
                if name in present and file_checksum(present[name]) != checksum:
                    faults.append(f"{name} was altered")
            except OSError as error:
                faults.append(f"{name} cannot be read ({error.strerror})")
        return faults


def content_files(folder: Path) -> dict[str, Path]:
    """The files that an artifact's checksum covers."""
    return {name: path for name, path in files_under(folder).items() if name not in (MANIFEST, CHECKSUMS)}
