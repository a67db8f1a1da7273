import math
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.expert import CORNERS, at_walls
from hypersim.expert.demonstrate import demonstrate, replay
from hypersim.expert.dragging import choose_drag
from hypersim.expert.waypoints import WaypointSearch
from hypersim.robot.config import RobotSettings
from hypersim.robot.model import load_robot
from hypersim.scene.config import LibrarySettings
from hypersim.scene.layouts import layout_seed
from hypersim.scene.solver import LayoutSolver
from hypersim.sim.config import AdversarySettings
from hypersim.sim.episode import Phase
from hypersim.sim.rollout import Hook
from hypersim.sim.simulation import Simulation
from hypersim.skills.failures import ExpertFailure, Fault
from tests.robot.factories import makers_r1
from tests.sim.factories import exact, make_cell, make_layouts


def attempts(cell, count, adversarial=True):
    simulation = Simulation(cell)
    return [demonstrate(simulation, layout, adversarial, images=False) for layout in make_layouts(cell, count)]


@pytest.mark.parametrize("robot", ["r1", "r1_left", "panda"])
@pytest.mark.parametrize("task", ["bin_sort", "cup_place", "stack"])
def test_the_expert_recovers_from_the_adversary_within_the_joints_speed_limits(task, robot):
    cell = exact(make_cell(task, robot))
    for attempt in attempts(cell, 3):
        assert attempt.failure is None
        episode = attempt.episode
        assert 1 <= attempt.perturbations <= 3
        assert 0 <= episode.labels.perturbed.sum() - attempt.perturbations <= cell.adversary.nudges
        assert Phase.RECOVER in episode.labels.phase and Phase.INTERACT in episode.labels.phase
        assert (np.abs(np.diff(episode.state[:, :-1], axis=0)) * 10 <= cell.robot.speed * 1.02).all()


def test_the_adversary_shifts_each_axis_by_the_papers_range_and_stays_in_the_bin():
    shifts = []
    for attempt in attempts(replace(make_cell(), adversary=AdversarySettings(nudges=0, spared=0)), 8):
        labels = attempt.episode.labels
        for frame in np.flatnonzero(labels.perturbed):
            shifts.append(labels.target[frame, :2] - labels.target[frame - 1, :2])
            assert (np.abs(labels.target[frame, :2]) < 0.16).all()
    assert np.abs(shifts).min() > 0.018 and np.abs(shifts).max() < 0.202
    assert (np.min(shifts, axis=0) < 0).all() and (np.max(shifts, axis=0) > 0).all()


def test_nudges_follow_the_moves_and_are_small():
    turns = []
    for attempt in attempts(make_cell(), 4):
        labels = attempt.episode.labels
        for frame in np.flatnonzero(labels.perturbed)[attempt.perturbations :]:
            change = labels.target[frame] - labels.target[frame - 1]
            assert np.abs(change[:2]).max() < 0.021
            turns.append(abs(math.remainder(change[3], 2 * math.pi)))
    assert len(turns) >= 4 and 0.2 < max(turns) < math.pi / 4 + 0.02


def test_a_spared_episode_is_grasped_near_the_layouts_own_pose_and_replays():
    cell = replace(make_cell(), adversary=AdversarySettings(spared=1))
    simulation, (layout,) = Simulation(cell), make_layouts(cell, 1)
    attempt = demonstrate(simulation, layout, True, images=False)
    labels = attempt.episode.labels
    assert attempt.perturbations == 0 and labels.perturbed.any()
    assert np.ptp(labels.target[labels.subtask == 0, :2], axis=0).max() < 0.045
    assert replay(simulation, layout, attempt.episode)


def test_the_targets_ellipse_is_where_the_wrist_camera_shows_the_red_plug():
    cell = make_cell()
    cell = replace(cell, randomisation=cell.randomisation.model_copy(update={"recolor": 0, "lighting": 0}))
    episode = demonstrate(Simulation(cell), make_layouts(cell, 1)[0], False).episode
    frame = np.flatnonzero(episode.labels.phase == Phase.INTERACT)[0] - 2
    red, green, _ = episode.images["wrist"][frame].transpose(2, 0, 1).astype(float)
    shares = (np.argwhere(red > 2.5 * green + 20)[:, ::-1] + 0.5) / red.shape[::-1]
    ellipse = episode.labels.target_ellipse[frame].reshape(-1, 5)[list(episode.images).index("wrist")]
    np.testing.assert_allclose(ellipse[:2], shares.mean(axis=0), atol=0.07)


