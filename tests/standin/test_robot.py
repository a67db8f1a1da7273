from dataclasses import replace

import numpy as np
import pytest
from pydantic import ValidationError
from scipy.spatial.transform import Rotation

from hypersim.data.reader import Dataset
from hypersim.deploy.robot import Robot
from hypersim.errors import InputError
from hypersim.geometry.transforms import from_rpy, from_yaw
from hypersim.robustness import shifts
from hypersim.sim.config import RandomisationSettings
from hypersim.standin.config import StandInSettings
from hypersim.standin.driver import record_demonstrations
from hypersim.standin.renderer import RoomRenderer
from hypersim.standin.robot import StandInRobot
from hypersim.standin.room import SCAN_FROM_ROOM
from hypersim.standin.workcell import stand, true_cell
from tests.sim.factories import make_cell, make_layouts


@pytest.fixture(scope="module")
def cell():
    return make_cell()


@pytest.fixture(scope="module")
def layouts(cell):
    return make_layouts(cell, 5)


@pytest.fixture(scope="module")
def robot(cell):
    return StandInRobot(cell, None, StandInSettings())


def turned(robot, angle):
    return robot.simulation.robot.home + angle * np.eye(len(robot.simulation.state))[0]


def pictures(robot):
    return np.array([reading.value for reading in robot.images().values()])


def test_it_is_a_robot_whose_cameras_see_the_target(robot, layouts):
    robot.reset(layouts[0])
    assert isinstance(robot, Robot)
    for name, reading in robot.images().items():
        camera, (red, green, blue) = robot.cameras[name], reading.value.transpose(2, 0, 1).astype(int)
        assert reading.value.shape == (camera.height, camera.width, 3) and reading.value.dtype == np.uint8
        assert (red > np.maximum(green, blue) + 25).any()


def test_a_trial_depends_on_its_layout_alone(robot, cell, layouts):
    def trial(robot, looking):
        robot.reset(layouts[1])
        for frame in range(4):
            robot.command(turned(robot, 0.03 * frame))
            if looking:
                robot.images()
        return pictures(robot), robot.state().value

    robot.reset(layouts[0])
    robot.images()
    wild = replace(cell, randomisation=RandomisationSettings(color=0.5, camera_angle=0.2, mass=0.8))
    for mine, fresh in zip(trial(robot, True), trial(StandInRobot(wild, None, StandInSettings()), False), strict=True):
        np.testing.assert_array_equal(mine, fresh)


def test_commands_are_followed_after_half_the_latency_and_the_servos_lag(robot, layouts):
    robot.reset(layouts[0])
    start = robot.state().value[0]
    for frame in range(1, 13):
        robot.command(turned(robot, 0.02 * frame))
    seconds_behind = (12 - (robot.state().value[0] - start) / 0.02) / robot.simulation.robot.settings.rate
    assert seconds_behind == pytest.approx(shifts.LATENCY / 2 + shifts.SERVO_LAG, abs=0.015)


def test_images_are_half_the_latency_old(cell, layouts):
    robot = StandInRobot(cell, None, StandInSettings(latency=0.4))
    robot.reset(layouts[0])
    scenes = []
    for frame in range(6):
        robot.command(turned(robot, 0.05 * frame))
        scenes.append(robot.simulation.snapshot())
    errors = [
        np.abs(robot.simulation.render(scene)["head"] - robot.images()["head"].value.astype(int)) for scene in scenes
    ]
    assert np.mean(errors, axis=(1, 2, 3)).argmin() == 3 and robot.images()["head"].age == 0.2


def test_stopping_discards_the_command_on_its_way(robot, layouts):
    robot.reset(layouts[0])
    robot.command(turned(robot, 0.2))
    robot.stop()
    stopped = robot.state().value
    robot.command(stopped)
    np.testing.assert_allclose(robot.state().value, stopped, atol=0.005)


