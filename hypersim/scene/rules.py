"""The paper's nineteen spatial constraints as the study writes them, and the order in which they resolve.

Directions are the robot's: left is +y, and front and bottom are its own side of the table, -x.
"""

import graphlib
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from hypersim.errors import InputError, unknown_name
from hypersim.settings import Settings

TABLE = "table"


def _pair(value: object) -> object:
    return (value, value) if isinstance(value, int | float) else value


def _listed(value: object) -> object:
    return (value,) if isinstance(value, str) else value


def _ascending(span: tuple[float, float]) -> tuple[float, float]:
    if span[0] > span[1]:
        raise InputError(f"a range is [low, high], not {list(span)}")
    return span


def _radians(angle: float) -> float:
    if abs(angle) > 2 * math.pi + 0.02:
        raise InputError(f"angles are radians; {angle:g} degrees is {math.radians(angle):.4f}")
    return angle


_Metres = Annotated[float, Field(ge=-5, le=5)]
_Gap = Annotated[float, Field(ge=0, le=5)]
_Radians = Annotated[float, AfterValidator(_radians)]
_Factor = Annotated[float, Field(ge=0.05, le=20)]
Metres = Annotated[tuple[_Metres, _Metres], BeforeValidator(_pair), AfterValidator(_ascending)]
Gap = Annotated[tuple[_Gap, _Gap], BeforeValidator(_pair), AfterValidator(_ascending)]
Radians = Annotated[tuple[_Radians, _Radians], BeforeValidator(_pair), AfterValidator(_ascending)]
Factors = Annotated[tuple[_Factor, _Factor], BeforeValidator(_pair), AfterValidator(_ascending)]
Names = Annotated[tuple[str, ...], BeforeValidator(_listed), Field(min_length=1)]


class Scale(Settings):
    """Resizes an object; its density stays."""

    object: str
    """The object or group."""
    range: Factors
    """The least and the greatest factor."""


class Pose2D(Settings):
    """Ranges of position and heading. One number is an exact value, and what is left out is free."""

    object: str
    """The object or group."""
    reference: str = TABLE
    """The object whose centre x and y are measured from."""
    x: Metres | None = None
    """Of the object's centre, away from the robot."""
    y: Metres | None = None
    """Of the object's centre, to the robot's left."""
    yaw: Radians | None = None
    """About the vertical."""


class Pose3D(Pose2D):
    """Ranges of all six coordinates. A loose object must still be within them once it has settled."""

    z: Gap | None = None
    """Of the object's lowest point above what it stands on."""
    roll: Radians | None = None
    """About x, applied first."""
    pitch: Radians | None = None
    """About y, applied second."""


class Within(Settings):
    """On the reference's top or, if it is a container, on its floor."""

    reference: str = TABLE
    """What holds the object."""
    margin: _Gap = 0.0
    """The least distance from the reference's edges or walls."""


class OnSurface(Within):
    """An object that is wider than the reference's top is centred on it."""

    object: str
    """The object or group."""


class AtEdge(OnSurface):
    """Near an edge of the reference, or a wall of a container. Two such constraints make a corner."""

    gap: Gap = (0.0, 0.02)
    """Between the object's outline and that edge."""


class Scatter(Within):
    """Several objects anywhere in the reference; they may fall on each other."""

    objects: Names
    """Objects and groups."""


class Apart(Scatter):
    """Several objects side by side in the reference."""

    clearance: _Gap = 0.005
    """The least distance between two outlines."""


class Obstacles(Within):
    """An object among others in the reference."""

    object: str
    """The object or group."""
    obstacles: Names
    """The objects and groups around it."""
    clearance: _Gap = 0.02
    """The least distance between the object's outline and an obstacle's."""
    within: float | None = Field(None, gt=0, le=5)
    """The greatest distance between the object's centre and an obstacle's."""


class Diagonal(Settings):
    """Past a corner of the reference, on whatever the reference stands on."""

    object: str
    """The object or group."""
    reference: str
    """Its neighbour."""
    gap: Gap = (0.02, 0.1)
    """Between the two outlines, along each direction named."""


class Beside(Diagonal):
    """To one side of the reference, on whatever the reference stands on."""

    offset: Metres | None = None
    """Between the two centres along the other axis. Left out, a fixed object is in line with the reference, and a
    loose one's centre is anywhere alongside it."""


Arguments = Scale | Pose2D | OnSurface | Scatter | Obstacles | Diagonal


