"""The workcell stage: where the robot and its work surface stand in a scan."""

import logging
from dataclasses import replace
from pathlib import Path

from hypersim.errors import InputError
from hypersim.geometry.transforms import apply, invert
from hypersim.scene.placer import WorkcellPlacer
from hypersim.scene.site import cut
from hypersim.scene.site.plan import PLAN_FILE, PlanView
from hypersim.scene.site.rays import MeshCaster, background_rays
from hypersim.scene.site.site import Site
from hypersim.scene.site.stated import pose_text
from hypersim.scene.site.survey import areas_and_normals
from hypersim.scene.workcell import Workcell
from hypersim.stage import Metrics

logger = logging.getLogger(__name__)

_WORTH_TELLING = 0.01
"""Square metres. Less than this that is carved away is noise."""


def place_workcell(placer: WorkcellPlacer, out: Path) -> Metrics:
    """Stands the workcell where the placer's settings say, and writes the `Workcell` and its plan view into `out`.

    Raises:
        InputError: If the settings ask for what the scan cannot give. The plan view is written even then.
    """
    plan = PlanView(placer.mesh, placer.scan, placer.space)
    stated = None
    try:
        stated = placer.stated_site()
        site = _checked(placer, stated) if stated else placer.searched_site(placer.settings.surface)
        workcell, metrics = _carve(placer, site)
    except InputError as error:
        shown = stated if stated and placer.scan.is_near(stated.scan_from_cell) else None
        plan.save(out / PLAN_FILE, placer.ground.scan_from_ground, shown, [], f"Refused: {error}. {_levels(placer)}")
        raise InputError(f"{error}. The plan view is {out / PLAN_FILE}") from None

    workcell.write(out)
    base = pose_text(placer.scan.files_from_scan @ site.scan_from_cell @ placer.space.envelope.cell_from_base)
    caption = f"{metrics['note']} The robot's base is at {base} in the scan."
    plan.save(out / PLAN_FILE, site.scan_from_cell, site, workcell.cleared, caption)
    logger.info("  %s", metrics["note"])
    return metrics


def _checked(placer: WorkcellPlacer, stated: Site) -> Site:
    """A board's residual is the greater of its own and that of the pose which it gives."""
    if not placer.settings.measured:
        return placer.chosen_site(stated.scan_from_cell)
    site = placer.measured_site(stated.scan_from_cell)
    return replace(site, residual=max(stated.residual or 0.0, site.residual or 0.0))


def _carve(placer: WorkcellPlacer, site: Site) -> tuple[Workcell, Metrics]:
    """Cuts the scan's mesh away from a site, and measures what is left."""
    settings, workcell = placer.settings, placer.clear(site)
    is_searched = not (settings.base or settings.board)
    triangles = apply(invert(site.scan_from_cell), placer.triangles)
    remaining = cut.outside(triangles, workcell.carved)
    carved_area = max(float(areas_and_normals(triangles)[0].sum() - areas_and_normals(remaining)[0].sum()), 0)
    rays = background_rays(placer.space, [])
    coverage = MeshCaster(*cut.indexed(remaining)).coverage(rays) if len(remaining) else 0.0
    if is_searched and coverage < settings.min_coverage:
        raise InputError(f"only {coverage:.0%} of the cameras' background was scanned (`placement.min_coverage`)")
    vertices, faces = cut.obstacles(remaining, placer.space, site.heights, workcell.carved)

    note = site.note
    if carved_area >= _WORTH_TELLING:
        note += f" {carved_area:.2f} m² of the scan was in the way and is cleared."
    return replace(workcell, vertices=vertices, faces=faces), {
        "method": "search" if is_searched else "base" if settings.base else "board",
        "surface": "own" if workcell.top is None else "scanned",
        "coverage": coverage,
        "residual_mm": None if site.residual is None else site.residual * 1000,
        "cleared": len(workcell.cleared),
        "carved_m2": carved_area,
        "obstacle_faces": len(faces),
        "note": note,
    }


def _levels(placer: WorkcellPlacer) -> str:
    """Where the scan's floor and table tops are, measured along its up from its origin."""
    ground = placer.ground
    files_from_ground = placer.scan.files_from_scan @ ground.scan_from_ground
    offset = files_from_ground[:3, 3] @ files_from_ground[:3, 2]
    tops = ", ".join(f"{offset + z:.3f}" for z in ground.table_heights) or "none"
    floor = f"{offset:.3f}" if ground.has_floor else "none"
    return f"Heights above the scan's origin, in metres: floor {floor}; level surfaces {tops}."
