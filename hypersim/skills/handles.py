"""Finds where a moving part can be held, from its shape alone."""

import functools

import numpy as np
from scipy.spatial import ConvexHull

from hypersim.geometry.transforms import apply
from hypersim.physics.solid import Convex, Solid
from hypersim.scene.grasps import Grasps, sample_part_grasps, stated_grasps
from hypersim.scene.model import ObjectJoint, ObjectModel

KEPT = 12
FINGER_ROOM = 0.012
"""The space that a finger needs beside a handle."""
STANDING_OUT = 0.05
"""A handle gains nothing more from standing farther out of its case than this."""
KNOB_LEVER = 0.015
"""A part whose centre is nearer its hinge than this is a knob, which is held across its axis."""


def is_knob(model: ObjectModel, index: int) -> bool:
    """Whether joint `index` of a model turns its part about that part's own middle."""
    joint = model.joints[index]
    return not joint.slides and _lever(joint.centre[None], joint.origin, joint.axis)[0] < KNOB_LEVER


def handle_grasps(model: ObjectModel, index: int, widest: float) -> Grasps:
    """Grasps, best first and in the part's frame, on the part that joint `index` of a model moves."""
    part = model.joints[index].part
    if len(part.grasps):
        stated = stated_grasps(part)
        return stated.select(stated.widths < widest)
    return _found_grasps(model.solid.parts, model.joints, index, widest)


@functools.lru_cache(maxsize=16)
def _found_grasps(case_parts: tuple[Convex, ...], joints: tuple[ObjectJoint, ...], index: int, widest: float) -> Grasps:
    """A handle has room for a finger on each side while the joint is closed, and stands well out of the case.

    The cache is keyed on shapes, since each episode has its own copy of a model, of another mass.
    """
    model = ObjectModel("", (), Solid(case_parts), joints=joints)
    joint = model.joints[index]
    grasps = sample_part_grasps(joint.part.solid, widest)
    pose = model.part_poses([each.closed for each in model.joints])[index]
    centres = apply(pose, grasps.centres)
    axes = grasps.axes @ pose[:3, :3].T
    case = ConvexHull(model.solid.points).equations
    solids = [case, *(ConvexHull(part.points).equations for part in model.whole().solid.parts)]
    has_room = np.ones(len(centres), bool)
    for side in (-1, 1):
        fingers = centres + side * axes * (grasps.widths / 2 + FINGER_ROOM / 2)[:, None]
        for planes in solids:
            has_room &= _outside(planes, fingers) > FINGER_ROOM / 3
    costs = 2 * grasps.slants + 2 * (1 - np.minimum(_outside(case, centres) / STANDING_OUT, 1))
    costs += _off_the_middle(joint.part, grasps)
    levers = _lever(centres, joint.origin, joint.axis)
    if is_knob(model, index):
        costs += levers / 0.005 + 5 * np.abs(axes @ joint.axis) + grasps.widths / 0.05
    elif not joint.slides and len(levers):
        costs += 3 * (1 - levers / levers.max())
    order = np.argsort(costs.round(4), kind="stable")
    order = order[has_room[order]][:KEPT]
    best = costs[order[0]] if len(order) else 0.0
    return Grasps(grasps.centres, grasps.axes, grasps.widths, costs - best, grasps.slants).select(order)


def _off_the_middle(part: ObjectModel, grasps: Grasps) -> np.ndarray:
    """The cost of lying near the edge of the material, from which the pads would slip."""
    depths = [-_outside(ConvexHull(convex.points).equations, grasps.centres) for convex in part.solid.parts]
    return 2 * (1 - np.minimum(np.max(depths, axis=0) / 0.008, 1))


def _outside(planes: np.ndarray, points: np.ndarray) -> np.ndarray:
    """How far each point lies outside a convex hull, by its farthest plane; negative inside."""
    return (points @ planes[:, :3].T + planes[:, 3]).max(axis=1)


def _lever(points: np.ndarray, origin: np.ndarray, axis: np.ndarray) -> np.ndarray:
    return np.linalg.norm(np.cross(points - origin, axis), axis=1)
