"""All that the constraints ask of each object, gathered once before any layout is drawn."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hypersim.errors import InputError
from hypersim.scene.catalog import choices
from hypersim.scene.config import SceneSettings
from hypersim.scene.constraints import Bodies, PosedObject, inside, positions
from hypersim.scene.model import ObjectModel
from hypersim.scene.rules import TABLE, Apart, Diagonal, Obstacles, Rule, Within, dependency_order, rules_of

Span = tuple[float, float]
ANGLES = ("roll", "pitch", "yaw")
LEAST_GAP = 0.002
"""Between two outlines, where no constraint asks for another distance."""


@dataclass(frozen=True, eq=False)
class ObjectConstraints:
    """What is asked of one object, or of each member of a group."""

    name: str
    count: int
    fixed: bool
    models: list[str]
    rules: list[Rule]
    holders: tuple[str, ...]
    """What it stands on, then what that stands on, down to the table."""
    spans: dict[str, Span]
    """The ranges of scale (`range`), `z`, `roll`, `pitch` and `yaw` that all its rules allow, where any has one."""

    @cached_property
    def members(self) -> list[str]:
        return [self.name] if self.count == 1 else [f"{self.name}.{i}" for i in range(self.count)]

    def positions(self, body: PosedObject, others: Bodies) -> dict[str, np.ndarray]:
        """The positions that each rule leaves, under the words that name it in a message."""
        planes = {str(rule): positions(rule, body, others) for rule in self.rules}
        if not any(isinstance(rule.arguments, Within) for rule in self.rules):
            planes[f"staying within {self.holders[0]!r}"] = inside(body, others[self.holders[0]])
        return planes

    def setting(self, *fields: str) -> list[Rule]:
        """The rules that bound any of these fields."""
        return _setting(self.rules, *fields)

    def clearance(self, other: "ObjectConstraints") -> float | None:
        """The least distance between two outlines at the same height, or None if they may be heaped."""
        shared = [rule for rule in self.rules if rule in other.rules]
        stated = [gap for rule in shared if (gap := _clearance(rule, self.name, other.name)) is not None]
        if stated:
            return max(stated)
        if any(rule.name == "random_placement" for rule in shared) and not (self.fixed or other.fixed):
            return None
        placed_by = [a for a, b in ((self, other), (other, self)) for r in a.rules if _is_beside(r, b.name)]
        return 0.0 if placed_by else LEAST_GAP


def gather(scene: SceneSettings, catalog: Mapping[str, ObjectModel]) -> dict[str, ObjectConstraints]:
    """Each object's constraints, in the order of placing: dependencies first, then whatever is hardest to fit."""
    needs = dependency_order(scene.layout, {name: entry.count for name, entry in scene.objects.items()})
    rules, by_object = rules_of(scene.layout), dict[str, ObjectConstraints]()
    for name in needs:
        entry, own = scene.objects[name], [rule for rule in rules if name in rule.subjects]
        spans = {field: span for field in ("range", "z", *ANGLES) if (span := _common_span(own, field))}
        by_object[name] = ObjectConstraints(
            name, entry.count, entry.fixed, choices(catalog, name), own, _holders(own, by_object), spans
        )

    def ease(name: str) -> tuple[bool, bool, float, str]:
        required = by_object[name]
        area = max(np.ptp(catalog[key].solid.points[:, :2], axis=0).prod() for key in required.models)
        return not required.fixed, not required.setting("x", "y", "gap"), -area, name

    ordered: dict[str, ObjectConstraints] = {}
    while len(ordered) < len(by_object):
        name = min((name for name in by_object if name not in ordered and needs[name] <= ordered.keys()), key=ease)
        ordered[name] = by_object[name]
    return ordered


def listing(rules: Iterable[object]) -> str:
    return " and ".join(map(str, rules))


def _setting(rules: list[Rule], *fields: str) -> list[Rule]:
    return [rule for rule in rules if any(getattr(rule.arguments, field, None) for field in fields)]


def _holders(rules: list[Rule], earlier: Mapping[str, ObjectConstraints]) -> tuple[str, ...]:
    holding = [rule for rule in rules if isinstance(rule.arguments, Within)]
    if len({rule.reference for rule in holding}) > 1:
        raise InputError(f"an object stands on one thing, so these cannot hold together: {listing(holding)}")
    if holding and (holder := holding[0].reference) != TABLE:
        return (holder, *earlier[holder].holders)
    neighbours = [rule.reference for rule in rules if isinstance(rule.arguments, Diagonal)]
    return earlier[neighbours[0]].holders if neighbours and not holding else (TABLE,)


def _common_span(rules: list[Rule], field: str) -> Span | None:
    """Angles are compared around the circle; where they overlap in two arcs, the longer one is kept."""
    bounding = _setting(rules, field)
    if not bounding:
        return None
    turns = [k * math.tau for k in range(-2, 3)] if field in ANGLES else [0.0]
    (low, high), *rest = sorted((getattr(rule.arguments, field) for rule in bounding), key=lambda s: s[1] - s[0])
    for start, end in rest:
        overlaps = [(max(low, start + turn), min(high, end + turn)) for turn in turns]
        low, high = max(overlaps, key=lambda span: span[1] - span[0])
        if low > high:
            raise InputError(f"these allow no common `{field}`: {listing(bounding)}")
    return low, high


def _clearance(rule: Rule, a: str, b: str) -> float | None:
    arguments = rule.arguments
    if isinstance(arguments, Apart) or (isinstance(arguments, Obstacles) and arguments.object in (a, b)):
        return arguments.clearance
    return None


def _is_beside(rule: Rule, name: str) -> bool:
    return isinstance(rule.arguments, Diagonal) and rule.reference == name
