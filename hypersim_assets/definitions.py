"""The code location that `workspace.yaml` names.

Its project is the one in HYPERSIM_PROJECT, or else the current folder, or else the `demo` that `make demo` leaves.
"""

import os
from pathlib import Path

import dagster as dg

from hypersim.pipeline.project import Project
from hypersim.study.load import STUDY
from hypersim_assets.factory import build_definitions


@dg.definitions
def defs() -> dg.Definitions:
    nearby = "demo" if not Path(STUDY).exists() and Path("demo", STUDY).exists() else "."
    return build_definitions(Project(Path(os.environ.get("HYPERSIM_PROJECT", nearby))))
