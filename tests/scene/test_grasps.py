import numpy as np
import pytest

from hypersim.physics.solid import Convex, Solid
from hypersim.scene.builtins import BUILT_INS
from hypersim.scene.grasps import sample_grasps


def test_a_box_is_best_grasped_through_its_centre_across_the_sides_that_fit():
    grasps = sample_grasps(Solid((Convex.of_box((0.2, 0.03, 0.05), np.eye(4)),)), widest=0.1)
    assert sorted(grasps.widths[:2]) == pytest.approx([0.03, 0.05])
    assert grasps.centres[:2] == pytest.approx(0, abs=1e-9)
    assert grasps.axes[:, 0] == pytest.approx(0, abs=1e-9)


def test_a_cup_wider_than_the_gripper_is_grasped_by_its_wall():
    grasps = sample_grasps(BUILT_INS["cup"].build("cup", (0.14, 0.14, 0.1)).solid, widest=0.08)
    sideways = np.abs(grasps.axes[:, 2]) < 0.5
    assert sideways.any() and (grasps.widths[sideways] < 0.02).all()
