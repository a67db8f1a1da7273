"""What Dagster shows of an artifact."""

import base64
import hashlib
import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import dagster as dg

from hypersim.store.files import write_atomically
from hypersim.store.manifest import Artifact

PREVIEW_SIZE = (900, 1400)


def describe(artifact: Artifact, built: bool, links: Mapping[str, str], gallery: Path | None) -> dict[str, Any]:
    """Its metrics and whereabouts, these links, and each picture at the top of its folder."""
    manifest = artifact.manifest
    metadata: dict[str, Any] = {path.stem: picture(path, gallery) for path in sorted(artifact.folder.glob("*.png"))}
    metadata |= {name: value for name, value in manifest.metrics.items() if value is not None}
    metadata |= {
        "path": dg.MetadataValue.path(artifact.folder),
        "checksum": manifest.checksum,
        "built": built,
        "build_seconds": manifest.seconds,
        "settings": dg.MetadataValue.json(manifest.settings),
        "inputs": dg.MetadataValue.json({role: found.model_dump() for role, found in manifest.inputs.items()}),
    }
    return metadata | {name: dg.MetadataValue.url(url) for name, url in links.items()}


def picture(path: Path, gallery: Path | None) -> dg.MetadataValue:
    """A small copy of a picture, as Markdown.

    Dagster shows only short Markdown without a click. So the copy goes into `gallery`, a folder among the compute
    logs that its web server serves. Without one, the copy is held in the event itself.
    """
    from PIL import Image

    with Image.open(path) as image:
        small, data = image.convert("RGB"), io.BytesIO()
    small.thumbnail(PREVIEW_SIZE)
    small.save(data, "JPEG", quality=80)
    if gallery is None:
        address = f"data:image/jpeg;base64,{base64.b64encode(data.getvalue()).decode()}"
    else:
        name = hashlib.sha256(data.getvalue()).hexdigest()[:32]
        write_atomically(gallery / f"{name}.jpg", data.getvalue())
        address = f"/logs/{gallery.name}/{name}/jpg"
    return dg.MetadataValue.md(f"![{path.stem}]({address})")
