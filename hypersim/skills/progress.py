"""A task in one episode: its skills, which of them are due, and the one test of success.

Nothing here remembers what has happened. It is all read from the scene, so the expert can take over anywhere.
"""

import functools
import importlib
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from hypersim.errors import InputError
from hypersim.plugins import Plugin
from hypersim.scene.scene_object import SceneObject
from hypersim.skills import predicates
from hypersim.skills.config import PredicateSettings, SubtaskSettings
from hypersim.skills.scene import Scene, SceneArm
from hypersim.skills.sequences import SubtaskSequence, sequences_of, stages_of
from hypersim.skills.skill import Skill, Subtask
from hypersim.skills.table import SKILLS


@dataclass(frozen=True, eq=False)
class Assignment:
    """A skill with the arm that does it."""

    skill: Skill
    scene: Scene
    """The scene, with that arm as its `arm`."""
    stage: int
    """Its place in time. Skills that run together share one."""

    @property
    def subtask(self) -> int:
        """Its index in the task's `subtasks`."""
        return self.skill.subtask.index

    def is_done(self) -> bool:
        return self.skill.is_done(self.scene)

    def at_bottleneck(self) -> bool:
        return self.skill.at_bottleneck(self.scene)


class TaskProgress:
    """Made at the start of an episode, from the scene as the layout left it."""

    def __init__(
        self,
        subtasks: Sequence[SubtaskSettings],
        success: Sequence[PredicateSettings],
        any_order: bool,
        radius: float,
        goal: int,
        scene: Scene,
    ) -> None:
        self._subtasks = subtasks
        self._any_order = any_order
        self._radius = radius
        self._goal = goal
        self._scene = scene
        self._sequences = [self._assign(sequence) for sequence in sequences_of(subtasks)]
        self.assignments = sorted((each for run in self._sequences for each in run), key=lambda each: each.subtask)
        """Every skill, in the order of the subtasks."""
        self._predicates = [(settings, self._predicate(settings)) for settings in success]
        self._undone_by = [self._later_on_same_part(index) for index in range(len(self._sequences))]

    def of_subtask(self, index: int) -> Assignment:
        """The first skill of a subtask."""
        return next(each for each in self.assignments if each.subtask == index)

    def openers(self) -> list[Assignment]:
        """The skills that the task may begin with."""
        firsts = [sequence[0] for sequence in self._sequences]
        return firsts if self._any_order else [each for each in firsts if each.stage == 0]

    def is_finished(self, assignment: Assignment) -> bool:
        """Whether the sequence that a skill belongs to, such as a pick and its place, has its result."""
        return _first_missing(next(run for run in self._sequences if assignment in run)) is None

    def succeeded(self) -> bool:
        """The task's `success` predicates all hold or, if it has none, every subtask's result does."""
        if self._predicates:
            return all(test() for _, test in self._predicates)
        lasting = (run for run, undone_by in zip(self._sequences, self._undone_by, strict=True) if undone_by is None)
        return all(_first_missing(run) is None for run in lasting)

    def unmet(self) -> list[str]:
        """The `success` predicates that do not hold, in words."""
        return [
            f"success[{index}] ({settings.test})"
            for index, (settings, test) in enumerate(self._predicates)
            if not test()
        ]

    def due(self) -> list[Assignment]:
        """What to do now: one skill, two that run together, or none once all are done."""
        nexts = [_next_in(run) for run in self._sequences]
        waiting = [
            each
            for index, (each, undone_by) in enumerate(zip(nexts, self._undone_by, strict=True))
            if each is not None and (undone_by is None or any(nexts[index + 1 : undone_by]))
        ]
        busy_arms = {each.scene.arm for each in waiting if each.skill.held is not None}
        waiting = [each for each in waiting if each.skill.held is not None or each.scene.arm not in busy_arms]
        if len(waiting) < 2:
            return waiting
        first = min(waiting, key=_distance if self._any_order else lambda each: each.stage)
        return [each for each in waiting if each.stage == first.stage]

    def _assign(self, sequence: SubtaskSequence) -> list[Assignment]:
        subtasks, stages = self._subtasks, stages_of(self._subtasks)
        sharing = Counter((str(each.do), self._find(each.target)) for each in subtasks)
        first_target = self._find(subtasks[sequence.subtasks[0]].target)
        arm = self._arm(sequence.arm, first_target)
        held = None
        assignments = []
        for index, following in zip(sequence.subtasks, [*sequence.subtasks[1:], None], strict=True):
            settings = subtasks[index]
            target = self._find(settings.target)
            destination = self._find(settings.to) if settings.to else None
            next_skill = None if following is None else str(subtasks[following].do)
            shared_by = sharing[str(settings.do), target]
            subtask = Subtask(index, settings, target, held, destination, self._radius, next_skill, shared_by)
            for turn, skill_class in enumerate(_skill_classes(settings.do)):
                if turn:
                    arm = self._scene.arms[1 - arm.index]
                scene = replace(self._scene, arm=arm)
                assignments.append(Assignment(skill_class(subtask, scene), scene, stages[index]))
            held = first_target
        return assignments

    def _arm(self, name: str | None, target: SceneObject) -> SceneArm:
        """The named arm, or else the one whose tool starts nearer the target."""
        named = [arm for arm in self._scene.arms if arm.model.name == name]
        return min(named or self._scene.arms, key=lambda arm: math.dist(arm.home_pose[:3, 3], target.state.position))

    def _find(self, names: Sequence[str]) -> SceneObject:
        return self._scene[names[self._goal % len(names)]]

    def _predicate(self, settings: PredicateSettings) -> Callable[[], bool]:
        test = settings.test.load() if isinstance(settings.test, Plugin) else getattr(predicates, f"is_{settings.test}")
        bodies = [self._find(names) for names in (settings.object, settings.target) if names]
        return functools.partial(test, self._scene, *bodies, **settings.options)

    def _later_on_same_part(self, index: int) -> int | None:
        """The later sequence that undoes this one, as closing a drawer undoes opening it.

        Such a sequence is due only while one between the two is unfinished, and its result need not last.
        """
        part = self._sequences[index][0].skill.target
        if part.base is part:
            return None
        later = range(index + 1, len(self._sequences))
        return next((other for other in later if self._sequences[other][0].skill.target is part), None)


