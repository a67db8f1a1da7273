from dataclasses import replace

import numpy as np
import pytest

from hypersim.expert.demonstrate import demonstrate, replay
from hypersim.scene.room import Room
from hypersim.sim.appearance import sample_appearance
from hypersim.sim.config import RandomisationSettings
from hypersim.sim.repaint import DISTINCT_COLOR, NEAR_COLOR, free_fixtures, random_colors
from hypersim.sim.roles import main_color
from hypersim.sim.simulation import Simulation
from tests.sim.factories import make_cell, make_layouts

WIDE = RandomisationSettings(recolor=1, sensor=1, table_offset=0.02, table_height=0.015, camera_position=0.02)


def started(cell):
    simulation = Simulation(cell)
    simulation.reset(make_layouts(cell, 1)[0])
    return simulation


def colors(cell, bodies, seed):
    appearance = sample_appearance(cell, bodies, np.random.default_rng(seed))
    return {drawable.name: drawable.meshes[0].color for drawable in appearance.drawables if drawable.name in bodies}


def test_fixtures_take_any_colour_but_the_targets_and_the_target_keeps_its_own():
    cell = replace(make_cell(), randomisation=WIDE)
    bodies = started(cell).bodies
    drawn = [colors(cell, bodies, seed) for seed in range(60)]
    bins, plugs = (np.array([each[name] for each in drawn]) for name in ("bin", "plug"))
    red = bodies["plug"].model.meshes[0].color
    assert (np.ptp(bins, axis=0) > 0.85).all()
    assert np.linalg.norm(bins - red, axis=1).min() >= NEAR_COLOR
    assert np.abs(plugs - red).max() <= WIDE.color


def test_a_goal_that_only_its_looks_set_apart_keeps_them():
    tray = {"model": "tray", "fixed": True}
    cell = make_cell("cup_place", objects={"coaster": {"model": "tray", "fixed": True}, "spare": tray}, layout=[])
    assert free_fixtures(cell.task, started(cell).bodies) == ["spare"]


@pytest.mark.parametrize("task", ["cup_place", "open_drawer", "stack"])
def test_what_a_task_is_about_is_spared_and_no_clutter_takes_its_colour(task, rng):
    cell = make_cell(task)
    bodies = started(cell).bodies
    kept = np.array([main_color(bodies[name].model) for name in cell.task.named_objects])
    for _ in range(10):
        painted = random_colors(cell.task, bodies, rng)
        assert {name.partition(".")[0] for name in painted} == {"clutter"}
        assert np.linalg.norm(np.array(list(painted.values()))[:, None] - kept, axis=2).min() >= DISTINCT_COLOR


def test_some_clutter_has_a_colour_near_the_targets(rng):
    cell = make_cell()
    simulation = Simulation(cell)
    simulation.reset(make_layouts(cell, 1)[0])
    draws = [random_colors(cell.task, simulation.bodies, rng) for _ in range(100)]
    clutter = np.array([color for colors in draws for name, color in colors.items() if name.startswith("clutter")])
    distances = np.linalg.norm(clutter - main_color(simulation.bodies["plug"].model), axis=1)
    assert 0.05 < np.mean(distances < NEAR_COLOR) < 0.3


def test_the_wide_draws_are_the_same_in_a_scanned_room_and_shift_no_other_draw():
    plain = replace(make_cell(), randomisation=WIDE)
    bodies = started(plain).bodies
    scanned = replace(plain, room=Room(None, np.zeros((0, 3)), np.zeros((0, 3), int)))
    narrow = replace(plain, randomisation=WIDE.model_copy(update={"recolor": 0, "sensor": 0}))
    assert colors(plain, bodies, 5) == colors(scanned, bodies, 5)
    first, second, third = (sample_appearance(c, bodies, np.random.default_rng(5)) for c in (plain, scanned, narrow))
    assert first.defects == second.defects != third.defects
    assert first.lighting == third.lighting


def test_no_camera_is_drawn_back_into_its_housing():
    cell = replace(make_cell(), randomisation=WIDE)
    bodies = started(cell).bodies
    errors = [sample_appearance(cell, bodies, np.random.default_rng(seed)).camera_errors for seed in range(20)]
    assert np.array(errors)[..., 2, 3].min() == -0.01


def test_an_episode_at_a_misplaced_table_replays_and_its_pictures_do_not_depend_on_each_other():
    cell = replace(make_cell(), randomisation=WIDE)
    simulation, (layout, other) = Simulation(cell), make_layouts(cell, 2)
    episode = demonstrate(simulation, layout, adversarial=True).episode
    offset = np.abs(simulation.cell_from_base - cell.cell_from_base)[:3, 3]
    assert (offset > 0).all()
    assert (offset <= (0.02, 0.02, 0.015)).all()
    demonstrate(simulation, other, adversarial=False, images=False)
    assert replay(simulation, layout, episode)
    simulation.reset(layout)
    np.testing.assert_array_equal(simulation.observe().images["head"], episode.images["head"][0])
