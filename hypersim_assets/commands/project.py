"""`init`, `schema` and `gc`."""

import shlex
import sys
from pathlib import Path

from tqdm import tqdm

from hypersim.errors import HyperSimError
from hypersim.store.checksums import files_under
from hypersim.study.template import schema_text, start_project


def init(root: Path, folder: Path, preset: str) -> None:
    study = start_project(root / folder, preset)
    print(f"Wrote {study}. Build it with: hypersim -C {shlex.quote(str(study.parent))} run")


def schema(root: Path) -> None:
    print(schema_text(), end="")


def gc(root: Path, yes: bool, stand_in_trials: bool) -> None:
    from hypersim.pipeline.activity import alive
    from hypersim.pipeline.garbage import find_garbage
    from hypersim.pipeline.plan import Plan
    from hypersim.pipeline.project import Project

    def garbage() -> list[Path]:
        project = Project(root)
        if alive(project):
            raise HyperSimError("A run is under way in this project. Wait for it to end.")
        return find_garbage(Plan(project), stand_in_trials)

    project, folders = Project(root), garbage()
    sizes = {folder: sum(path.lstat().st_size for path in files_under(folder).values()) for folder in folders}
    for folder, size in sizes.items():
        print(f"{tqdm.format_sizeof(size, 'B'):>8}  {folder.relative_to(project.root)}")
    total = f"{len(folders)} folders, {tqdm.format_sizeof(sum(sizes.values()), 'B')}"
    if not folders:
        print("Nothing to remove.")
    elif yes or (sys.stdin.isatty() and input(f"Remove these {total}? [y/N] ").strip().lower() in ("y", "yes")):
        # The project may have changed while the question stood.
        for folder in sizes.keys() & garbage():
            project.store.remove(folder)
        print(f"Removed {total}.")
    else:
        print(f"Nothing was removed. Pass --yes to remove these {total}.")
