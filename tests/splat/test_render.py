import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file

from hypersim.errors import HyperSimError
from hypersim.geometry.camera import Camera, View
from hypersim.geometry.transforms import invert, look_at, rigid
from hypersim.splat.device import choose_device
from hypersim.splat.gaussians import Gaussians
from hypersim.splat.raster.table import to_rows
from hypersim.splat.raster.torch_raster import blend_plainly, intrinsics_of, project, to_planes
from hypersim.splat.render import Render, render_gaussians, render_surfaces
from hypersim.splat.viewer import SplatViewer
from tests.splat.factories import ROOM, VIEW, box_of_discs, cloud, photograph, room_views

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="gsplat needs CUDA")


def plain_render(gaussians, view):
    given = to_rows(gaussians), invert(view.world_from_camera), intrinsics_of(view.camera)
    splats = project(*(torch.tensor(values, dtype=torch.float64) for values in given))
    return Render.of(to_planes(*blend_plainly(splats, view.camera)).numpy(), view.camera)


@pytest.mark.parametrize("renderer", [render_gaussians, plain_render])
@pytest.mark.parametrize("case", ["tiny", "basic"])
def test_images_match_those_of_gsplat(real_data, case, renderer):
    saved = load_file(real_data / f"splats/gsplat_reference/{case}_case.safetensors")
    gaussians = Gaussians(*(saved[name] for name in ("means", "scales", "quats", "opacities", "coeffs")))
    render = renderer(gaussians, View(Camera(123, 82, 61.5, 61.5, 61.5, 41), rigid(None, (0.123, 0.456, -8))))
    assert np.abs(np.dstack([render.color, render.alpha]) - saved["out_img"]).max() < 1e-3


@pytest.mark.parametrize("seed", range(12))
def test_culling_and_sorting_lose_nothing_of_the_reference(seed):
    rng = np.random.default_rng(seed)
    gaussians = cloud(rng, int(rng.integers(1, 3000)), degree=seed % 4, size=rng.choice([0.004, 0.02, 0.06]))
    width, height = rng.integers(1, 70, 2).tolist()
    camera = Camera(width, height, *rng.uniform(15, 120, 2), *rng.uniform(0.1, 0.9, 2) * (width, height))
    view = View(camera, look_at(rng.normal(0, 1.5, 3), (0, 0, 0)))
    for ours, reference in zip(render_gaussians(gaussians, view), plain_render(gaussians, view), strict=True):
        # Rounding decides a few alphas that lie at the threshold of 1/255.
        assert np.mean(np.abs(ours - reference) > 1e-3) < 0.005


def test_the_depth_of_a_slanted_surface_is_far_finer_than_its_gaussians():
    view = room_views()[3]
    fine = View(view.camera.resized(256, 192), view.world_from_camera)
    assert np.median(np.abs(render_gaussians(box_of_discs(), fine).depth - photograph(fine)[1])) < 0.004


def test_a_surface_render_ignores_what_shows_through():
    near, far, view = box_of_discs(), box_of_discs(3 * ROOM), room_views()[3]
    near = replace(near, logit_opacities=np.zeros(len(near), np.float32))
    both = Gaussians(*(np.concatenate(pair) for pair in zip(vars(near).values(), vars(far).values(), strict=True)))
    truth = photograph(view)[1]
    assert np.median(render_gaussians(both, view).depth - truth) > 0.05
    assert np.median(np.abs(next(render_surfaces(both, [view])).depth - truth)) < 0.01


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
class TestViewer:
    def test_it_draws_the_reference_picture(self, rng, device):
        gaussians = cloud(rng, 3000, degree=2)
        color, transmittance = SplatViewer(gaussians, device).draw(VIEW)
        reference = plain_render(gaussians, VIEW)
        assert np.mean((color - reference.color) ** 2) < 1e-5
        assert np.abs(transmittance - (1 - reference.alpha)).mean() < 0.003

    def test_the_foreground_hides_only_what_is_behind_it(self, rng, device):
        viewer, view = SplatViewer(box_of_discs(), device), room_views()[5]
        open_color, _ = viewer.draw(view, np.full((48, 64), np.inf))
        factor = np.kron(rng.choice([0, 0.5, 1.5, np.inf], (3, 2)), np.ones((16, 32)))
        factor[rng.random(factor.shape) < 0.02] = np.inf
        color, transmittance = viewer.draw(view, photograph(view)[1] * factor)
        assert np.array_equal(color[factor > 1], open_color[factor > 1])
        assert not color[factor < 1].any()
        assert (transmittance[factor < 1] == 1).all()

    def test_expected_views_are_drawn_as_they_are_alone_in_any_order(self, rng, device):
        viewer, views = SplatViewer(box_of_discs(), device), [*room_views(), VIEW]
        alone = [viewer.draw(view) for view in views]
        viewer.expect(views[1:])
        for index in [*range(len(views)), *rng.integers(len(views), size=6)]:
            assert all(map(np.array_equal, viewer.draw(views[index]), alone[index]))

    def test_no_gaussians_or_a_full_foreground_leave_the_image_clear(self, rng, device):
        gaussians = cloud(rng)
        for shown, far in ((gaussians.select(np.zeros(0, int)), None), (gaussians, np.zeros((48, 64)))):
            color, transmittance = SplatViewer(shown, device).draw(VIEW, far)
            assert color.shape == (48, 64, 3)
            assert not color.any()
            assert (transmittance == 1).all()


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without CUDA")
def test_without_cuda_nothing_heavy_is_imported_and_asking_for_it_is_refused():
    code = (
        "import sys, hypersim.splat.fit.stage, hypersim.splat.viewer; hypersim.splat.viewer.choose_device('auto');"
        "sys.exit(bool({'torch', 'open3d', 'pybullet', 'dagster'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    with pytest.raises(HyperSimError, match="NVIDIA driver"):
        choose_device("cuda")
