"""Letting a drawn layout come to rest, and checking that its constraints still hold."""

import itertools
import math
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from hypersim.physics.world import World
from hypersim.scene import halfplanes
from hypersim.scene.constraints import Bodies, PosedObject, group_of
from hypersim.scene.object_constraints import ANGLES, ObjectConstraints, listing
from hypersim.scene.rules import TABLE

TOLERANCE, ANGLE_TOLERANCE = 0.001, 0.02
"""How far a settled object may miss a constraint or sink into another, in metres and radians."""
_SKIN = 0.002
"""pybullet pads each convex hull by a millimetre, so two of them rest this far apart."""
_PERIOD, _MOST_PERIODS, _FINE_STEPS = 0.1, 40, 36
_STILL, _STILL_ANGLE = 2e-4, 0.01


def settle(world: World, bodies: Bodies) -> tuple[dict[str, PosedObject], int, str | None]:
    """The bodies after two still periods in a row, the periods that took, and what went wrong if anything did."""
    world.reset()
    ids = {name: world.add(body.model.solid, body.pose, body.placement.fixed) for name, body in bodies.items()}
    loose = [name for name, body in bodies.items() if not body.placement.fixed]
    poses = np.array([bodies[name].pose for name in loose]).reshape(-1, 4, 4)
    periods = still = 0
    while still < 2:
        if periods - still > 2:
            _creep(world, {ids[name]: pose for name, pose in zip(loose, poses, strict=True)})
        else:
            world.advance(_PERIOD)
        last, poses = poses, np.array([world.pose(ids[name]) for name in loose]).reshape(-1, 4, 4)
        moving = (np.abs(poses - last) > (_STILL_ANGLE,) * 3 + (_STILL,)).any(axis=(1, 2))
        periods, still = periods + 1, 0 if moving.any() else still + 1
        if moving.any() and (periods >= _MOST_PERIODS or poses[:, 2, 3].min() < 0):
            return dict(bodies), periods, f"{group_of(loose[moving.argmax()])!r} does not come to rest"
    settled = dict(bodies)
    for name, pose in zip(loose, poses, strict=True):
        settled[name] = PosedObject(replace(bodies[name].placement, cell_from_object=pose), bodies[name].model)
    for a, b in itertools.combinations(bodies, 2):
        if (a in loose or b in loose) and world.distance(ids[a], ids[b]) < -TOLERANCE:
            return settled, periods, f"{group_of(b)!r} sinks into {group_of(a)!r}"
    return settled, periods, None


def _creep(world: World, poses: Mapping[int, np.ndarray]) -> None:
    """One period from rest, in finer steps, so that what falls neither bounces nor lodges in what it lands on."""
    for body, pose in poses.items():
        world.move(body, pose)
    for _ in range(_FINE_STEPS):
        world.advance(_PERIOD / _FINE_STEPS)


def violations(by_object: Mapping[str, ObjectConstraints], drawn: Bodies, settled: Bodies) -> Iterator[str]:
    """The constraints that held when the layout was drawn and no longer do."""
    for name, body in settled.items():
        if name == TABLE:
            continue
        required = by_object[group_of(name)]
        for words, planes in required.positions(body, settled).items():
            if not halfplanes.contains(planes, body.centre, TOLERANCE):
                yield words
        lift = body.heights[0] - settled[required.holders[0]].region.height
        low, high = required.spans.get("z", (-math.inf, 0 if required.clearance(required) is not None else math.inf))
        if not low - TOLERANCE <= lift <= high + TOLERANCE + _SKIN:
            yield listing(required.setting("z")) or f"{required.name!r} standing on {required.holders[0]!r}"
        if not _turned_as_asked(required, drawn[name].pose, body.pose):
            yield listing(required.setting(*ANGLES))
    for a, b in itertools.combinations((name for name in settled if name != TABLE), 2):
        first, second = by_object[group_of(a)], by_object[group_of(b)]
        gap = first.clearance(second)
        near = gap and settled[a].outline.distance(settled[b].outline) < gap - TOLERANCE
        if near and in_the_way(first, settled[a], second, settled[b]):
            yield f"the clearance between {first.name!r} and {second.name!r}"


def in_the_way(first: ObjectConstraints, a: PosedObject, second: ObjectConstraints, b: PosedObject) -> bool:
    """Whether two objects' outlines must keep apart: neither holds the other, and one may be at the other's height."""
    if first.name in second.holders or second.name in first.holders:
        return False
    lower, upper = sorted((a, b), key=lambda body: body.heights[0])
    may_fall = first.holders == second.holders and not upper.placement.fixed
    return may_fall or upper.heights[0] < lower.heights[1]


def _turned_as_asked(required: ObjectConstraints, drawn: np.ndarray, settled: np.ndarray) -> bool:
    if np.abs(drawn - settled)[:3, :3].max() < ANGLE_TOLERANCE / 2 or not required.setting(*ANGLES):
        return True
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Gimbal lock")  # One of many equal triples is as good as another.
        roll, pitch, yaw = Rotation.from_matrix(settled[:3, :3]).as_euler("xyz")
    triples = [(roll, pitch, yaw)]
    if "pitch" in required.spans:
        triples.append((roll + math.pi, math.pi - pitch, yaw + math.pi))
    spans = [required.spans.get(name, (0, math.tau)) for name in ANGLES]
    return any(all(_on_arc(angle, *span) for angle, span in zip(triple, spans, strict=True)) for triple in triples)


def _on_arc(angle: float, low: float, high: float) -> bool:
    return (angle - low + ANGLE_TOLERANCE) % math.tau <= high - low + 2 * ANGLE_TOLERANCE
