import numpy as np
import torch
from scipy.spatial.transform import Rotation

from hypersim.geometry.ellipses import UNSEEN
from hypersim.geometry.transforms import rigid, to_vector
from hypersim.policy.augmentation import network_input
from hypersim.policy.config import AugmentationSettings
from hypersim.policy.encoding import Encoding
from hypersim.policy.heatmap_backbone import ellipse_loss
from tests.data.factories import DECLARATION

ONLY_SHIFT = AugmentationSettings(**dict.fromkeys(AugmentationSettings.model_fields, 0) | {"shift": 3})
ENCODING = Encoding(DECLARATION.model_copy(update={"action": "tool"}), chunk=1, tool_frame=True)
TURNED = Rotation.from_rotvec((0.3, 1.2, -0.5))


def images():
    return torch.randint(60, 240, (8, 17, 21, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))


def pose(rotation):
    return torch.tensor(to_vector(rigid(rotation.as_matrix()))[None], dtype=torch.float32)


def test_a_training_crop_is_the_plain_input_at_the_stated_corner():
    whole, _ = network_input(images(), ONLY_SHIFT.model_copy(update={"shift": 0}), False, False)
    crops, corners = network_input(images(), ONLY_SHIFT, True, False)
    for crop, image, (x, y) in zip(crops, whole, corners.tolist(), strict=True):
        torch.testing.assert_close(crop, image[:, y : y + 11, x : x + 15])


def test_an_evened_image_hardly_depends_on_its_exposure():
    bright, _ = network_input(images(), ONLY_SHIFT, False, True)
    dim, _ = network_input(images() // 2, ONLY_SHIFT, False, True)
    assert (bright - dim).abs().max() < 0.25 < bright.std()


def test_a_heatmap_is_best_where_the_ellipse_is_and_ignores_an_unseen_one():
    logits = torch.zeros(2, 6, 8, requires_grad=True)
    ellipses = torch.tensor([(22.0, 6.0, 1.0, 0.0, 1.0), (UNSEEN[0] * 32, UNSEEN[1] * 24, 0.0, 0.0, 0.0)])
    losses = ellipse_loss(logits, ellipses)
    losses.sum().backward()
    assert np.unravel_index(int(logits.grad[0].argmin()), (6, 8)) == (1, 5)
    assert losses[1] < 1e-6 < losses[0]


def test_a_motion_along_the_tools_own_axis_goes_where_that_axis_points():
    outputs = torch.zeros(1, 1, ENCODING.action_outputs)
    outputs[..., 10] = 1
    motion = ENCODING.predicted_actions(outputs, pose(TURNED))[0, 0]
    np.testing.assert_allclose(motion, [*TURNED.apply((1, 0, 0)), *[0] * 7], atol=1e-6)


def test_grasps_half_a_turn_apart_have_one_twist():
    for angle in (0.4, 0.4 + np.pi):
        twist = ENCODING.twist(pose(TURNED * Rotation.from_rotvec((angle, 0, 0))), pose(TURNED))[0]
        np.testing.assert_allclose(twist, [np.cos(0.8), np.cos(1.6), np.sin(0.8), np.sin(1.6)], atol=1e-5)
