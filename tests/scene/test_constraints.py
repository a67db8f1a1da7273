"""Each constraint against a check of its own, made on the drawn meshes of settled layouts."""

import itertools
import math

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from hypersim.geometry.transforms import apply, invert, yaw_of
from hypersim.scene.constraints import POSITIONS
from hypersim.scene.rules import Constraint
from tests.scene.factories import SURFACE, Scene

MM = 0.0015
quick = settings(max_examples=6, deadline=None, derandomize=True, database=None)
seeds = st.integers(0, 2**62)
models = st.sampled_from(["plug", "block", "cup", "bracket", "pyramid"])
HOLDERS = {"tray": (0.092, 0.132, 0.01), "bin": (0.142, 0.142, 0.012), "table": (0.25, 0.475, 0)}
"""Half the free floor's sides, and its height above the table."""


def spans(low, high):
    return st.tuples(st.floats(low, high), st.floats(low, high)).map(sorted)


def held(holder, objects, *constraints, yaw=0.0):
    """Objects in a holder that stands off the table's centre."""
    if holder == "table":
        return Scene({"objects": objects, "layout": constraints})
    pose = {"pose2D": {"object": holder, "x": 0.02, "y": -0.1, "yaw": yaw}}
    return Scene({"objects": objects | {holder: {"model": holder, "fixed": True}}, "layout": [*constraints, pose]})


def in_holder(scene, layout, name, holder):
    points = scene.vertices(layout[name])
    return points if holder == "table" else apply(invert(layout[holder].cell_from_object), points)


def assert_inside(scene, layout, name, holder, margin=0.0, on_floor=True):
    *half, floor = HOLDERS[holder]
    assert (np.abs(in_holder(scene, layout, name, holder)[:, :2]) <= np.array(half) - margin + MM).all()
    if on_floor:
        assert scene.vertices(layout[name])[:, 2].min() == pytest.approx(SURFACE.height + floor, abs=MM)


def outline(scene, placement):
    return shapely.MultiPoint(scene.vertices(placement)[:, :2]).convex_hull


def test_all_nineteen_are_implemented():
    assert len(POSITIONS) == 19
    assert set(POSITIONS) == set(Constraint.model_fields)


@quick
@given(spans(0.5, 2), seeds)
def test_scale_resizes_within_its_range(factors, seed):
    scene = held("table", {"a": {"model": "block"}}, {"scale": {"object": "a", "range": factors}})
    heights = scene.vertices(scene.solve(seed)["a"])[:, 2]
    assert 0.04 * factors[0] - 1e-4 <= np.ptp(heights) <= 0.04 * factors[1] + 1e-4
    assert heights.min() == pytest.approx(SURFACE.height, abs=MM)


@quick
@given(models, spans(-0.2, 0.2), spans(-0.4, 0.4), spans(-3, 3), seeds)
def test_pose2d_keeps_to_its_ranges(model, x, y, yaw, seed):
    scene = held("table", {"a": {"model": model}}, {"pose2D": {"object": "a", "x": x, "y": y, "yaw": yaw}})
    pose = scene.solve(seed)["a"].cell_from_object
    assert x[0] - MM <= pose[0, 3] <= x[1] + MM
    assert y[0] - MM <= pose[1, 3] <= y[1] + MM
    assert yaw[0] - 0.021 <= yaw_of(pose) <= yaw[1] + 0.021


@quick
@given(spans(0, 0.3), spans(-3, 3), spans(-1.4, 1.4), spans(-3, 3), seeds)
def test_pose3d_holds_a_fixed_object_in_the_air(z, roll, pitch, yaw, seed):
    ranges = {"object": "a", "z": z, "roll": roll, "pitch": pitch, "yaw": yaw}
    scene = held("table", {"a": {"model": "plug", "fixed": True}}, {"pose3D": ranges})
    placed = scene.solve(seed)["a"]
    angles = Rotation.from_matrix(placed.cell_from_object[:3, :3]).as_euler("xyz")
    lift = scene.vertices(placed)[:, 2].min() - SURFACE.height
    for value, (low, high) in zip((lift, *angles), (z, roll, pitch, yaw), strict=True):
        assert low - 1e-5 <= value <= high + 1e-5


