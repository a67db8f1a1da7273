import numpy as np

from hypersim.geometry.camera import Camera, View
from hypersim.geometry.transforms import look_at
from hypersim.splat.gaussians import Gaussians

VIEW = View(Camera(64, 48, 50, 54, 30, 25), look_at((0.3, -2.0, 0.5), (0, 0, 0)))


def cloud(rng, count=400, degree=1, size=0.08, extent=1.5):
    """Gaussians of all shapes and opacities, some beside and behind `VIEW`."""
    arrays = (
        rng.uniform(-extent, extent, (count, 3)) * (1, 1.5, 1),
        rng.normal(np.log(size), 0.7, (count, 3)),
        rng.normal(size=(count, 4)),
        rng.normal(0, 3, count),
        rng.normal(0, 0.7, (count, (degree + 1) ** 2, 3)),
    )
    return Gaussians(*(values.astype(np.float32) for values in arrays))
