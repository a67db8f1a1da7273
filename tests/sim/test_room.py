"""A scan's collision mesh in the simulation."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from hypersim.expert.demonstrate import demonstrate
from hypersim.geometry import shapes
from hypersim.geometry.transforms import rigid
from hypersim.robot.collision import ROOM
from hypersim.scene.room import Room
from hypersim.sim.simulation import Simulation
from hypersim.sim.task_setup import arm_points, envelope
from tests.sim.factories import exact, make_cell, make_layouts


def with_obstacle(cell, size, centre):
    mesh = shapes.box(size).moved(rigid(position=centre))
    return replace(cell, room=Room(None, mesh.vertices, mesh.faces))


def test_a_scanned_obstacle_stops_the_arm():
    bare, heights = exact(make_cell("stack")), []
    for cell in (bare, with_obstacle(bare, (0.3, 0.3, 0.02), (0, 0, 0.9))):
        simulation = Simulation(cell)
        simulation.reset(make_layouts(cell, 1)[0])
        for _ in range(15):
            (arm,) = simulation.arms
            simulation.step(np.append(arm.inverse_kinematics(rigid(position=(0, 0, -0.01)) @ arm.tool_pose)[0], 1))
        heights.append(arm.tool_pose[2, 3])
    assert heights[0] < 0.85 and heights[1] > 0.9


def test_episodes_do_not_each_keep_a_copy_of_the_room(rng):
    room = Room(None, rng.uniform(3, 4, (1000, 3)), rng.integers(0, 1000, (2000, 3)))
    simulation = Simulation(cell := replace(make_cell("stack"), room=room))
    first, *later = make_layouts(cell, 11)
    simulation.reset(first)
    simulation.clearance()
    tracemalloc.start()
    try:
        for layout in later:
            simulation.reset(layout)
            simulation.clearance()
        assert tracemalloc.get_traced_memory()[0] < 500_000
    finally:
        tracemalloc.stop()


def test_clearances_do_not_depend_on_where_the_robot_stood_in_earlier_episodes():
    cell = with_obstacle(make_cell("stack"), (0.3, 0.3, 0.02), (0, 0, 0.9))
    used, gaps = Simulation(cell), []
    for layout in make_layouts(cell, 3):
        for simulation in (used, Simulation(cell)):
            simulation.reset(layout)
            gaps.append(simulation.clearance().gaps(cell.robot.home, within=1))
    assert gaps[::2] == gaps[1::2] and gaps[0][ROOM] != pytest.approx(gaps[2][ROOM], abs=1e-4)


def test_a_room_outside_the_envelope_changes_no_action():
    cell = make_cell()
    swept = envelope(cell.robot, cell.surface).volumes[-1]
    walled = with_obstacle(cell, (0.1, 3, 2), (swept.high[0] + 0.09, 0, 1))
    for layout in make_layouts(cell, 3):
        bare, inside = (demonstrate(Simulation(each), layout, True, images=False).episode for each in (cell, walled))
        assert np.array_equal(bare.action, inside.action)
        assert all(swept.grown(0.01).contains(arm_points(cell.robot, cell.cell_from_base, s)).all() for s in bare.state)
