from dataclasses import replace

import numpy as np
import pytest

from hypersim.geometry.shapes import box
from hypersim.render.scene import Lighting
from hypersim.scene.room import Room
from hypersim.scene.rules import TABLE
from hypersim.sim.appearance import UP, sample_appearance
from hypersim.sim.simulation import Simulation
from hypersim.sim.still_scene import example_layout
from tests.sim.factories import make_cell


def test_a_scanned_room_changes_the_table_and_the_light_but_no_random_draw():
    plain = make_cell()
    simulation = Simulation(plain)
    simulation.reset(example_layout(plain))
    evening = Lighting(color=(0.3, 0.2, 0.1), ambient=(0.2, 0.2, 0.1))
    room = Room(None, np.zeros((0, 3)), np.zeros((0, 3), int), True, (box((1, 2, 0.01)),), evening)
    without, within = (
        sample_appearance(setup, simulation.bodies, np.random.default_rng(3))
        for setup in (plain, replace(plain, room=room))
    )
    for first, second in zip(without.drawables[:-1], within.drawables[:-1], strict=True):
        if first.name != TABLE:
            assert [mesh.color for mesh in first.meshes] == [mesh.color for mesh in second.meshes]
    np.testing.assert_array_equal(without.camera_errors, within.camera_errors)
    assert without.lighting.direction == within.lighting.direction
    gain = np.divide(without.lighting.color, Lighting().color)
    np.testing.assert_allclose(within.lighting.color, gain * evening.color)
    np.testing.assert_allclose(within.lighting.irradiance(UP), evening.irradiance(UP) * within.lighting.backdrop_gain)


def test_no_episode_overexposes_a_pale_scanned_table():
    setup = replace(make_cell(), room=Room(None, np.zeros((0, 3)), np.zeros((0, 3), int), headroom=1.1))
    gains = [
        max(sample_appearance(setup, {}, np.random.default_rng(seed)).lighting.backdrop_gain) for seed in range(20)
    ]
    assert min(gains) < 0.9
    assert max(gains) == pytest.approx(1.1)
