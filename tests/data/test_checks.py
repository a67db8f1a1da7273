from dataclasses import replace

import numpy as np
import pytest

from hypersim.data.checks import actions_in_range
from hypersim.data.overlay import overlay_robot
from hypersim.geometry.transforms import from_rpy
from hypersim.render.config import RenderSettings
from hypersim.render.raster import RasterRenderer
from hypersim.render.scene import Lighting
from tests.data.factories import episode, write


@pytest.mark.parametrize(
    ("fault", "finding"),
    [
        (lambda action: action, None),
        (lambda action: action + np.array([0, 1.5, 0, 0]), "y spans"),
        (lambda action: action * [1, 1, 1, -1] + [0, 0, 0, 1], "reversed"),
        (lambda action: np.maximum(action, [-9, -9, -9, 0.9]), "the gripper spans"),
    ],
)
def test_action_ranges_expose_a_wrong_offset_or_gripper(tmp_path, fault, finding):
    sim = write(tmp_path / "sim", map(episode, range(5)))
    demos = write(tmp_path / "demos", [replace(episode(9), action=fault(episode(9).action))], "physical")
    verdict = actions_in_range(demos, sim)
    assert verdict.passed == (finding is None)
    assert (finding or "in the simulation's range") in verdict.message


@pytest.mark.parametrize("degrees", [0, 7])
def test_the_overlay_finds_a_camera_that_is_not_where_the_model_says(robot, tmp_path, rng, degrees):
    head = robot.cameras["head"]
    tilted = replace(head, link_from_camera=head.link_from_camera @ from_rpy((0, np.radians(degrees), 0)))
    real = replace(robot, cameras=robot.cameras | {"head": tilted})
    renderer = RasterRenderer(RenderSettings())
    renderer.set_scene(robot.drawables(), Lighting(background=(0.5, 0.35, 0.2)))
    states = robot.home + rng.uniform(-0.2, 0, (6, 7))
    frames = [renderer.render(poses, list(real.views(poses).values())) for poses in map(robot.link_poses, states)]
    images = dict(zip(robot.cameras, np.swapaxes(frames, 0, 1).copy(), strict=True))
    recorded = replace(episode(0, 6, labelled=False), images=images, state=states, action=states)
    verdict = overlay_robot(robot, write(tmp_path, [recorded], "physical", robot.declaration()), tmp_path / "over.png")
    assert verdict.passed == (degrees == 0)
    assert verdict.metrics["head_offset_degrees"] == pytest.approx(degrees, abs=1.5)
    assert (tmp_path / "over.png").exists()


def test_the_overlay_says_when_the_images_show_no_arm(robot, tmp_path):
    states = np.tile(robot.home, (6, 1))
    recorded = replace(episode(0, 6, robot.declaration(), labelled=False), state=states, action=states)
    verdict = overlay_robot(robot, write(tmp_path, [recorded], "physical", robot.declaration()), tmp_path / "over.png")
    assert not verdict.passed
    assert "wrist shows no arm" in verdict.message
