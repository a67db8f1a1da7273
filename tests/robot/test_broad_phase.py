import numpy as np
import pytest

from hypersim.geometry.transforms import from_rpy
from hypersim.physics.solid import Convex, Solid
from hypersim.physics.world import World
from hypersim.robot.broad_phase import BoxSet


@pytest.mark.parametrize("within", [0.0, 0.03])
def test_every_pair_that_is_near_is_found_and_most_others_are_not(within):
    rng, world = np.random.default_rng(0), World()
    solids = [Solid(tuple(Convex(rng.normal(0, 0.02, (8, 3)) + 0.04 * i) for i in range(2))) for _ in range(24)]
    poses = np.array([from_rpy(rng.uniform(-3, 3, 3), rng.uniform(-0.2, 0.2, 3)) for _ in solids])
    bodies = [world.add(solid, pose, fixed=True) for solid, pose in zip(solids, poses, strict=True)]
    near = [[i, j] for i in range(12) for j in range(12) if world.distance(bodies[i], bodies[12 + j], within) <= within]
    found = BoxSet(solids[:12]).near_pairs(poses[:12], BoxSet(solids[12:]), poses[12:], within)
    assert near
    assert all(pair in found for pair in near)
    assert len(found) < 12 * 12 / 2
