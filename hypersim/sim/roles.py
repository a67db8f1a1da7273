"""What each object is to its task, and so what may change about it without changing the task."""

import colorsys
import functools
import re
from collections import Counter

import numpy as np

from hypersim.geometry.mesh import Color, Mesh, as_color
from hypersim.scene.model import ObjectModel
from hypersim.scene.rules import TABLE, rules_of
from hypersim.sim.config import TaskSettings

HUES = {
    (335, 20): ("red",),
    (10, 45): ("orange", "brown"),
    (38, 72): ("yellow", "gold"),
    (68, 175): ("green",),
    (155, 200): ("cyan", "teal", "turquoise"),
    (180, 260): ("blue",),
    (250, 360): ("purple", "violet", "magenta", "pink"),
}
"""Colour words, by the arc of the colour wheel that they may mean, in degrees."""
GREYS = {"white", "grey", "gray", "silver", "black"}
GREY_SATURATION = 0.25
PLACES = {"left", "right", "front", "back", "near", "far", "middle", "centre", "center"}


def targets_of(task: TaskSettings) -> list[str]:
    """The loose objects that the robot handles in any goal or, if there are none, the first fixture that it works."""
    handled = [name for subtask in task.subtasks if subtask.do in ("pick", "push") for name in subtask.target]
    names = [name.partition(".")[0] for name in handled or task.subtasks[0].target]
    return [name for name in dict.fromkeys(names) if name != TABLE]


def clutter_of(task: TaskSettings) -> list[str]:
    """The loose objects and groups that the task does not name, that hold nothing, and that no loose object holds."""
    loose = [name for name, entry in task.objects.items() if entry.count and not entry.fixed]
    needed = set(task.named_objects)
    for rule in rules_of(task.layout):
        needed.add(rule.reference)
        if rule.reference in loose and rule.name in ("place_on_surface", "random_placement", "no_overlapping"):
            needed.update(rule.subjects)
    return [name for name in loose if name not in needed]


def is_known_by_color(name: str, color: Color, task: TaskSettings) -> bool:
    """Whether the task may tell an object from others by its colour.

    That is so if its name has a colour word, if an instruction has an English one that fits its colour, or if the
    task is about it and only its looks may set it apart from another of the same model.
    """
    if _words(name) & GREYS.union(*HUES.values()) or _has_twin(name.partition(".")[0], task):
        return True
    words = _words(" ".join(task.instructions))
    hue, saturation, _ = colorsys.rgb_to_hsv(*color)
    if saturation < GREY_SATURATION:
        return bool(words & GREYS)
    arcs = [arc for arc, names in HUES.items() if words.intersection(names)]
    return any((360 * hue - start) % 360 <= (end - start) % 360 for start, end in arcs)


def _has_twin(name: str, task: TaskSettings) -> bool:
    """Whether the task is about an object whose name gives no place, and another is of the same model."""
    if name not in task.named_objects or _words(name) & PLACES:
        return False
    sources = {other: (entry.model, entry.tag, entry.prompt) for other, entry in task.objects.items()}
    return list(sources.values()).count(sources[name]) > 1


@functools.lru_cache(maxsize=64)
def main_color(model: ObjectModel) -> Color:
    """The colour that covers most of a model, with a texture counted as its mean."""
    areas = Counter[Color]()
    for mesh in model.meshes:
        first, second, third = mesh.vertices[mesh.faces].swapaxes(0, 1)
        areas[mean_color(mesh)] += np.linalg.norm(np.cross(second - first, third - first), axis=1).sum()
    return areas.most_common(1)[0][0] if areas else (0.5, 0.5, 0.5)


def mean_color(mesh: Mesh) -> Color:
    """A mesh's colour, times the mean of its texture if it has one."""
    if mesh.texture is None:
        return as_color(mesh.color)
    return as_color(mesh.color * mesh.texture[::4, ::4].mean(axis=(0, 1)) / 255)


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z]+", text.lower()))