@quick
@given(seeds)
def test_pose3d_lets_a_loose_object_settle_on_its_side(seed):
    scene = held("table", {"a": {"model": "plug"}}, {"pose3D": {"object": "a", "z": [0, 0.02], "roll": [1.2, 1.9]}})
    heights = scene.vertices(scene.solve(seed)["a"])[:, 2]
    assert (heights.min(), np.ptp(heights)) == pytest.approx((SURFACE.height, 0.035), abs=MM)


@quick
@given(models, st.sampled_from(list(HOLDERS)), st.floats(0, 0.04), st.floats(-3, 3), seeds)
def test_place_on_surface_keeps_its_margin(model, holder, margin, yaw, seed):
    rule = {"place_on_surface": {"object": "a", "reference": holder, "margin": margin}}
    scene = held(holder, {"a": {"model": model}}, rule, yaw=yaw)
    assert_inside(scene, scene.solve(seed), "a", holder, margin)


@quick
@given(seeds)
def test_loose_objects_stack_and_a_wide_one_is_centred(seed):
    objects = {"top": {"model": "plug"}, "middle": {"model": "block"}, "base": {"model": "coaster"}}
    rules = [{"place_on_surface": {"object": a, "reference": b}} for a, b in itertools.pairwise(objects)]
    scene = held("table", objects, *rules)
    layout = scene.solve(seed)
    assert outline(scene, layout["base"]).buffer(MM).contains(outline(scene, layout["middle"]))
    assert layout["top"].cell_from_object[:2, 3] == pytest.approx(layout["middle"].cell_from_object[:2, 3], abs=MM)
    assert scene.vertices(layout["top"])[:, 2].min() == pytest.approx(SURFACE.height + 0.05, abs=2 * MM)


EDGES = {"place_left_edge": (1, 1), "place_right_edge": (1, -1), "place_top_edge": (0, 1), "place_bottom_edge": (0, -1)}


def edge_gap(scene, layout, holder, name):
    axis, sign = EDGES[name]
    return HOLDERS[holder][axis] - (sign * in_holder(scene, layout, "a", holder)[:, axis]).max()


@pytest.mark.parametrize("name", EDGES)
@quick
@given(models, st.sampled_from(list(HOLDERS)), spans(0, 0.05), st.floats(-0.7, 0.7), seeds)
def test_an_edge_constraint_leaves_its_gap(name, model, holder, gap, yaw, seed):
    scene = held(holder, {"a": {"model": model}}, {name: {"object": "a", "reference": holder, "gap": gap}}, yaw=yaw)
    layout = scene.solve(seed)
    assert_inside(scene, layout, "a", holder)
    assert gap[0] - MM <= edge_gap(scene, layout, holder, name) <= gap[1] + MM


def test_edges_are_the_robots_however_the_reference_is_turned():
    rule = {"place_left_edge": {"object": "a", "reference": "tray", "gap": 0}}
    scene = held("tray", {"a": {"model": "block"}}, rule, yaw=math.pi / 2)
    assert scene.vertices(scene.solve()["a"])[:, 1].max() == pytest.approx(-0.1 + 0.092, abs=MM)


@quick
@given(models, st.sampled_from(list(EDGES)[:2]), st.sampled_from(list(EDGES)[2:]), seeds)
def test_two_edges_make_a_corner(model, side, end, seed):
    rules = [{name: {"object": "a", "reference": "bin", "gap": [0, 0.002]}} for name in (side, end)]
    scene = held("bin", {"a": {"model": model}}, *rules)
    layout = scene.solve(seed)
    assert all(-MM <= edge_gap(scene, layout, "bin", name) <= 0.002 + MM for name in (side, end))


SIDES = {
    "place_to_left": (0, 1),
    "place_to_right": (0, -1),
    "place_in_front": (-1, 0),
    "place_behind": (1, 0),
    "place_front_left": (-1, 1),
    "place_front_right": (-1, -1),
    "place_back_left": (1, 1),
    "place_back_right": (1, -1),
}