def test_the_adversary_strikes_in_both_of_the_cups_subtasks():
    labels = [attempt.episode.labels for attempt in attempts(make_cell("cup_place"), 5)]
    assert {subtask for label in labels for subtask in label.subtask[label.perturbed]} == {0, 1}


def test_an_episode_depends_on_its_layout_alone_and_replays():
    cell = make_cell()
    layouts, used = make_layouts(cell, 3), Simulation(cell)
    demonstrate(used, layouts[1], True)
    fresh, again = (demonstrate(simulation, layouts[0], True).episode for simulation in (Simulation(cell), used))
    assert np.array_equal(fresh.action, again.action)
    assert all(np.array_equal(fresh.images[name], again.images[name]) for name in ("head", "wrist"))
    assert replay(used, layouts[0], fresh)
    assert not replay(used, layouts[2], fresh)


def test_each_observation_comes_before_its_action():
    cell = make_cell()
    simulation, (layout,) = Simulation(cell), make_layouts(cell, 1)
    episode = demonstrate(simulation, layout, False).episode
    simulation.reset(layout, disturbed=True)
    for frame in range(4):
        seen = simulation.observe()
        assert np.array_equal(seen.state, episode.state[frame]) and np.array_equal(seen.tool, episode.tool[frame])
        assert np.array_equal(seen.images["wrist"], episode.images["wrist"][frame])
        simulation.step(episode.action[frame])


@pytest.mark.parametrize("walls", [("left",), ("bottom",), ("top", "right")])
def test_targets_at_walls_and_in_corners_are_taken_with_a_leaning_hand(walls):
    for attempt in attempts(make_cell(**at_walls(walls)), 3, adversarial=False):
        assert attempt.failure is None
        assert attempt.episode.tool[:, 5].max() > -np.cos(0.2)


@pytest.mark.parametrize("walls", CORNERS)
def test_a_hand_too_wide_for_a_corner_drags_the_target_out_first(walls):
    cell = make_cell(robot="panda", **at_walls(walls))
    simulation = Simulation(cell)

    def out_of_grasp(layout):
        simulation.reset(layout)
        return isinstance(WaypointSearch(simulation, simulation.progress.of_subtask(0)).choose(), Fault)

    layout = next(filter(out_of_grasp, make_layouts(cell, 4, seed=1)))
    start = simulation.target(0).pose
    assert choose_drag(simulation, simulation.progress.of_subtask(0)) is not None
    assert np.array_equal(simulation.world.pose(simulation.target(0).id).round(6), start.round(6))
    assert replay(simulation, layout, demonstrate(simulation, layout, False, images=False).episode)


def test_a_target_wider_than_the_gripper_is_not_dragged_about(monkeypatch):
    monkeypatch.delattr("hypersim.expert.expert.choose_drag")
    cell = make_cell(objects={"plug": {"model": "block", "size": [0.11, 0.11, 0.11]}, "clutter": {"count": 1}})
    assert attempts(cell, 1, adversarial=False)[0].failure == ExpertFailure.NO_GRASP


def test_the_policy_is_told_which_bin_is_the_goal():
    subtasks = [{"do": "pick", "target": "plug"}, {"do": "place_in", "target": ["left_bin", "right_bin"]}]
    episodes = [attempt.episode for attempt in attempts(make_cell(subtasks=subtasks), 6, adversarial=False)]
    ends = {(e.goal, e.instruction.split()[-2], bool(e.labels.target[-1, 1] > 0)) for e in episodes}
    assert ends == {(0, "left", True), (1, "right", False)}


