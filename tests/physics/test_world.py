import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from hypersim.geometry.transforms import apply, from_rpy, from_xyzw, rigid
from hypersim.physics.solid import Convex, Solid
from hypersim.physics.world import CollisionMesh, World

CUBE = Convex.of_box((0.04, 0.04, 0.04), np.eye(4))


def drop(world, part):
    world.reset()
    world.add_floor()
    body = world.add(Solid((part,), 0.05, (2e-5,) * 3), from_rpy((0.3, 0.2, 0.1), (0, 0, 0.2)))
    world.advance(0.1)
    falling = not world.at_rest(body)
    world.advance(2.0)
    return falling, world.at_rest(body), world.pose(body)


@pytest.mark.parametrize("part", [CUBE, Convex(CUBE.points)], ids=["box", "hull"])
def test_a_dropped_body_comes_to_rest_on_the_floor_the_same_way_each_time(part):
    world = World()
    falling, resting, pose = drop(world, part)
    assert falling and resting
    assert pose[2, 3] == pytest.approx(0.02, abs=0.002)
    assert np.array_equal(drop(world, part)[2], pose)


def test_a_fixed_body_stays_in_the_air():
    world = World()
    body = world.add(Solid((CUBE,)), rigid(position=(0, 0, 1)), fixed=True)
    world.advance(0.5)
    assert world.pose(body)[2, 3] == 1


def test_turned_parts_collide_where_their_points_are(rng):
    world = World()
    turns = [*Rotation.random(10, rng=rng).as_matrix(), from_rpy((0.4, np.pi / 2, 0.1))[:3, :3]]
    for turn in turns:
        world.reset()
        part, pose = Convex.of_box((0.1, 0.2, 0.3), rigid(turn, (0.1, 0, 0))), rigid(position=(0, 0, 0.5))
        ground = world.add(Solid((Convex.of_box((4, 4, 1), rigid(position=(0, 0, -0.5))),)), np.eye(4), fixed=True)
        gap = world.distance(world.add(Solid((part,)), pose), ground, within=1)
        assert gap == pytest.approx(apply(pose, part.points)[:, 2].min(), abs=0.002)


def test_triangles_hold_up_a_body():
    world = World()
    world.add_triangles(CollisionMesh([[-1, -1, 0.5], [1, -1, 0.5], [0, 1, 0.5]], [[0, 1, 2]]))
    body = world.add(Solid((CUBE,), 0.05, (2e-5,) * 3), rigid(position=(0, 0, 0.6)))
    world.advance(1.0)
    assert world.pose(body)[2, 3] == pytest.approx(0.52, abs=0.003)


def test_a_body_is_where_it_was_put_whatever_its_rotation(rng):
    world = World()
    body = world.add(Solid((CUBE,)), np.eye(4))
    half_turns = [(1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 1, 0), (1, 1, 0, 0)]
    for quaternion in [*half_turns, *rng.normal(size=(50, 4))]:
        pose = from_xyzw(quaternion, rng.normal(size=3))
        world.move(body, pose)
        assert world.pose(body) == pytest.approx(pose, abs=1e-6)
