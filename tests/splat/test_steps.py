import numpy as np
import pytest

from hypersim.splat.device import choose_device
from hypersim.splat.fit.cpu_step import CpuStepper
from hypersim.splat.fit.step import ACCUMULATED_ERROR, AREA, TALLIES, GaussianModel, Weights
from hypersim.splat.fit.targets import Target
from hypersim.splat.fit.torch_step import TorchStepper
from hypersim.splat.raster.table import COLOR, MEAN, OPACITY, QUAT, SCALE, to_rows
from tests.splat.factories import VIEW, cloud

WEIGHTS = Weights(ssim=0.3, depth=0.05, normal=0.03, cover=0.1, soft=0.05)
EXPOSURE = np.array([[1.1, 0.9, 1.0], [0.02, -0.03, 0.0]])
PARAMETERS = [slice(*ends) for ends in ((MEAN, SCALE), (SCALE, QUAT), (QUAT, OPACITY), (OPACITY, COLOR), (COLOR, None))]


def noise_target(rng):
    depth = rng.uniform(0.5, 3, (48, 64)) * (rng.random((48, 64)) > 0.2)
    return Target(VIEW, rng.integers(0, 256, (3, 48, 64), np.uint8), depth.astype(np.float32))


def difference(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


@pytest.fixture(params=["plain", "gsplat"])
def in_torch(request):
    if request.param == "plain":
        return lambda model: TorchStepper(model, WEIGHTS, "cpu")
    if choose_device("auto") == "cpu":
        pytest.skip("gsplat needs CUDA")
    return lambda model: TorchStepper(model, WEIGHTS, "cuda")


@pytest.mark.parametrize(("degree", "masked_columns"), [(0, 20), (3, 0)])
def test_the_loss_and_all_gradients_match_autograd(rng, in_torch, degree, masked_columns):
    model = GaussianModel.new(to_rows(cloud(rng, degree=degree)))
    target = noise_target(rng).masked(np.tile(np.arange(64) >= masked_columns, (48, 1)))
    fields = model.rows.shape[1]
    ours, theirs = CpuStepper(model, WEIGHTS), in_torch(model)
    actual, expected = (stepper.step(target, EXPOSURE, np.zeros(fields)) for stepper in (ours, theirs))

    assert actual.loss == pytest.approx(expected.loss, rel=1e-4)
    assert difference(actual.exposure, expected.exposure) < 1e-3
    assert difference(actual.pose[:3], expected.pose[:3]) < 2e-3
    assert difference(actual.pose[3:], expected.pose[3:]) < 2e-3
    memories = ours.model().memory, theirs.model().memory
    for tally in (ACCUMULATED_ERROR, AREA):
        assert difference(*(memory[:, tally] for memory in memories)) < 1e-4
    # After one step, Adam's first moment is a tenth of the gradient.
    for parameter in PARAMETERS:
        assert difference(*(memory[:, TALLIES : TALLIES + fields][:, parameter] for memory in memories)) < 2e-3


def test_several_steps_move_the_same_gaussians_the_same_way(rng, in_torch):
    model, target = GaussianModel.new(to_rows(cloud(rng))), noise_target(rng)
    steppers = CpuStepper(model, WEIGHTS), in_torch(model)
    for stepper in steppers:
        for _ in range(3):
            stepper.step(target, EXPOSURE, np.linspace(1e-4, 1e-3, model.rows.shape[1]))
    ours, theirs = (stepper.model().rows - model.rows for stepper in steppers)

    moved = theirs.any(axis=1)
    assert 50 < moved.sum() < len(moved) - 50
    assert not ours[~moved].any()
    for parameter in PARAMETERS:
        assert np.median(abs(ours - theirs)[moved, parameter]) < 0.01 * np.median(abs(theirs)[moved, parameter])


def test_threads_change_no_bit(rng):
    model, target = GaussianModel.new(to_rows(cloud(rng, 20_000, size=0.01))), noise_target(rng)
    results = []
    for threads in (1, 3):
        stepper = CpuStepper(model, WEIGHTS, threads)
        poses = [stepper.step(target, EXPOSURE, np.full(model.rows.shape[1], 0.01)).pose for _ in range(3)]
        results.append(np.append(stepper.model().rows, poses))
    assert np.array_equal(*results)


def test_skipping_negligible_splats_hardly_changes_the_gradients(rng):
    model, target = GaussianModel.new(to_rows(cloud(rng, 20_000, size=0.03))), noise_target(rng)
    fields, gradients, losses = model.rows.shape[1], [], []
    for negligible in (0.0, 0.008):
        stepper = CpuStepper(model, WEIGHTS, dark=0.015, negligible=negligible)
        losses.append(stepper.step(target, EXPOSURE, np.zeros(fields)).loss)
        gradients.append(stepper.model().memory[:, TALLIES : TALLIES + fields])

    assert losses[1] == pytest.approx(losses[0], rel=0.01)
    assert gradients[1].any(axis=1).sum() < gradients[0].any(axis=1).sum()
    for parameter in PARAMETERS:
        assert difference(gradients[1][:, parameter], gradients[0][:, parameter]) < 0.15