def test_without_friction_the_fingers_cannot_hold():
    slippery = load_robot(RobotSettings.model_validate({"gripper": {"friction": 0.001}}))
    assert {attempt.failure for attempt in attempts(make_cell("stack", slippery), 2)} == {ExpertFailure.DROPPED}


@pytest.mark.parametrize(
    ("changes", "failure"),
    [
        ({"objects": {"red_block": {"size": [0.12, 0.12, 0.12]}}}, ExpertFailure.NO_GRASP),
        ({"layout": [{"pose2D": {"object": "red_block", "x": 0.22, "y": 0.44}}]}, ExpertFailure.UNREACHABLE),
    ],
)
def test_a_failure_names_its_reason(changes, failure):
    assert attempts(make_cell("stack", **changes), 1)[0].failure == failure


def test_a_path_is_planned_around_a_wall_that_blocks_the_direct_one(monkeypatch):
    from hypersim.expert import motion_generator

    plans, plan = [], motion_generator.plan
    monkeypatch.setattr(motion_generator, "plan", lambda *args: plans.append(plan(*args)) or plans[-1])
    objects = {"clutter": {"count": 0}, "wall": {"model": "block", "size": [0.12, 0.02, 0.2], "fixed": True}}
    places = {"red_block": (0.05, -0.24), "blue_block": (-0.1, -0.24), "wall": (0.05, -0.11)}
    layout = [{"pose2D": {"object": name, "x": x, "y": y, "yaw": 0}} for name, (x, y) in places.items()]
    (attempt,) = attempts(exact(make_cell("stack", objects=objects, layout=layout)), 1, adversarial=False)
    assert attempt.failure is None and plans


def test_the_makers_urdf_works_as_a_users_robot(real_data):
    assert [attempt.failure for attempt in attempts(make_cell(robot=makers_r1(real_data)), 3)] == [None] * 3


@pytest.mark.parametrize("model", ["mug", "a_cups", "b_lego_duplo", "large_marker"])
def test_a_scanned_object_can_be_the_target(real_data, tmp_path, model):
    library = LibrarySettings(folder=real_data / "objects")
    cell = make_cell(library=library, cache=tmp_path, objects={"plug": {"model": model}})
    assert sum(attempt.failure is None for attempt in attempts(cell, 3)) >= 2


def test_a_move_that_found_no_room_does_not_change_the_next_one():
    cell = make_cell("stack")
    simulation, (layout,), poses = Simulation(cell), make_layouts(cell, 1), []
    for fails_first in (False, True):
        simulation.reset(layout, disturbed=True)
        if fails_first:
            simulation.cell = replace(cell, adversary=AdversarySettings(shift=(1, 2)))
            assert not simulation.perturb()
            simulation.cell = cell
        assert simulation.perturb()
        poses.append(simulation.target(0).pose)
    assert np.array_equal(*poses)


def test_an_arm_grasps_where_the_other_one_is_about_to_leave():
    robot = load_robot(RobotSettings(base="panda", stand=(-0.5, -0.25), second_stand=(-0.5, 0.25)))
    cell = make_cell("lift_pot", robot)
    simulation, solver = Simulation(cell), LayoutSolver(cell.task, cell.catalog, cell.surface)
    # On these layouts the adversary moves the pot to where one hand stands over the other's handle.
    for index in (4, 16, 18):
        layout = solver.solve(index, layout_seed(5, "train", index))
        assert demonstrate(simulation, layout, adversarial=True, images=False).failure is None


def test_fingers_do_not_sink_into_a_light_object():
    cell = make_cell("stack", "so101", objects={"red_block": {"size": [0.028] * 3, "mass": 0.027}})
    simulation, depths = Simulation(replace(cell, randomisation=cell.randomisation.model_copy(update={"push": 0}))), []

    class Gauge(Hook):
        def after_step(self):
            arm, block = simulation.arms[0], simulation.target(0)
            if arm.holds(block):
                depths.append(-simulation.world.distance(arm.physics.body, block.id, within=1))

    for layout in make_layouts(cell, 2):
        demonstrate(simulation, layout, adversarial=False, images=False, hooks=[Gauge()])
    assert np.percentile(depths, 90) < 0.0005
