import sys
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.ours import policy, records
from benchmarks.peers.tiny_renderer import TinyRenderer
from hypersim.render.config import RenderSettings
from hypersim.render.raster import RasterRenderer
from hypersim.render.scene import Lighting
from tests.render.factories import workcell


def test_tiny_renderer_is_given_the_same_scene():
    drawables, at = workcell()
    matte = [replace(each, meshes=tuple(replace(mesh, roughness=1) for mesh in each.meshes)) for each in drawables]
    masks = []
    for renderer in (RasterRenderer(RenderSettings()), TinyRenderer()):
        renderer.set_scene(matte, Lighting())
        red, green, blue = np.array(renderer.render(*at(0.5, 160, 120)), int).transpose(3, 0, 1, 2)
        masks.append([red > 3 * green, blue > 3 * red])
    for ours, theirs in zip(*masks, strict=True):
        assert (ours & theirs).sum() > 0.85 * (ours | theirs).sum()


@pytest.mark.integration
@pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks need Linux")
@pytest.mark.parametrize("measure", [policy.answer, lambda: records.score(20)])
def test_a_side_gives_three_measurements(measure):
    assert sum(value > 0 for value in measure().values) == 3
