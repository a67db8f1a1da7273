"""Registering weights that were trained elsewhere, such as in openpi. They stay where they are, behind their server."""

from pathlib import Path

from hypersim.data.config import Source
from hypersim.errors import InputError
from hypersim.policy.card import ModelCard
from hypersim.robot.declaration import EmbodimentSpec
from hypersim.stage import Metrics
from hypersim.store.checksums import file_checksum, files_under, listing, value_checksum

LISTING = "weights.sha256"


def register_weights(weights: Path, declaration: EmbodimentSpec, demos_source: Source | None, out: Path) -> Metrics:
    """Writes a checkpoint that names a file, or a folder's files, by checksum; `sha256sum --check` reads its list."""
    try:
        files = files_under(weights) if weights.is_dir() else {weights.name: weights}
        size = sum(path.stat().st_size for path in files.values())
        if not size:
            raise InputError(f"{weights} is empty, so it holds no weights")
        checksums = {path: file_checksum(path) for path in files.values()}
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from error
    lines = listing(files, checksums.__getitem__)
    checksum = value_checksum(lines) if weights.is_dir() else checksums[weights]
    out.mkdir(parents=True, exist_ok=True)
    (out / LISTING).write_text(lines, "utf-8")
    ModelCard(declaration=declaration, checksum=checksum, demos_source=demos_source).write(out)
    return {"checksum": checksum, "files": len(files), "bytes": size, "demos_source": demos_source}
