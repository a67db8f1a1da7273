import itertools

import numpy as np
import pytest
from pydantic import ValidationError
from scipy import stats

from hypersim.errors import InputError
from hypersim.geometry.transforms import from_yaw, yaw_of
from hypersim.physics.world import World
from hypersim.scene import halfplanes, solver
from hypersim.scene.footprint import footprint, is_free, support_region
from hypersim.scene.surface import table_model
from tests.scene.factories import BIN_SORT, SURFACE, Scene

BLOCKS = "objects: {a: {model: block}, b: {model: block}, c: {model: block}, many: {model: block, count: 2}}\nlayout: "


def poses(layout):
    return np.array([placement.cell_from_object for placement in layout.values()])


def test_a_layout_depends_on_its_seed_alone():
    scene = Scene(BIN_SORT)
    first, other = scene.solve(7), scene.solve(8)
    assert np.array_equal(poses(first), poses(scene.solve(7)))
    assert np.array_equal(poses(first), poses(Scene(BIN_SORT).solve(7)))
    assert not np.allclose(poses(first), poses(other))


def test_constraints_resolve_whatever_their_order():
    layout = Scene(BIN_SORT).solve()
    assert list(layout) == ["bin", "goal", "plug", "clutter.0", "clutter.1", "clutter.2"]
    assert layout["goal"].cell_from_object[:2, 3] == pytest.approx((0, 0.31), abs=1e-6)
    assert len({layout[f"clutter.{i}"].model for i in range(3)}) == 3


def test_fifty_objects_neither_overlap_nor_move():
    scene = Scene("objects: {a: {tag: clutter, count: 49}, tray: {model: tray}}")
    layout, world = scene.solve(), World()
    table = world.add(table_model(SURFACE)[0].solid, table_model(SURFACE)[1], fixed=True)
    bodies = [world.add(scene.catalog[p.model].solid, p.cell_from_object) for p in layout.values()]
    assert len(bodies) == 50
    assert min(world.distance(a, b) for a, b in itertools.combinations([table, *bodies], 2)) > -0.001
    world.advance(1.0)
    assert np.abs(np.array([world.pose(body) for body in bodies]) - poses(layout))[:, :3, 3].max() < 0.001


def test_positions_are_drawn_uniformly(rng):
    triangle = np.array([[-1, 0, 0], [0, -1, 0], [1, 1, 1.0]])
    planes = np.concatenate([triangle, halfplanes.band((1, 0), 0, 0.5)])
    x = halfplanes.sample(halfplanes.corners(planes), 4000, rng)[:, 0]
    assert stats.kstest(x, lambda at: (at - at**2 / 2) / 0.375).pvalue > 0.01


def test_ranges_of_yaw_compose_around_the_circle():
    scene = Scene(BLOCKS + "[pose2D: {object: a, yaw: [2.5, 4]}, pose2D: {object: a, yaw: [-3, -2]}]")
    assert all(-3.01 < yaw_of(scene.solve(seed)["a"].cell_from_object) < -2.27 for seed in range(4))


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ("[pose2D: {object: manny}]", r"layout\[0\] pose2D\(manny\): unknown object 'manny'. Did you mean 'many'"),
        ("[place_on_surface: {object: a, reference: tabel}]", "Did you mean 'table'"),
        ("[place_behind: {object: a, reference: many}]", "'many', which must be one object"),
        ("[place_behind: {object: a, reference: table}]", "off the table"),
        ("[place_behind: {object: a, reference: a}]", r"cycle: layout\[0\] place_behind\(a, a\)"),
        ("[no_overlapping: {objects: [a, a]}]", "twice"),
        ("[pose2D: {object: a, yaw: [-180, 180]}]", "angles are radians; 180 degrees is 3.1416"),
        ("[pose2D: {object: a, x: [0.1, 0]}]", r"\[low, high\]"),
        ("[{pose2D: {object: a}, scale: {object: a, range: 1}}]", "one constraint"),
    ],
)
def test_a_faulty_constraint_is_refused_when_the_study_is_read(layout, message):
    with pytest.raises(ValidationError, match=message):
        Scene(BLOCKS + layout)


def test_a_cycle_names_its_constraints_and_no_others():
    rules = "[place_behind: {object: a, reference: b}, place_behind: {object: c, reference: a},"
    with pytest.raises(ValidationError, match="cycle") as error:
        Scene(BLOCKS + rules + "place_on_surface: {object: b, reference: a}]")
    assert [f"layout[{i}]" in error.value.errors()[0]["msg"] for i in range(3)] == [True, False, True]


@pytest.mark.parametrize(
    ("layout", "at_fault"),
    [
        ("[place_left_edge: {object: a}, pose2D: {object: a, x: 0}, place_right_edge: {object: a}]", [0, 2]),
        ("[pose2D: {object: b, x: 0}, pose2D: {object: a, y: [0.6, 0.7]}]", [1]),
        ("[pose2D: {object: a, x: 0, y: 0}, scale: {object: c, range: 1}, pose2D: {object: b, x: 0, y: 0}]", [0, 2]),
        ("[scale: {object: a, range: [1, 2]}, pose2D: {object: a, x: 0}, scale: {object: a, range: 3}]", [0, 2]),
        ("[place_on_surface: {object: a, reference: b}, place_on_surface: {object: a, reference: c}]", [0, 1]),
        ("[pose2D: {object: a, x: 0}, pose3D: {object: a, z: 0.05}]", [1]),
        ("[pose2D: {object: b, x: 0}, pose3D: {object: a, roll: [0.3, 0.5]}]", [1]),
    ],
)
def test_an_impossible_set_names_the_constraints_at_fault(layout, at_fault, monkeypatch):
    monkeypatch.setattr(solver, "_EFFORT", -300)
    with pytest.raises(InputError) as error:
        Scene(BLOCKS + layout).solve()
    assert [i for i in range(3) if f"layout[{i}]" in str(error.value)] == at_fault


def test_a_crowd_is_given_up():
    crowd = "objects: {a: {model: block, count: 40}, tray: {model: tray}}\n"
    with pytest.raises(InputError, match=r"'a' finds no room beside 'a' under layout\[0\] no_overlapping\(a, tray\)"):
        Scene(crowd + "layout: [no_overlapping: {objects: a, reference: tray}]").solve()


def test_a_footprint_is_free_only_inside_the_region_and_clear_of_others():
    catalog = Scene(BIN_SORT).catalog
    region = support_region(catalog["bin"], from_yaw(0))

    def cube(x, yaw=0.0):
        return footprint(catalog["clutter/cube"], from_yaw(yaw, (x, 0, 0)))

    assert is_free(cube(0.125), region, [])
    assert not is_free(cube(0.125, np.pi / 4), region, [])
    assert not is_free(cube(0.125), region, [], margin=0.002)
    assert is_free(cube(0), region, [cube(0.05)], clearance=0.017)
    assert not is_free(cube(0), region, [cube(0.05)], clearance=0.019)
