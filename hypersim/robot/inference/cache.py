"""Keeps what was inferred in the project, so that only the first command waits for it. It imports nothing heavy."""

import json
import logging
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from hypersim.store.checksums import file_checksum, value_checksum
from hypersim.store.files import write_atomically

logger = logging.getLogger(__name__)


def inferred_description(path: Path, stated: Mapping[str, Any], cache: Path | None) -> dict[str, Any]:
    """`infer_description`'s settings, worked out again only if a file, the stated settings or this code has changed."""
    code = [file_checksum(source) for source in sorted(Path(__file__).parent.glob("*.py"))]
    stored = cache and cache / "robots" / f"{value_checksum([str(path.absolute()), stated, code])}.json"
    if stored:
        with suppress(OSError, ValueError, KeyError):
            record = json.loads(stored.read_text("utf-8"))
            if record["files"] == _stamps(list(map(Path, record["files"]))):
                return dict(record["values"])
    from hypersim.robot.inference.infer import infer_description

    values, files = infer_description(path, stated)
    logger.info(_summary(path, values))
    if stored:
        with suppress(PermissionError):
            write_atomically(stored, json.dumps({"values": values, "files": _stamps(files)}))
    return values


def _stamps(files: list[Path]) -> dict[str, list[int]]:
    return {str(file.absolute()): [file.stat().st_size, file.stat().st_ctime_ns] for file in files}


def _summary(path: Path, values: Mapping[str, Any]) -> str:
    switches = "".join(f" with {name} turned on" for name in values.get("xacro_args", ()))
    return (
        f"{path.name}{switches} has an arm of {len(values['joints'])} joints and a gripper that opens "
        f"{1000 * values['gripper']['width']:.0f} mm. The shipped tasks are {values['task_scale']:.0%} of their full "
        "size for it. `hypersim describe` prints and draws all that was inferred."
    )