def _first_missing(sequence: list[Assignment]) -> int | None:
    """The index of the first skill whose result must last and does not hold. The last skill's always must."""
    for index, each in enumerate(sequence):
        if (each.skill.lasts or each is sequence[-1]) and not each.is_done():
            return index
    return None


def _next_in(sequence: list[Assignment]) -> Assignment | None:
    """The skill to go on with. If the hand has lost its object, that is the pick again."""
    missing = _first_missing(sequence)
    if missing is None:
        return None
    passing = [index for index in range(missing) if not sequence[index].skill.lasts]
    for index, following in reversed(list(zip(passing, [*passing[1:], missing], strict=False))):
        if sequence[index].is_done():
            return sequence[following]
    return sequence[passing[0] if passing else missing]


def _distance(assignment: Assignment) -> float:
    return math.dist(assignment.scene.tool_pose[:3, 3], assignment.skill.target.state.position)


def _skill_classes(do: str | Plugin) -> list[type[Skill]]:
    if isinstance(do, Plugin):
        loaded = do.load()
        if not (isinstance(loaded, type) and issubclass(loaded, Skill)):
            raise InputError(f"{do} is not a skill: it must be a subclass of hypersim.Skill")
        if loaded.__abstractmethods__:
            raise InputError(f"the skill {do} lacks {', '.join(sorted(loaded.__abstractmethods__))}")
        return [loaded]
    references = (reference.split(":") for reference in SKILLS[do].classes)
    return [getattr(importlib.import_module(f"hypersim.skills.{module}"), name) for module, name in references]
