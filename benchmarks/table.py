"""Results, and their tables in Markdown."""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Figure:
    """Repeated measurements of one thing."""

    values: Sequence[float]
    peak: int = 0
    """Resident bytes, if they were measured."""
    note: str = ""
    facts: Mapping[str, float] = field(default_factory=dict)
    """As `Samples.facts`."""

    @property
    def median(self) -> float:
        return statistics.median(self.values)


@dataclass(frozen=True)
class Comparison:
    """Two rates. A side that could not run has the reason in place of its figure."""

    work: str
    unit: str
    ours: Figure | str
    against: str
    theirs: Figure | str
    target: float
    """The least ratio of ours to theirs."""

    HEADER = ("Work", "Unit", "HyperSim", "Against", "Its rate", "Ratio", "Target", "Peak MB, each")

    @property
    def met(self) -> bool | None:
        if isinstance(self.ours, str) or isinstance(self.theirs, str):
            return None
        return self.ours.median / self.theirs.median >= self.target

    @property
    def sides(self) -> tuple[Figure | str, ...]:
        return self.ours, self.theirs

    def cells(self) -> tuple[str, ...]:
        ours, theirs, ratio = self.ours, self.theirs, "–"
        if isinstance(ours, Figure) and isinstance(theirs, Figure):
            low, high = min(ours.values) / max(theirs.values), max(ours.values) / min(theirs.values)
            ratio = f"**{_number(ours.median / theirs.median)} ×**{_spread(low, high)}"
        peaks = " / ".join(_megabytes(side) for side in self.sides)
        target = f"≥ {self.target:g} ×{_VERDICTS[self.met]}"
        return self.work, self.unit, _figure(ours), self.against, _figure(theirs), ratio, target, peaks


@dataclass(frozen=True)
class Limit:
    """One figure, and the bound that it should keep."""

    work: str
    unit: str
    figure: Figure | str
    bound: float
    at_least: bool = False

    HEADER = ("Work", "Unit", "HyperSim", "Target")

    @property
    def met(self) -> bool | None:
        if isinstance(self.figure, str):
            return None
        return self.figure.median >= self.bound if self.at_least else self.figure.median < self.bound

    @property
    def sides(self) -> tuple[Figure | str, ...]:
        return (self.figure,)

    def cells(self) -> tuple[str, ...]:
        target = f"{'≥' if self.at_least else '<'} {self.bound:g}{_VERDICTS[self.met]}"
        return self.work, self.unit, _figure(self.figure), target


@dataclass(frozen=True)
class Generator:
    """What one maker of episodes draws, and how fast. It has no target of its own."""

    name: str
    images: Figure | str
    """A core-second."""

    HEADER = ("Generator", "Images a core-second", "Episodes a core-second", "Triangles", "Splats", "Peak MB")

    @property
    def met(self) -> bool | None:
        return None if isinstance(self.images, str) else True

    @property
    def sides(self) -> tuple[Figure | str, ...]:
        return (self.images,)

    def cells(self) -> tuple[str, ...]:
        if isinstance(self.images, str):
            return self.name, _figure(self.images), "–", "–", "–", "–"
        facts = self.images.facts
        episodes = _number(self.images.median / facts["images_an_episode"])
        counts = (f"{facts[name]:,.0f}" for name in ("triangles", "splats"))
        return self.name, _figure(self.images), episodes, *counts, _megabytes(self.images)


Row = Comparison | Limit | Generator
_VERDICTS = {True: ", met", False: ", **missed**", None: ""}


def markdown(rows: Sequence[Row]) -> str:
    """A table for each kind of row, then what the sides noted. What several rows repeat is printed once."""
    blocks = []
    for kind in (Comparison, Generator, Limit):
        if cells := dict.fromkeys(row.cells() for row in rows if isinstance(row, kind)):
            blocks.append("\n".join(map(_line, [kind.HEADER, ["---"] * len(kind.HEADER), *cells])))
    notes = dict.fromkeys(side.note for row in rows for side in row.sides if isinstance(side, Figure) and side.note)
    blocks.append("\n".join(f"- {note}" for note in notes))
    return "\n\n".join(blocks).strip() + "\n"


def _line(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _spread(low: float, high: float) -> str:
    return f" ({_number(low)}–{_number(high)})" if low != high else ""


def _figure(side: Figure | str) -> str:
    if isinstance(side, str):
        return f"not run: {side}"
    return _number(side.median) + _spread(min(side.values), max(side.values))


def _megabytes(side: Figure | str) -> str:
    return f"{side.peak / 1e6:,.0f}" if isinstance(side, Figure) and side.peak else "–"
