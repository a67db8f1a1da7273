import numpy as np
import pytest

from hypersim.data.yuv import to_yuv

BT601 = np.array([[65.481, 128.553, 24.966], [-37.797, -74.203, 112], [112, -93.786, -18.214]]) / 255


@pytest.mark.parametrize(("height", "width"), [(6, 10), (4, 32), (10, 98), (7, 33)])
def test_planes_follow_bt601_at_any_size(height, width):
    image = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    expected = (image @ BT601.T + (16, 128, 128)).transpose(2, 0, 1)
    np.testing.assert_allclose(to_yuv(image, half_chroma=False), expected, atol=0.501)
    if height % 2 == width % 2 == 0:
        chroma = expected[1:].reshape(2, height // 2, 2, width // 2, 2).mean(axis=(2, 4))
        planes = np.r_[expected[0].ravel(), chroma.ravel()].reshape(-1, width)
        np.testing.assert_allclose(to_yuv(image, half_chroma=True), planes, atol=0.501)
