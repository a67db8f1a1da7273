"""From a capture to a room with the workcell in it."""

from dataclasses import replace
from pathlib import Path

from hypersim.pipeline.context import StageContext
from hypersim.scene.config import PlacementSettings
from hypersim.stage import Metrics, scratch
from hypersim.study.sections import EXAMPLE_SCAN


def capture(context: StageContext, out: Path) -> Metrics:
    from hypersim.scan.ingest import ingest

    if context.status.scan == EXAMPLE_SCAN:
        from hypersim.standin.scanner import scan_example_room

        source = scratch(out) / EXAMPLE_SCAN
        source.mkdir(exist_ok=True)
        scan_example_room(context["example"], source)
    else:
        source = context.project.captures.path(str(context.status.scan))
    return ingest(source, context["scan"], out, context.project.cache)


def gaussians(context: StageContext, out: Path) -> Metrics:
    from hypersim.scan.stored import open_capture
    from hypersim.splat.fit.stage import fit_gaussians

    return fit_gaussians(open_capture(context.input("capture")), context["gaussians"], out, context.device)


def mesh(context: StageContext, out: Path) -> Metrics:
    from hypersim.mesh.build import build_mesh
    from hypersim.scan.stored import open_capture
    from hypersim.splat.files import GAUSSIANS_FILE, read_gaussians
    from hypersim.splat.frames import fitted_frames

    fitted, scanned = context.input("gaussians"), open_capture(context.input("capture"))
    corrected = replace(scanned, frames=tuple(fitted_frames(scanned, fitted)))
    return build_mesh(read_gaussians(fitted / GAUSSIANS_FILE), corrected, context["mesh"], out)


def workcell(context: StageContext, out: Path) -> Metrics:
    """Places the workcell in the scan, takes its table top and light from the scan, and draws its cameras' views."""
    from hypersim.scan.stored import open_capture
    from hypersim.scene.placement import place_workcell
    from hypersim.scene.placer import WorkcellPlacer
    from hypersim.scene.scenery.build import write_scenery
    from hypersim.scene.workcell import load_room, read_scan_from_cell
    from hypersim.sim.still_scene import StillScene, example_layout
    from hypersim.sim.task_setup import envelope
    from hypersim.sim.workcell_preview import save_camera_frames, save_photograph_comparison
    from hypersim.splat.frames import fitted_frames

    setup, capture = context.cell(), open_capture(context.input("capture"))
    needed = envelope(setup.robot, setup.surface)
    placer = WorkcellPlacer(context.input("mesh"), capture, needed, setup.surface, _placement(context))
    metrics = place_workcell(placer, out)
    metrics |= write_scenery(capture, context.input("gaussians"), context.input("mesh"), setup.surface, out)

    room = load_room(context.input("gaussians"), out, "cpu")
    scene = StillScene(replace(setup, room=room), example_layout(setup))
    save_camera_frames(scene, out)
    frames = fitted_frames(capture, context.input("gaussians"))
    save_photograph_comparison(scene, frames, read_scan_from_cell(out), setup.surface, out)
    return metrics


def _placement(context: StageContext) -> PlacementSettings:
    """A workcell's settings. The stand-in's real table stands on the example room's floor, so `auto` means that."""
    settings: PlacementSettings = context["placement"]
    is_searched = not (settings.base or settings.board)
    if context.status.scan == EXAMPLE_SCAN and is_searched and settings.surface == "auto":
        return settings.model_copy(update={"surface": "own"})
    return settings
