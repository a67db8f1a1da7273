"""What each stage makes of the `smoke` study, so that a change of its output under the same revision is noticed.

`python -m tests.pipeline.fingerprints` builds the study and records its fingerprints anew. It refuses to record a
change for which no revision was raised, unless `--unreleased` says that this revision has not been released yet.

Where the processor and the libraries are those of the record, the bytes must be the same. Elsewhere numbers round
differently, so a few figures of each artifact are compared, within a tolerance for each stage.
"""

import json
import math
import platform
import re
import sys
import tempfile
from collections import defaultdict
from importlib import metadata
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image

import hypersim
from hypersim.pipeline.node import Stage
from hypersim.pipeline.plan import Plan
from hypersim.pipeline.project import Project
from hypersim.pipeline.selection import headline
from hypersim.store.checksums import value_checksum
from hypersim.store.manifest import content_files

RECORD = Path(__file__).with_name("fingerprints.json")
REFRESH = "python -m tests.pipeline.fingerprints"
TOLERANCES = {Stage.LAYOUTS: 0.02, Stage.ALL_LAYOUTS: 0.02, Stage.CAPTURE: 0.02}
DEFAULT_TOLERANCE = 0.25
"""Relative. Fits, contacts and trainings magnify a difference in the last digit."""
FLOOR = 0.1
"""Figures nearer to zero than this are compared as if they were this large."""
COUNTS = {"frames", "episodes", "trials", "perturbed_trials", "steps", "parameters", "gaussians", "psnr", "ssim"}
"""The metrics that are compared. The others are times, or follow from a handful of trials."""
LIBRARIES = "numpy scipy numba llvmlite torch pybullet av polars pyarrow pillow matplotlib trimesh shapely ompl"


def machine():
    """A checksum of all that may change the last digit of a result."""
    information = Path("/proc/cpuinfo")
    processor = re.findall(r"^(?:model name|flags|Features)\s*:.*", information.read_text(), re.MULTILINE)[:2]
    names = {*LIBRARIES.split(), "open3d", "open3d-cpu", "opencv-python-headless", "safetensors"}
    libraries = sorted(f"{each.name} {each.version}" for each in metadata.distributions() if each.name.lower() in names)
    return value_checksum([processor, libraries, platform.libc_ver(), platform.python_version()])[:16]


def fingerprints(root):
    """Of each fresh artifact but the reports, which say when and how fast their inputs were built."""
    statuses = [each for each in Plan(Project(root)) if each.state == "fresh" and each.node.stage is not Stage.REPORT]
    return {
        status.label: {
            "stage": status.node.stage.name,
            "version": status.version,
            "checksum": status.fresh().manifest.checksum,
            "inputs": sorted(parent.label for parent in status.parents.values()),
            "figures": figures(status.fresh()),
        }
        for status in statuses
    }


def figures(artifact):
    """Some metrics, the size of each kind of file, the mean colour of pictures and the mean size of tables' numbers."""
    found = defaultdict(float, {name: value for name, value in artifact.manifest.metrics.items() if name in COUNTS})
    is_trials = artifact.manifest.asset.split("/")[1] in ("sim_eval", "trials", "robot_eval")
    if is_trials:
        found.pop("frames", None)
    for name, path in content_files(artifact.folder).items():
        kind = re.sub(r"\d+", "#", name)
        if is_trials:
            # Which trials are filmed, and for how long, follows from their outcomes.
            found |= {f"{kind} columns": len(pl.read_parquet_schema(path))} if path.suffix == ".parquet" else {}
            continue
        found[f"{kind} bytes"] += path.stat().st_size
        if path.suffix in (".png", ".jpg"):
            found[f"{kind} mean"] += float(np.mean(Image.open(path)))
        elif path.suffix == ".parquet" and name.startswith(("data/", "layouts/")):
            for column in pl.read_parquet(path, glob=False):
                while column.dtype in (pl.List, pl.Array):
                    column = column.explode()
                if column.dtype.is_float():
                    found[f"{kind} {column.name}"] += column.abs().mean() or 0
    return {name: float(f"{value:.6g}") for name, value in found.items() if value is not None and math.isfinite(value)}


def unannounced_changes(record, present, same_machine):
    """A sentence on each artifact that has its recorded version and another content, while its inputs do not."""
    changes = {}
    for label, now in present.items():
        before = record.get(label)
        if before and before["version"] == now["version"]:
            tolerance = TOLERANCES.get(Stage[now["stage"]], DEFAULT_TOLERANCE)
            differences = list(_differences(before["figures"], now["figures"], tolerance))
            if same_machine and before["checksum"] != now["checksum"]:
                differences.append("its bytes differ")
            if differences:
                changes[label] = f"{label}: {'; '.join(differences)}. Raise the revision of Stage.{now['stage']}."
    return [sentence for label, sentence in changes.items() if changes.keys().isdisjoint(present[label]["inputs"])]


def _differences(before, now, tolerance):
    for name in sorted(before.keys() | now.keys()):
        old, new = before.get(name), now.get(name)
        if old is None or new is None or not math.isclose(old, new, rel_tol=tolerance, abs_tol=tolerance * FLOOR):
            yield f"{name} went from {old} to {new}"


def refresh(unreleased):
    with tempfile.TemporaryDirectory() as folder:
        lab = hypersim.init(folder, "smoke")
        plan = Plan(Project(lab.path))
        for key in headline(plan.graph, lab.study):
            lab.build(key)
        present = fingerprints(lab.path)
    if RECORD.exists() and not unreleased:
        record = json.loads(RECORD.read_text())
        if changes := unannounced_changes(record["artifacts"], present, record["machine"] == machine()):
            sys.exit("\n".join(changes))
    RECORD.write_text(json.dumps({"machine": machine(), "artifacts": present}, indent=1) + "\n")


if __name__ == "__main__":
    refresh("--unreleased" in sys.argv)
