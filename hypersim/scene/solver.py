"""Draws layouts that satisfy a task's constraints.

Objects are placed in dependency order. Each draws a scale and an orientation, then a position from the set that
its constraints leave, clear of what is already there. The layout is settled under physics and checked again; a
dead end starts it afresh.
"""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np
import shapely

from hypersim.errors import InputError
from hypersim.geometry.transforms import from_rpy, rigid
from hypersim.physics.world import World
from hypersim.scene import halfplanes
from hypersim.scene.config import SceneSettings, SurfaceSettings
from hypersim.scene.constraints import Bodies, PosedObject, group_of
from hypersim.scene.layout import Layout, Placement
from hypersim.scene.model import ObjectModel
from hypersim.scene.object_constraints import ObjectConstraints, Span, gather, listing
from hypersim.scene.rules import TABLE
from hypersim.scene.settle import in_the_way, settle, violations
from hypersim.scene.surface import table_model

_DRAWS, _POSITIONS = 30, 16
"""An object tries this many orientations, each at this many positions, before the layout starts afresh."""
_EFFORT, _EFFORT_PER_OBJECT = 5000, 100
"""After this much work a layout is given up. One orientation drawn, or one body simulated for a period, is 1."""
_STREAM = 0x1A70


class _DeadEnd(Exception):
    """This try cannot be completed; the message names the constraints at fault."""


class LayoutSolver:
    """A layout depends on its seed alone."""

    def __init__(self, scene: SceneSettings, catalog: Mapping[str, ObjectModel], surface: SurfaceSettings) -> None:
        self._catalog = catalog
        self._objects = scene.objects
        self._constraints = gather(scene, catalog)
        self._names = [member for name in scene.objects for member in self._constraints[name].members]
        model, pose = table_model(surface)
        self._table = PosedObject(Placement(TABLE, TABLE, pose, fixed=True), model)
        self._spent = 0

    @cached_property
    def _world(self) -> World:
        return World()

    def solve(self, index: int, seed: int) -> Layout:
        """A settled layout, with its objects in the study's order."""
        rng, dead_ends = np.random.default_rng([seed, _STREAM]), Counter[str]()
        self._spent = 0
        while self._spent < _EFFORT + _EFFORT_PER_OBJECT * len(self._names):
            try:
                bodies = self._settled(self._drawn(rng))
            except _DeadEnd as dead_end:
                dead_ends[str(dead_end)] += 1
            else:
                return Layout(index, seed, tuple(bodies[name].placement for name in self._names))
        reasons = "".join(f"\n  {reason} ({count} tries)" for reason, count in dead_ends.most_common(3))
        raise InputError(f"no layout found in {dead_ends.total()} tries:{reasons}")

    def _drawn(self, rng: np.random.Generator) -> dict[str, PosedObject]:
        bodies = {TABLE: self._table}
        for required in self._constraints.values():
            order = rng.permutation(len(required.models))
            for i, name in enumerate(required.members):
                bodies[name] = self._place(required, name, required.models[order[i % len(order)]], bodies, rng)
        return bodies

    def _place(
        self, required: ObjectConstraints, name: str, key: str, others: Bodies, rng: np.random.Generator
    ) -> PosedObject:
        blockers = Counter[str]()
        for _ in range(_DRAWS):
            self._spent += 1 + len(others) // 12
            body = self._oriented(required, name, key, others, rng)
            planes = required.positions(body, others)
            polygon = halfplanes.corners(np.concatenate(list(planes.values())))
            if len(polygon):
                spots = halfplanes.sample(polygon, _POSITIONS, rng).round(7)
                if placed := self._at_free_spot(required, body, spots, others, blockers):
                    return placed
        if blockers:
            crowd = [self._constraints[name] for name in sorted(blockers)]
            rules = dict.fromkeys(str(rule) for other in (required, *crowd) for rule in other.rules)
            cause = f" under {listing(rules)}" if rules else ""
            raise _DeadEnd(f"{required.name!r} finds no room beside {listing(map(repr, sorted(blockers)))}{cause}")
        raise _DeadEnd(f"{required.name!r} has no position that satisfies {listing(_least_conflict(planes))}")

    def _oriented(
        self, required: ObjectConstraints, name: str, key: str, others: Bodies, rng: np.random.Generator
    ) -> PosedObject:
        """The object at its height, above the origin."""
        free: dict[str, Span] = {"range": (1, 1), "z": (0, 0), "roll": (0, 0), "pitch": (0, 0)}
        free["yaw"] = (0, 0) if required.fixed else (-math.pi, math.pi)
        scale, lift, *rpy = (rng.uniform(*required.spans.get(field, span)) for field, span in free.items())
        jointed = self._catalog[key].scaled(scale)
        ranges = self._objects[required.name].joints or {}
        joints = tuple(
            float(np.clip(rng.uniform(*ranges[joint.name]), *joint.limits)) if joint.name in ranges else joint.closed
            for joint in jointed.joints
        )
        model = jointed.whole(joints)
        pose = from_rpy(rpy)
        pose[2, 3] = others[required.holders[0]].region.height + lift - (model.solid.points @ pose[2, :3]).min()
        return PosedObject(Placement(name, key, pose, scale, required.fixed, joints), model)

    def _at_free_spot(
        self, required: ObjectConstraints, body: PosedObject, spots: np.ndarray, others: Bodies, blockers: Counter[str]
    ) -> PosedObject | None:
        """The body at the first spot that is clear, above whatever it may be heaped on."""
        outlines, free, heap = shapely.polygons(body.shape + spots[:, None]), np.ones(len(spots), bool), []
        for name, other in others.items():
            if name != TABLE and in_the_way(required, body, neighbour := self._constraints[group_of(name)], other):
                gap = required.clearance(neighbour)
                if gap is None:
                    heap.append(other)
                elif (near := shapely.dwithin(outlines, other.outline, gap)).any():
                    blockers[neighbour.name] += 1
                    free &= ~near
        if not free.any():
            return None
        first = free.argmax()
        tops = [other.heights[1] + 0.002 for other in heap if other.outline.dwithin(outlines[first], 0.002)]
        move = rigid(position=(*spots[first], max([body.heights[0], *tops]) - body.heights[0]))
        return PosedObject(replace(body.placement, cell_from_object=move @ body.pose), body.model)

    def _settled(self, drawn: Bodies) -> Bodies:
        bodies, periods, fault = settle(self._world, drawn)
        self._spent += (periods + 4) * len(bodies)
        if fault:
            raise _DeadEnd(fault)
        if broken := next(violations(self._constraints, drawn, bodies), None):
            raise _DeadEnd(f"{broken} no longer holds once the objects have settled")
        return bodies


def _least_conflict(planes: Mapping[str, np.ndarray]) -> list[str]:
    """Sets with no common position, none of which could be left out."""
    kept = list(planes)
    for words in planes:
        rest = [planes[other] for other in kept if other != words]
        if rest and not len(halfplanes.corners(np.concatenate(rest))):
            kept.remove(words)
    return kept
