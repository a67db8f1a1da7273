"""Each shift has the size that the documentation states."""

import functools
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from hypersim.evaluation.protocol import TrialSpec
from hypersim.policy.config import AugmentationSettings
from hypersim.render.textures import SURFACES
from hypersim.robustness.objects import UNSEEN_SHAPES
from hypersim.robustness.ranges import inside_training
from hypersim.robustness.scenery import FINISH_PATTERNS
from hypersim.robustness.suite import shifted_backend
from hypersim.scene.builtins import BUILT_INS
from hypersim.sim.config import RandomisationSettings
from hypersim.sim.repaint import clutter_bodies, free_fixtures
from hypersim.sim.roles import clutter_of, targets_of
from tests.evaluation.factories import cell, layouts
from tests.sim.factories import make_cell, make_layouts


def start(condition, where=None, layout=None):
    backend = shifted_backend(where or cell(), condition, 1)
    arm, supervisor = backend.build()
    supervisor.set_up(backend.set_out(TrialSpec(1, layout or layouts()[0], False)).layout, False)
    return arm, supervisor.simulation


@functools.cache
def picture(condition):
    return start(condition)[0].observe(True).images["head"].astype(float)


def test_the_studys_randomisation_does_not_change_the_suite():
    wide = replace(cell(), randomisation=RandomisationSettings(lighting=1, camera_angle=0.1, delay=0.5))
    np.testing.assert_array_equal(start("none", wide)[0].observe(True).images["head"], picture("none"))


@pytest.mark.parametrize("shift", ["light", "sensor", "fixtures", "clutter", "cameras", "geometry", "room", "all"])
def test_a_shift_shows_in_the_first_frame(shift):
    assert (np.abs(picture(shift) - picture("none")).max(axis=2) > 10).mean() > 0.005


def test_light_is_dimmed_to_six_tenths_with_red_and_blue_a_fifth_off():
    red, green, blue = np.median(picture("light") / np.maximum(picture("none"), 1), axis=(0, 1))
    assert (green, *sorted([red / green, blue / green])) == pytest.approx((0.6, 0.8, 1.2), abs=0.03)


def test_the_sensor_halves_the_saturation():
    def colorfulness(image):
        return np.ptp(image, axis=2)[np.ptp(picture("none"), axis=2) > 60].mean()

    assert colorfulness(picture("sensor")) / colorfulness(picture("none")) == pytest.approx(0.5, abs=0.1)


def test_cameras_are_three_degrees_and_fifteen_millimetres_off():
    for error in start("cameras")[1]._sample_appearance().camera_errors:
        assert np.degrees(Rotation.from_matrix(error[:3, :3]).magnitude()) == pytest.approx(3)
        assert np.linalg.norm(error[:3, 3]) == pytest.approx(0.015)


def lateness(condition):
    """The seconds by which the first joint's reading, and its picture, trail a slow ramp."""
    arm, simulation = start(condition)
    home, speed, drawn = simulation.robot.home, 0.1, []
    simulation.render = lambda snapshot: drawn.append(snapshot) or {}
    for frame in range(1, 16):
        command = home + np.eye(len(home))[0] * speed * frame / 10
        arm.act(command, "joint")
    reading = arm.observe(True).state
    turn = Rotation.from_matrix(drawn[0][1, :3, :3].T @ simulation.snapshot()[1, :3, :3]).magnitude()
    return np.array([command[0] - reading[0], turn]) / speed


def test_latency_loses_300_ms_around_the_loop_and_the_servos_130():
    control = lateness("none")
    assert lateness("latency") - control == pytest.approx((0.15, 0.15), abs=0.01)
    assert lateness("servo") - control == pytest.approx((0.13, 0), abs=0.01)


def test_each_joint_is_a_degree_from_its_reading():
    arm, simulation = start("servo")
    arm.act(simulation.robot.home, "joint")
    reading = arm.observe(False).state
    np.testing.assert_allclose(reading, simulation.robot.home, atol=2e-3)
    np.testing.assert_allclose(np.degrees(np.abs(simulation.state - reading)), [1] * 6 + [0], atol=1e-3)


def test_geometry_moves_the_fixtures_from_the_robot_and_enlarges_the_target():
    shifted, control = start("geometry")[1], start("none")[1]
    moved, usual = ((each.base_from_cell @ each.bodies["bin"].pose)[:3, 3] for each in (shifted, control))
    assert (np.linalg.norm((moved - usual)[:2]), (moved - usual)[2]) == pytest.approx((0.02, 0.015))
    assert shifted.bodies["plug"].radius / control.bodies["plug"].radius == pytest.approx(1.15)


def test_clutter_doubles_in_shapes_and_fixtures_take_patterns_that_no_dataset_has():
    simulation = start("clutter")[1]
    shapes = [simulation.bodies[name].model.name for name in clutter_bodies(simulation.cell.task, simulation.bodies)]
    assert sorted(shapes) == sorted(UNSEEN_SHAPES)
    assert len(shapes) == 2 * cell().task.objects["clutter"].count
    assert not UNSEEN_SHAPES.keys() & BUILT_INS.keys()
    assert not set(FINISH_PATTERNS) & set(SURFACES)


@pytest.mark.parametrize(
    ("task", "targets", "clutter"),
    [("pour", ["cup"], []), ("open_drawer", ["cabinet"], ["clutter"]), ("stack", ["red_block"], ["clutter"])],
)
def test_other_tasks_run_under_all_shifts_and_keep_what_they_need(task, targets, clutter):
    where = make_cell(task)
    assert (targets_of(where.task), clutter_of(where.task)) == (targets, clutter)
    arm, simulation = start("all", where, make_layouts(where, 1)[0])
    assert len(clutter_bodies(simulation.cell.task, simulation.bodies)) >= 2
    assert arm.observe(True).images["head"].std() > 5
    assert not simulation.succeeded()


def test_a_fixture_that_the_instruction_names_by_colour_keeps_it():
    simulation = start("none")[1]
    assert free_fixtures(cell().task, simulation.bodies) == ["bin", "left_bin", "right_bin"]
    by_color = cell().task.model_copy(update={"instruction": "Put the plug in the Green bin"})
    assert free_fixtures(by_color, simulation.bodies) == ["bin", "right_bin"]


def test_a_shift_is_inside_training_only_if_all_its_parts_are():
    narrow = RandomisationSettings.none().model_copy(update={"lighting": 0.35, "camera_angle": 0.028, "delay": 0.1})
    assert inside_training(cell().task, narrow, AugmentationSettings(brightness=0.4, tint=0.2)) == []
    wide = narrow.model_copy(update={"lighting": 0.6, "camera_position": 0.008, "delay_spread": 0.2})
    assert inside_training(cell().task, wide, AugmentationSettings(tint=0.2)) == ["light", "cameras", "latency"]
    assert inside_training(cell().task, wide, None) == ["cameras", "latency"]
    widest = RandomisationSettings(sensor=1, table_offset=0.02, table_height=0.015, camera_angle=0, lighting=0)
    assert inside_training(cell().task, widest, None) == ["sensor"]
    sized = make_cell(layout=[{"scale": {"object": "plug", "range": [0.85, 1.15]}}])
    assert inside_training(sized.task, widest, None) == ["sensor", "geometry"]
