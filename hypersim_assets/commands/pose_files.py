"""What `calibrate` and `register` share: the files that they write, and their changes to the study."""

import io
import math
from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml import YAML

from hypersim.errors import InputError
from hypersim.render.sheet import save_png
from hypersim.robot.calibration import read_hand_eye
from hypersim.store.files import write_atomically
from hypersim.study.edit import Keys, Value, edit_study
from hypersim.study.load import STUDY


def require_replaceable(out: Path) -> None:
    """An earlier pose may be replaced, but no other file."""
    if out.exists() and out.stat().st_size:
        try:
            read_hand_eye(out, math.inf)
        except InputError as error:
            raise InputError(f"{out} exists, and is not a pose. Give another name.") from error


def save_picture_or_refuse(out: Path, picture: np.ndarray, weakness: str | None) -> Path:
    """Saves the picture beside `out` and returns its path, or raises `InputError` if the pose has a weakness."""
    path = out.with_suffix(".refused.png" if weakness else ".overlay.png")
    save_png(path, picture)
    if weakness:
        raise InputError(f"no pose was written, because {weakness} {path} shows the best pose.")
    return path


def write_document(path: Path, heading: str, document: dict[str, Any]) -> None:
    """Writes YAML under a comment, with the keys in their order."""
    yaml = YAML(typ="safe")
    yaml.representer.sort_base_mapping_type_on_output = False
    text = io.StringIO()
    yaml.dump(document, text)
    write_atomically(path, f"# {heading}\n{text.getvalue()}")


def offer_changes(root: Path, changes: dict[Keys, Value], apply: bool) -> None:
    """Prints settings, and with `apply` puts them into the study."""
    if apply:
        edit_study(root / STUDY, changes)
    print(f"Set in {STUDY}:" if apply else f"To use it, run again with --apply, which sets these in {STUDY}:")
    for keys, value in changes.items():
        print(f"  {'.'.join(keys)}: {value}")


def from_project(root: Path, file: Path) -> str:
    """A file's path as a study states it."""
    file = file.resolve()
    return str(file.relative_to(root) if file.is_relative_to(root) else file)
