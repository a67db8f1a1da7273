"""`init`, `schema` and `gc`."""

import shlex
import sys
from pathlib import Path

from hypersim.errors import HyperSimError
from hypersim.store.sizes import format_bytes, size_of
from hypersim.study.template import schema_text, start_project


def init(root: Path, folder: Path, preset: str) -> None:
    study = start_project(root / folder, preset)
    print(f"Wrote {study}. Build it with: hypersim -C {shlex.quote(str(study.parent))} run")


def schema(root: Path) -> None:
    print(schema_text(), end="")


def gc(root: Path, yes: bool, stand_in_trials: bool) -> None:
    from hypersim.pipeline.activity import alive
    from hypersim.pipeline.garbage import Garbage, collect, find_garbage
    from hypersim.pipeline.plan import Plan
    from hypersim.pipeline.project import Project
    from hypersim.store.claims import claimant

    def garbage() -> Garbage:
        project = Project(root)
        if alive(project):
            raise HyperSimError("A run is under way in this project. Wait for it to end.")
        return find_garbage(Plan(project), stand_in_trials)

    project, found = Project(root), garbage()
    sizes = {folder: size_of(folder) for folder in found.removable}
    for folder, size in sizes.items():
        print(f"{format_bytes(size):>8}  {folder.relative_to(project.root)}")
    if found.spared:
        print(f"The store is shared. {len(found.spared)} folders stay, because another project uses them or may.")
        for claims in project.store.claims.others():
            print(f"  {claimant(claims)} uses it. If that project is gone, delete {claims}")
    total = f"{len(sizes)} folders, {format_bytes(sum(sizes.values()))}"
    agreed = yes
    if sizes and not yes and sys.stdin.isatty():
        agreed = input(f"Remove these {total}? [y/N] ").strip().lower() in ("y", "yes")
    if agreed:
        # The project may have changed while the question stood.
        collect(project.store, garbage(), found.removable)
    if not sizes:
        print("Nothing to remove.")
    else:
        print(f"Removed {total}." if agreed else f"Nothing was removed. Pass --yes to remove these {total}.")