def test_it_has_the_suites_errors_and_the_same_ones_on_every_layout(robot, cell, layouts):
    for slot in range(2):
        error = RoomRenderer(np.eye(4), StandInSettings()).calibration_error(slot)
        assert np.degrees(Rotation.from_matrix(error[:3, :3]).magnitude()) == pytest.approx(3, abs=0.001)
        assert np.linalg.norm(error[:3, 3]) == pytest.approx(0.015)
    simulation, errors = robot.simulation, []
    for layout in layouts[:2]:
        robot.reset(layout)
        zeros = (simulation.state - robot.state().value)[cell.robot.groups.joints]
        x, y, z = (cell.cell_from_base - simulation.cell_from_base)[:3, 3]
        assert np.degrees(np.abs(zeros)) == pytest.approx(1) and (np.hypot(x, y), z) == pytest.approx((0.02, 0.015))
        assert sum(name.startswith("clutter") for name in simulation.bodies) == 6
        errors.append([*zeros, x, y])
    assert errors[0] == pytest.approx(errors[1])
    true, stated = simulation.target(0).model.solid, cell.catalog["plug"].scaled(1.15).solid
    assert np.ptp(true.points, axis=0) == pytest.approx(np.ptp(stated.points, axis=0))
    assert (true.mass / stated.mass, true.friction / stated.friction) == pytest.approx((1.2, 0.8))


def test_its_images_are_dim_tinted_and_washed_out_and_its_fixtures_keep_one_look(cell, layouts):
    def seen(active, layout=layouts[0]):
        robot = StandInRobot(cell, None, StandInSettings(shifts=active))
        robot.reset(layout)
        return pictures(robot).astype(float)

    plain = seen(())
    red, green, blue = seen(("light",)).mean(axis=(0, 1, 2)) / plain.mean(axis=(0, 1, 2))
    assert green == pytest.approx(0.6, abs=0.07) and abs(red - blue) / green == pytest.approx(0.4, abs=0.08)
    assert np.ptp(seen(("sensor",)), axis=3).mean() / np.ptp(plain, axis=3).mean() == pytest.approx(0.5, abs=0.1)
    first, second = (seen(("fixtures",), layout)[0] for layout in layouts[:2])
    assert np.abs(first - second).mean() < np.abs(first - plain[0]).mean() / 2


def test_an_easier_stand_in_is_named_and_one_below_the_floors_is_refused():
    assert StandInSettings().eased == StandInSettings(latency=0.4).eased == []
    assert StandInSettings(latency=0.1, shifts=("light", "sensor", "fixtures", "servo")).eased == [
        "clutter",
        "geometry",
        "latency",
    ]
    for easier in ({"latency": 0.05}, {"camera_angle": 0.017}, {"camera_offset": 0.004}, {"physics_error": 0.1}):
        with pytest.raises(ValidationError):
            StandInSettings(**easier)


def test_the_cell_stands_level_on_the_true_floor_among_solid_furniture(cell):
    room_from_cell = stand(cell, SCAN_FROM_ROOM @ from_rpy((0.004, -0.003, 1), (0.8, -0.2, 0.006)))
    np.testing.assert_allclose(room_from_cell, from_yaw(1, (0.8, -0.2, 0)), atol=1e-4)
    heights = true_cell(cell, room_from_cell, StandInSettings()).room.vertices[:, 2]
    assert np.isclose(heights, 0.76).any()
    with pytest.raises(InputError, match="example room"):
        stand(cell, np.eye(4))


def test_a_cell_on_the_scanned_table_rests_on_its_true_top(cell):
    on_table = replace(cell, room=replace(true_cell(cell, np.eye(4), StandInSettings()).room, has_table=True))
    on_table = replace(on_table, surface=cell.surface.model_copy(update={"height": 0.75}))
    assert stand(on_table, SCAN_FROM_ROOM @ from_yaw(0, (1.7, -0.4, 0.004)))[2, 3] == pytest.approx(0.01, abs=1e-5)


def test_demonstrations_are_marked_varied_and_succeed_when_replayed(robot, cell, layouts, tmp_path):
    metrics = record_demonstrations(cell, layouts, None, StandInSettings(), 2, tmp_path)
    dataset = Dataset(tmp_path)
    first, second = (dataset.episode(i, images=False) for i in range(2))
    assert (dataset.source, metrics["episodes"], metrics["attempts"], first.labels) == ("stand-in", 2, 2, None)
    assert any((np.diff(episode.action, axis=0) == 0).all(axis=1).any() for episode in (first, second))
    robot.reset(layouts[0])
    for frame, (state, action) in enumerate(zip(first.state, first.action, strict=True)):
        np.testing.assert_allclose(robot.state().value, state, atol=1e-6, err_msg=f"frame {frame}")
        robot.command(action)
    assert robot.simulation.succeeded()
