"""The batching of CUDA backgrounds, with the device and gsplat replaced."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from hypersim.geometry.camera import Camera, View
from hypersim.geometry.transforms import rigid
from hypersim.splat.raster import cuda
from tests.splat.factories import cloud

HEAD, WRIST = Camera.from_fov(8, 6, 1.5), Camera.from_fov(8, 6, 1.0)


@pytest.mark.parametrize(("room_for", "expected"), [(100, [1, 32, 8]), (16, [1, 16, 16, 8]), (0, [1] * 41)])
def test_a_cameras_views_are_batched_as_far_as_memory_allows(rng, monkeypatch, room_for, expected):
    gaussians, batches = cloud(rng), []

    def rasterise(_, views):
        batches.append(len(views))
        return [(view.world_from_camera, np.array(view.camera.fx)) for view in views]

    device = SimpleNamespace(total_memory=2 * 4 * room_for * len(gaussians) * cuda.SPLAT_BYTES)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: device)
    monkeypatch.setattr(cuda, "usable_cores", lambda: 4)
    monkeypatch.setattr(cuda.CudaBackdrop, "_rasterise", rasterise)
    backdrop = cuda.CudaBackdrop(gaussians, "cpu")
    still, moving = View(HEAD, rigid()), [View(WRIST, rigid(position=(x, 0, 0))) for x in range(40)]
    backdrop.expect(view for each in moving for view in (still, each))
    for view in (still, *moving):
        pose, focal = backdrop.draw(view)
        assert np.array_equal(pose, view.world_from_camera) and focal == view.camera.fx
    assert batches == expected