@pytest.mark.parametrize("name", SIDES)
@quick
@given(models, models, spans(0.001, 0.06), st.sampled_from(["table", "bin"]), seeds)
def test_a_side_constraint_leaves_its_gap_on_the_neighbours_floor(name, model, neighbour, gap, holder, seed):
    rules = (
        {name: {"object": "a", "reference": "b", "gap": gap}},
        {"place_on_surface": {"object": "b", "reference": holder}},
    )
    scene = held(holder, {"a": {"model": model}, "b": {"model": neighbour}}, *rules)
    layout = scene.solve(seed)
    a, b = scene.vertices(layout["a"]), scene.vertices(layout["b"])
    assert_inside(scene, layout, "a", holder)
    for axis, sign in enumerate(SIDES[name]):
        if sign:
            assert gap[0] - MM <= (sign * a[:, axis]).min() - (sign * b[:, axis]).max() <= gap[1] + MM
        else:
            assert b[:, axis].min() - MM <= layout["a"].cell_from_object[axis, 3] <= b[:, axis].max() + MM


def test_random_placement_heaps_what_does_not_fit_side_by_side():
    objects = {"a": {"model": "cube", "count": 8}, "box": {"model": "bin", "size": [0.09, 0.09, 0.2], "fixed": True}}
    scene = Scene({"objects": objects, "layout": [{"random_placement": {"objects": "a", "reference": "box"}}]})
    layout = scene.solve()
    centre = layout.pop("box").cell_from_object[:2, 3]
    assert all(np.abs(scene.vertices(p)[:, :2] - centre).max() < 0.037 + MM for p in layout.values())
    assert max(scene.vertices(p)[:, 2].min() for p in layout.values()) > SURFACE.height + 0.04
    centres = [p.cell_from_object[:3, 3] for p in layout.values()]
    assert all(np.linalg.norm(a - b) > 0.032 - MM for a, b in itertools.combinations(centres, 2))


@quick
@given(st.integers(2, 5), st.floats(0, 0.04), seeds)
def test_random_placement_stays_inside(count, margin, seed):
    rule = {"random_placement": {"objects": ["a"], "reference": "bin", "margin": margin}}
    scene = held("bin", {"a": {"tag": "clutter", "count": count}}, rule)
    layout = scene.solve(seed)
    for i in range(count):
        assert_inside(scene, layout, f"a.{i}", "bin", margin, on_floor=False)


@quick
@given(st.integers(2, 6), st.floats(0, 0.03), st.floats(-3, 3), seeds)
def test_no_overlapping_keeps_its_clearance(count, clearance, yaw, seed):
    rule = {"no_overlapping": {"objects": ["a", "b"], "reference": "bin", "clearance": clearance}}
    scene = held("bin", {"a": {"tag": "clutter", "count": count}, "b": {"model": "plug"}}, rule, yaw=yaw)
    layout = scene.solve(seed)
    names = [name for name in layout if name != "bin"]
    assert len(names) == count + 1
    for a, b in itertools.combinations(names, 2):
        assert_inside(scene, layout, a, "bin")
        assert outline(scene, layout[a]).distance(outline(scene, layout[b])) >= clearance - MM
        assert outline(scene, layout[a]).intersection(outline(scene, layout[b])).area < 1e-5


@quick
@given(st.floats(0.005, 0.04), st.floats(0.11, 0.2), seeds)
def test_obstacles_are_near_the_object_but_clear_of_it(clearance, within, seed):
    arguments = {"object": "a", "obstacles": "b", "reference": "bin", "clearance": clearance, "within": within}
    scene = held("bin", {"a": {"model": "plug"}, "b": {"tag": "clutter", "count": 3}}, {"with_obstacles": arguments})
    layout = scene.solve(seed)
    assert_inside(scene, layout, "a", "bin")
    for name in ("b.0", "b.1", "b.2"):
        assert_inside(scene, layout, name, "bin")
        assert outline(scene, layout["a"]).distance(outline(scene, layout[name])) >= clearance - MM
        assert np.linalg.norm((layout["a"].cell_from_object - layout[name].cell_from_object)[:2, 3]) <= within + MM
