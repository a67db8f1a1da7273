import weakref
from dataclasses import replace

import numpy as np

from hypersim.geometry.shapes import box
from hypersim.render import packing
from hypersim.render.packing import Packer
from hypersim.render.scene import Drawable
from hypersim.render.srgb import to_linear


def test_tinted_copies_reuse_the_work_done_on_their_arrays(monkeypatch):
    mesh, packer = replace(box((1, 1, 1)), texture=np.zeros((8, 8, 3), np.uint8)), Packer(64)
    packer.pack([Drawable("box", (mesh,))])
    monkeypatch.delattr(packing, "sided")
    monkeypatch.delattr(packing, "stack_levels")
    _, materials = packer.pack([Drawable("box", (replace(mesh, color=(1, 0, 0)), mesh))])
    np.testing.assert_allclose(materials.finishes[:, :3], to_linear([(1, 0, 0), mesh.color]), rtol=1e-5)
    np.testing.assert_array_equal(materials.textures, [(0, 3), (0, 3)])


def test_textures_of_old_scenes_are_let_go(monkeypatch):
    monkeypatch.setattr(packing, "CACHE_BYTES", 100_000)
    packer, mesh, textures = Packer(64), box((1, 1, 1)), []
    for _ in range(50):
        texture = np.zeros((64, 64, 3), np.uint8)
        textures.append(weakref.ref(texture))
        packer.pack([Drawable("box", (replace(mesh, texture=texture),))])
    assert 1 < sum(texture() is not None for texture in textures) < 10
