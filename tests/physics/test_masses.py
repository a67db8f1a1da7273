import numpy as np
import pytest
from trimesh.convex import convex_hull

from hypersim.physics.masses import Masses


@pytest.mark.parametrize("seed", range(5))
def test_a_hull_has_the_volume_centre_and_inertia_that_trimesh_gives(seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(20, 3)) * rng.uniform(0.01, 0.1, 3) + rng.normal(size=3)
    ours, theirs = Masses.of_hull(points), convex_hull(points)
    assert (ours.total, *ours.centre) == pytest.approx((theirs.volume, *theirs.center_mass))
    assert ours.moments == pytest.approx(np.diag(theirs.moment_inertia), rel=1e-5)
    assert Masses.of_inertia(theirs.volume, theirs.moment_inertia).moments == pytest.approx(ours.moments, rel=1e-5)
