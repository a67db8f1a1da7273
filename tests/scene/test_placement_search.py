"""Placement with no settings, in rooms that it has never been shown."""

from dataclasses import replace

import numpy as np
import pytest
import shapely

from hypersim.geometry.camera import Camera, View
from hypersim.geometry.transforms import apply, invert, look_at, rigid, yaw_of
from hypersim.scene.config import PlacementSettings
from hypersim.scene.placement import place_workcell
from hypersim.scene.placer import WorkcellPlacer
from hypersim.scene.site.plan import PlanView
from hypersim.scene.workcell import Workcell
from tests.scene.factories import ENVELOPE, SURFACE, between
from tests.scene.random_rooms import STYLES, scan_random_room

TABLE_MOUNTED = replace(
    ENVELOPE,
    volumes=(between((-0.65, -0.1, 0), (-0.43, 0.1, 0.9)), between((-0.8, -0.6, 0.76), (0.3, 0.6, 1.5))),
    views=(View(Camera.from_fov(32, 24, 1.3), look_at((0.45, 0, 1.36), (-0.1, 0, 0.76))),),
    cell_from_base=rigid(position=(-0.5, 0, 0.76)),
)


@pytest.mark.parametrize(("seed", "style"), list(enumerate(STYLES)))
def test_the_work_surface_lies_square_on_the_scanned_table(tmp_path, monkeypatch, seed, style):
    monkeypatch.setattr(PlanView, "save", lambda *_: None)
    room = scan_random_room(tmp_path, seed, style)
    envelope = TABLE_MOUNTED if seed % 2 else ENVELOPE
    metrics = place_workcell(WorkcellPlacer(tmp_path, room.capture, envelope, SURFACE, PlacementSettings()), tmp_path)
    workcell = Workcell.read(tmp_path)
    table_from_cell = invert(room.scan_from_table) @ workcell.scan_from_cell

    assert metrics["surface"] == "scanned", metrics["note"]
    assert table_from_cell[2] == pytest.approx((0, 0, 1, -SURFACE.height), abs=2e-3)
    assert abs(np.sin(2 * yaw_of(table_from_cell))) < np.sin(2 * np.radians(3))
    corners = apply(table_from_cell, workcell.top.corners())
    assert (np.abs(corners[:, :2]) < room.half_size + 0.03).all()
    assert (
        shapely.Polygon(workcell.table_outline).buffer(1e-6).covers(shapely.MultiPoint(workcell.top.corners()[:, :2]))
    )
    assert not any(box.grown(-1e-4).contains(workcell.vertices).any() for box in envelope.volumes)
