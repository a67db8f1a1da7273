"""The outline of a scanned table, and the splats along it."""

import numpy as np
import pytest
import shapely

from hypersim.scene.carve import clear_tabletop
from hypersim.scene.scenery.tabletop import Tabletop
from hypersim.scene.scenery.texels import TexelGrid
from hypersim.scene.site.grid import PlanGrid
from hypersim.scene.site.tables import CELL, ScannedTable
from hypersim.splat.gaussians import Gaussians
from tests.scene.factories import between

GRID = PlanGrid(np.full(2, -1.5 + CELL / 2), CELL, (120, 120))
X, Y, _ = GRID.centres().transpose(2, 0, 1)
WORK_SURFACE = between((-0.2, -0.2, 0), (0.2, 0.2, 0))


def outline_of(table, hidden=False):
    top = table & ~np.asarray(hidden)
    return shapely.Polygon(ScannedTable(np.eye(4), GRID, top, top, ~table).outline(np.eye(4), WORK_SURFACE))


def test_two_desks_keep_their_square_notch_and_the_corner_that_a_monitor_hid():
    desks = (abs(X) < 0.8) & (abs(Y) < 0.8) & ~((X > 0.3) & (Y < -0.3))
    outline = outline_of(desks, hidden=Y - X > 1)
    true = shapely.box(-0.8, -0.8, 0.8, 0.8) - shapely.box(0.3, -1, 1, -0.3)
    assert len(outline.exterior.coords) == len(true.exterior.coords)
    assert outline.hausdorff_distance(true) < 1.5 * CELL


def test_a_round_table_stays_round():
    assert outline_of(np.hypot(X, Y) < 0.8).hausdorff_distance(shapely.Point(0, 0).buffer(0.8)) < 2 * CELL


@pytest.mark.parametrize("has_wall", [False, True])
def test_the_scanned_rim_is_cleared_unless_a_wall_adjoins_it(has_wall):
    outline = WORK_SURFACE.corners()[[0, 4, 6, 2], :2]
    grid = TexelGrid.covering(outline, 0, 0.001, 1024)
    top = Tabletop(outline, grid, np.zeros((*grid.shape, 3), np.uint8), np.ones(grid.coarse().shape, bool))
    means = np.mgrid[0.23:0.24:1, -0.15:0.15:0.01, -0.01 : 0.2 if has_wall else 0.015 : 0.01].reshape(3, -1).T
    count = len(means)
    splats = Gaussians(means, np.full((count, 3), -6.0), np.ones((count, 4)), np.ones(count), np.zeros((count, 1, 3)))
    assert len(clear_tabletop(splats, np.eye(4), top)) == (count if has_wall else 0)