class Constraint(Settings):
    """One constraint: its name, and under that its arguments."""

    scale: Scale | None = None
    """Scales the object within a range."""
    pose2D: Pose2D | None = None
    """Draws the object's position and yaw from ranges."""
    pose3D: Pose3D | None = None
    """Draws the object's position, height, roll, pitch and yaw from ranges."""
    place_on_surface: OnSurface | None = None
    """On top of the reference."""
    place_left_edge: AtEdge | None = None
    """Near the reference's left edge."""
    place_right_edge: AtEdge | None = None
    """Near the reference's right edge."""
    place_top_edge: AtEdge | None = None
    """Near the reference's edge that is farthest from the robot."""
    place_bottom_edge: AtEdge | None = None
    """Near the reference's edge that is nearest to the robot."""
    place_to_left: Beside | None = None
    """To the left of the reference."""
    place_to_right: Beside | None = None
    """To the right of the reference."""
    place_in_front: Beside | None = None
    """Between the reference and the robot."""
    place_behind: Beside | None = None
    """Beyond the reference."""
    place_front_left: Diagonal | None = None
    """In front of the reference and to its left."""
    place_front_right: Diagonal | None = None
    """In front of the reference and to its right."""
    place_back_left: Diagonal | None = None
    """Behind the reference and to its left."""
    place_back_right: Diagonal | None = None
    """Behind the reference and to its right."""
    random_placement: Scatter | None = None
    """Anywhere in the reference, heaps allowed."""
    no_overlapping: Apart | None = None
    """Anywhere in the reference, apart."""
    with_obstacles: Obstacles | None = None
    """In the reference, with obstacles around it."""

    @model_validator(mode="after")
    def _is_one(self) -> Self:
        given = [name for name, arguments in self if arguments is not None]
        if len(given) != 1:
            raise InputError(f"each entry of `layout` is one constraint with its arguments; this one has {len(given)}")
        return self


@dataclass(frozen=True)
class Rule:
    """A constraint at its place in the list. It prints as messages name it."""

    number: int
    name: str
    arguments: Arguments

    @property
    def subjects(self) -> tuple[str, ...]:
        """The objects and groups that it places."""
        if isinstance(self.arguments, Scatter):
            return self.arguments.objects
        obstacles = self.arguments.obstacles if isinstance(self.arguments, Obstacles) else ()
        return (self.arguments.object, *obstacles)

    @property
    def reference(self) -> str:
        return TABLE if isinstance(self.arguments, Scale) else self.arguments.reference

    def dependencies(self) -> Iterator[tuple[str, str]]:
        """Pairs of an object and one that must be placed before it."""
        yield from ((subject, self.reference) for subject in self.subjects)
        if isinstance(self.arguments, Obstacles) and self.arguments.within:
            yield from ((obstacle, self.arguments.object) for obstacle in self.arguments.obstacles)

    def __str__(self) -> str:
        names = self.subjects if isinstance(self.arguments, Scale | Pose2D) else (*self.subjects, self.reference)
        return f"layout[{self.number}] {self.name}({', '.join(names)})"


def rules_of(layout: Sequence[Constraint]) -> list[Rule]:
    """The constraints with their names and places."""
    return [Rule(i, name, given) for i, entry in enumerate(layout) for name, given in entry if given is not None]


def dependency_order(layout: Sequence[Constraint], counts: Mapping[str, int]) -> dict[str, set[str]]:
    """What each object needs placed first, in an order that allows it. Refuses unknown names and cycles."""
    needs: dict[str, dict[str, Rule]] = {name: {} for name in counts}
    for rule in rules_of(layout):
        if len(set(rule.subjects)) < len(rule.subjects):
            raise InputError(f"{rule} names an object twice")
        for subject, earlier in rule.dependencies():
            if subject not in counts:
                raise InputError(f"{rule}: {unknown_name('object', subject, counts)}")
            if earlier == TABLE:
                if isinstance(rule.arguments, Diagonal):
                    raise InputError(f"{rule} would be off the table; use an edge constraint or `pose2D`")
            elif earlier not in counts:
                raise InputError(f"{rule}: {unknown_name('reference', earlier, [*counts, TABLE])}")
            elif counts[earlier] != 1:
                raise InputError(f"{rule} is measured from {earlier!r}, which must be one object, not a group")
            else:
                needs[subject].setdefault(earlier, rule)
    try:
        return {name: set(needs[name]) for name in graphlib.TopologicalSorter(needs).static_order()}
    except graphlib.CycleError as error:
        cycle = [needs[subject][earlier] for earlier, subject in itertools.pairwise(error.args[1])]
        raise InputError(f"these constraints form a cycle: {'; '.join(map(str, cycle))}") from None
