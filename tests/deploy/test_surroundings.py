"""What a physical robot is kept from: the whole scan less itself and its task, or a stated box."""

import functools
from dataclasses import replace

import numpy as np
import pytest
import trimesh

from hypersim.deploy.config import DeploySettings
from hypersim.deploy.registered_scan import RegisteredScan
from hypersim.deploy.safety import SafeArm
from hypersim.deploy.scan_obstacles import read_registered_scan
from hypersim.deploy.surroundings import Surroundings
from hypersim.geometry.box import Box
from hypersim.geometry.transforms import apply, from_yaw, to_vector
from hypersim.mesh.build import COLLISION_FILE
from hypersim.robot.collision import ROOM, Clearance
from hypersim.scene.workcell import Workcell
from tests.deploy.factories import WIDE_OPEN, IdealRobot
from tests.evaluation.factories import cell, layouts
from tests.sim.factories import shipped_robot

NO_OBJECTS = replace(layouts()[0], placements=())


@functools.cache
def panda():
    return replace(cell(), robot=shipped_robot("panda"))


def block(low, high):
    """A box's twelve large triangles, with heights from the work surface."""
    return trimesh.creation.box(bounds=np.add([low, high], (0, 0, cell().surface.height))).triangles


def scanned(meshes, poses):
    return np.concatenate(
        [apply(pose, m.vertices)[m.faces] for own, pose in zip(meshes, poses, strict=True) for m in own]
    )


def push(surroundings, step, frames=30):
    """Drives the tool on by a step a frame, and gives the arm with every state that it was sent."""
    model = panda().robot
    robot = IdealRobot(model=model)
    arm = SafeArm(robot, panda(), DeploySettings().safety, surroundings=surroundings)
    arm.release(NO_OBJECTS)
    for _ in range(frames):
        pose = model.tool_poses(model.home)[0]
        pose[:3, 3] = model.tool_poses(robot.position)[0, :3, 3] + step
        arm.act(np.append(to_vector(pose), 1), "tool")
    return arm, robot.commands


@pytest.fixture(scope="module")
def room():
    """A scan of a desk with a wall across the arm's space, a tall post, the task's objects and the robot itself."""
    model = panda().robot
    bent = model.home + np.array([-1.2, -0.5, 0, 0.6, 0, 0, 0, 0])
    placements = [one for one in layouts()[0].placements if abs(one.cell_from_object[1, 3]) < 0.1]
    parts = {
        "desk": block((-0.8, -0.8, -0.04), (0.6, 0.8, 0.008)),
        "wall": block((-0.3, 0.28, 0), (0.6, 0.3, 1.0)),
        "post": block((0.1, -0.3, 0), (0.13, -0.27, 0.5)),
        "objects": scanned(
            [one.whole_model(cell().catalog).meshes for one in placements], [one.cell_from_object for one in placements]
        ),
        "robot": scanned(model.meshes, panda().cell_from_base @ model.link_poses(bent)),
    }
    return parts, Surroundings.physical(panda(), DeploySettings(), RegisteredScan(np.concatenate(list(parts.values()))))


def test_only_the_robot_and_the_tasks_objects_are_left_out_of_the_scan(room):
    parts, surroundings = room
    above_desk = surroundings.scan[0][surroundings.scan[0][:, 2] > cell().surface.height + 0.05]
    kept = np.concatenate([parts["wall"], parts["post"]])
    assert (
        trimesh.proximity.closest_point_naive(trimesh.Trimesh(**trimesh.triangles.to_kwargs(kept)), above_desk)[1].max()
        < 1e-6
    )
    assert "something on the work surface" in surroundings.describe()
    assert trimesh.triangles.area(surroundings.left_out).sum() > 0.8 * trimesh.triangles.area(parts["robot"]).sum()


@pytest.mark.parametrize(("step", "part"), [((0, 0.03, 0), "wall"), ((0.006, -0.03, 0), "post")])
def test_the_arm_keeps_its_margin_from_what_stands_in_its_space(room, step, part):
    parts, surroundings = room
    _, commands = push(surroundings, step)
    mesh = parts[part].reshape(-1, 3), np.arange(36).reshape(-1, 3)
    truth = Clearance(panda().robot, panda().cell_from_base, mesh)
    assert min(truth.gaps(state, 1)[ROOM] for state in commands) == pytest.approx(0.02, abs=0.004)


def test_the_fingers_reach_the_work_surface_through_the_scans_noise_and_objects(room):
    arm, commands = push(room[1], (0, 0, -0.03))
    tool = (panda().cell_from_base @ panda().robot.tool_poses(commands[-1])[0])[:3, 3]
    assert arm.limiter.obstacle and tool[2] - cell().surface.height == pytest.approx(0.005, abs=0.008)


@pytest.mark.parametrize(("axis", "ends", "side"), [(0, (-0.3, 0.68), "front"), (1, (-0.2, 0.2), "left side")])
def test_no_link_leaves_the_workspace_box(axis, ends, side):
    settings = DeploySettings(workspace=WIDE_OPEN | {"xyz"[axis]: ends})
    arm, commands = push(Surroundings.physical(panda(), settings, None), 0.03 * np.eye(3)[axis], 15)
    model = panda().robot
    farthest = max(
        apply(pose, link.solid.points)[:, axis].max()
        for state in commands
        for pose, link in zip(model.link_poses(state)[1:], model.links, strict=True)
    )
    assert (arm.limiter.obstacle, farthest) == (f"the workspace's {side}", pytest.approx(ends[1] - 0.002, abs=0.003))


@pytest.mark.parametrize("registered", [True, False])
def test_a_scan_guards_only_at_a_registered_pose_and_with_nothing_carved_out(tmp_path, registered):
    wall, scan_from_cell = block((0, 0.28, 0), (0.5, 0.3, 1)), from_yaw(1.0, (2, -1, 0.5))
    trimesh.Trimesh(**trimesh.triangles.to_kwargs(apply(scan_from_cell, wall))).export(tmp_path / COLLISION_FILE)
    carved = [Box.around(wall.reshape(-1, 3)).grown(0.1)]
    Workcell(scan_from_cell, carved, None, [], np.zeros((0, 3)), np.zeros((0, 3)), registered).write(tmp_path)
    scan = read_registered_scan(tmp_path, tmp_path)
    assert scan.triangles == pytest.approx(wall, abs=1e-6) if registered else scan is None
