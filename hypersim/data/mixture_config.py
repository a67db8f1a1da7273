"""Settings of mixtures: which datasets a policy is trained on, and with what weights."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import Field, model_validator

from hypersim.errors import InputError
from hypersim.settings import Settings

DEMOS = "demos"
"""The name of each task's recorded dataset."""
START, CORRECTIONS = "start", "corrections"
"""The names, among a corrected mixture's inputs, of the weights that it trains on from and of their corrections."""
MAX_ROUNDS = 10
"""The layouts of so many rounds of corrections, of the largest size, still have seeds of their own."""
FULL_SHARE_CORRECTIONS = 40
"""Fewer corrections than this get a smaller share of the samples, so that a handful are not learnt by heart."""
UNKNOWN_MIXTURE = "unknown"
"""Stands for the mixture in the keys of a policy whose training data HyperSim does not know."""
_GO_WITH_CORRECTS = ("correction_share", "further_steps")


def earlier_corrections(round_number: int) -> str:
    """The name of an earlier round's corrections among a mixture's inputs. No dataset's name has a hyphen."""
    return f"{CORRECTIONS}-round{round_number}"


def is_corrections(name: str) -> bool:
    """Whether a corrected mixture's input is a dataset of corrections, of any round."""
    return name.partition("-")[0] == CORRECTIONS


class MixturePart(Settings):
    """One dataset of a mixture."""

    dataset: str
    """A dataset's name, such as `3dgs_ad_sim`, `demos` or one of the study's `datasets`."""
    task: str | None = None
    """The task whose dataset it is. Left out, it is the task that the policy is trained for."""
    scan: str | None = None
    """The scan that a dataset with a scanned background is drawn in. Left out, a policy is trained for each scan."""
    weight: float = Field(1, gt=0, le=1e6)
    """Samples come from the parts in proportion to their weights, whatever the datasets' sizes."""
    episodes: int | None = Field(None, ge=1, le=1_000_000)
    """How many episodes to train on, if not all. With one `subset_seed`, a smaller set is part of every larger one."""

    @property
    def name(self) -> str:
        """The part's name in curves, metrics and lineage, such as `stack.3dgs_ad_sim.kitchen`."""
        return ".".join(word for word in (self.task, self.dataset, self.scan) if word)


class MixtureSettings(Settings):
    """What a policy is trained on: any datasets by weight, or the paper's equation 3 as `sim`, `demos` and `alpha`."""

    data: tuple[MixturePart, ...] = Field((), max_length=100)
    """The datasets, each with its task, scan and weight."""
    sim: str | None = None
    """Instead of `data`: the simulated dataset."""
    demos: int = Field(0, ge=0, le=1_000_000)
    """Instead of `data`: how many of the task's demonstrations."""
    alpha: float = Field(0.9, gt=0, lt=1)
    """With both `sim` and `demos`, the probability that a sample comes from simulation, whatever the sets' sizes."""
    subset_seed: int = Field(0, ge=0)
    """Seeds the choice of training and validation episodes."""
    corrects: str | None = None
    """Another mixture. Training then goes on from that one's weights, and adds the expert's corrections of them.
    If that mixture is a corrected one itself, this is a further round, which keeps the earlier rounds' corrections."""
    correction_share: float = Field(0.5, ge=0, lt=1)
    """With `corrects`: the corrections' share of the samples or, with `alpha`, of the simulated ones. 0 is the control,
    which trains on without them."""
    further_steps: float = Field(2.5, gt=0, le=100)
    """With `corrects`: how long to train on, as a multiple of the policy's `steps`."""

    @classmethod
    def from_manifest(cls, recorded: Mapping[str, Any]) -> Self:
        """A checkpoint's mixture. A manifest holds even the unused settings, at the defaults of its release."""
        unused = () if recorded.get("corrects") else _GO_WITH_CORRECTS
        return cls.model_validate({name: value for name, value in recorded.items() if name not in unused})

    @property
    def parts(self) -> dict[str, MixturePart]:
        """The datasets by name, whichever way they were written. The paper's form names them `sim` and `demos`."""
        parts = {part.name: part for part in self.data}
        if self.sim:
            parts["sim"] = MixturePart(dataset=self.sim, weight=self.alpha)
        if self.demos:
            parts[DEMOS] = MixturePart(dataset=DEMOS, weight=1 - self.alpha, episodes=self.demos)
        return parts

    def with_corrections(self, episodes: Mapping[str, int]) -> dict[str, MixturePart]:
        """The `parts`, and among them datasets of so many corrections each, in which every episode weighs the same."""
        total = sum(episodes.values())
        share = self.correction_share * min(total / FULL_SHARE_CORRECTIONS, 1)
        parts = self.parts
        giving_way = ["sim"] if self.sim else list(parts)
        weight = share * sum(parts[name].weight for name in giving_way)
        for name in giving_way:
            parts[name] = parts[name].model_copy(update={"weight": (1 - share) * parts[name].weight})
        for name, count in episodes.items():
            parts[name] = MixturePart(dataset=name).model_copy(update={"weight": weight * (count / total)})
        return parts

    def steps(self, policy_steps: int) -> int:
        """How many optimiser steps a training on this mixture takes."""
        return max(round(policy_steps * self.further_steps), 1) if self.corrects else policy_steps

    @model_validator(mode="after")
    def _corrects_if_it_says_how(self) -> Self:
        for name in _GO_WITH_CORRECTS:
            if not self.corrects and getattr(self, name) != MixtureSettings.model_fields[name].default:
                raise InputError(f"`{name}` goes with `corrects`, which names the mixture to train on from")
        for name in (CORRECTIONS, START):
            if self.corrects and name in self.parts:
                raise InputError(f"a corrected mixture has an input `{name}` of its own, so rename that dataset")
        return self

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        default_alpha = MixtureSettings.model_fields["alpha"].default
        if self.data and (self.sim or self.demos or self.alpha != default_alpha):
            raise InputError("give either `data`, with a `weight` for each dataset, or `sim`, `demos` and `alpha`")
        if not self.parts:
            raise InputError("a mixture needs `data`, or else `sim`, `demos` or both")
        names = [part.name for part in self.data]
        for name in names:
            if names.count(name) > 1:
                raise InputError(f"{name} is listed twice; give it one entry, with a larger `weight`")
        return self
