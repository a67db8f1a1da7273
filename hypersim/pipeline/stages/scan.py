"""From a capture to a room with the workcell in it."""

from pathlib import Path

from hypersim.pipeline.context import StageContext
from hypersim.stage import Metrics, scratch
from hypersim.study.sections import EXAMPLE_SCAN


def capture(work: StageContext, out: Path) -> Metrics:
    from hypersim.scan.ingest import ingest

    if work.status.scan == EXAMPLE_SCAN:
        from hypersim.standin.scanner import scan_example_room

        source = scratch(out) / EXAMPLE_SCAN
        source.mkdir(exist_ok=True)
        scan_example_room(work["example"], source)
    else:
        source = work.project.captures.path(str(work.status.scan))
    return ingest(source, work["scan"], out)


def gaussians(work: StageContext, out: Path) -> Metrics:
    from hypersim.scan.stored import open_capture
    from hypersim.splat.fit.stage import fit_gaussians

    return fit_gaussians(open_capture(work.input("capture")), work["gaussians"], out, work.device)


def mesh(work: StageContext, out: Path) -> Metrics:
    from hypersim.mesh.build import build_mesh
    from hypersim.scan.stored import open_capture
    from hypersim.splat.files import GAUSSIANS_FILE, read_gaussians

    fitted = read_gaussians(work.input("gaussians") / GAUSSIANS_FILE)
    return build_mesh(fitted, open_capture(work.input("capture")), work["mesh"], out)


def workcell(work: StageContext, out: Path) -> Metrics:
    from hypersim.scan.stored import open_capture
    from hypersim.scene.placement import place_workcell
    from hypersim.sim.task_setup import envelope

    needed = envelope(work.robot(), work["surface"])
    scanned = open_capture(work.input("capture"))
    return place_workcell(work.input("mesh"), scanned, needed, work["surface"], work["placement"], out)
