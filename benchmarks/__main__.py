"""Times HyperSim and its peers, and writes the table as Markdown."""

import argparse
import os
import platform
import re
import sys
import time
from pathlib import Path

import psutil

from benchmarks import comparisons, releases, scaling
from benchmarks.bench import Bench
from benchmarks.measure import ROOT, cpu_info
from benchmarks.table import Row, markdown

ROWS = comparisons.ROWS | scaling.ROWS | releases.ROWS
GROUPS = {"peers": list(comparisons.ROWS), "scaling": list(scaling.ROWS), "releases": list(releases.ROWS)}


def _arguments() -> argparse.Namespace:
    data = os.environ.get("HYPERSIM_TEST_DATA")
    listing = "; ".join(f"`{group}`: {', '.join(names)}" for group, names in GROUPS.items())
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", default=["peers"], help=f"groups or rows; by default `peers`. {listing}")
    parser.add_argument(
        "--scan",
        type=Path,
        default=data and Path(data, "scans/hololens_room"),
        help="the room; by default hololens_room under $HYPERSIM_TEST_DATA, or without that the example room",
    )
    parser.add_argument(
        "--table-scan",
        type=Path,
        default=data and Path(data, "scans/ur5_bench"),
        help="the scan of the row `scanned_table`; by default ur5_bench under $HYPERSIM_TEST_DATA",
    )
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="another checkout, for the group `releases`")
    parser.set_defaults(data=data and Path(data).resolve())
    parser.add_argument("--scale", type=float, default=1, help="multiplies the numbers of episodes, frames and trials")
    parser.add_argument(
        "--folder", type=Path, default=ROOT / "build/bench", help="for projects, pictures and results.md"
    )
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in ROWS | GROUPS]:
        parser.error(f"no row or group is named {unknown[0]!r}. There are {listing}")
    if arguments.scan and not arguments.scan.exists():
        parser.error(f"there is no scan at {arguments.scan}")
    if arguments.against and not (arguments.against / "Makefile").is_file():
        parser.error(f"{arguments.against} is not a checkout of HyperSim")
    if not 0 < arguments.scale <= 100:
        parser.error("--scale must be above 0 and at most 100")
    return arguments


def _hardware() -> str:
    info = cpu_info()
    model = re.search(r"model name\s*: (.*)", info)
    vectors = next((name for flag, name in (("avx512f", " with AVX-512"), ("avx2", " with AVX2")) if flag in info), "")
    return (
        f"{model[1] if model else platform.machine()}{vectors}, {len(os.sched_getaffinity(0))} cores, "
        f"{psutil.virtual_memory().total / 1e9:.0f} GB, Python {platform.python_version()}"
    )


def main() -> int:
    """The exit status is 1 if a side could not run. A missed target is a result, not a failure."""
    arguments, start = _arguments(), time.monotonic()
    bench = Bench(
        arguments.folder.resolve(),
        arguments.scan and arguments.scan.resolve(),
        arguments.scale,
        arguments.table_scan,
        arguments.data or None,
        arguments.against and arguments.against.resolve(),
    )
    bench.folder.mkdir(parents=True, exist_ok=True)
    load, results = os.getloadavg()[0], bench.folder / "results.md"
    names = dict.fromkeys(name for given in arguments.names for name in GROUPS.get(given, [given]))
    rows: list[Row] = []
    for number, name in enumerate(names, 1):
        print(f"[{number}/{len(names)}, {time.monotonic() - start:.0f} s] {name}", file=sys.stderr)
        rows += ROWS[name](bench)
        command = " ".join(
            ["python -m benchmarks", *arguments.names, f"--scale {arguments.scale:g}" * (arguments.scale != 1)]
        )
        heading = (
            f"`{command.strip()}` took {time.monotonic() - start:.0f} s on {_hardware()}, from a load of {load:.1f}."
        )
        results.write_text(f"{heading}\n\n{markdown(rows)}", "utf-8")
    print(results.read_text("utf-8"))
    print(f"Written to {results}", file=sys.stderr)
    return int(any(row.met is None for row in rows))


if __name__ == "__main__":
    sys.exit(main())
