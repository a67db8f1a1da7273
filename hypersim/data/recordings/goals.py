"""Finds which of a task's goals a recorded episode shows. It is never guessed."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from hypersim.data.recordings.config import DemoSettings, EpisodePattern
from hypersim.data.recordings.find import is_numbered
from hypersim.data.recordings.raw_episode import RawEpisode
from hypersim.errors import InputError

GOAL_COLUMN = "goal"


def goal_of(episode: RawEpisode, instructions: Sequence[str] | None, settings: DemoSettings) -> int:
    """The goal's index, from the episode's `goal` column, else the `goal` setting, else its recorded prompt.

    Args:
        episode: The recorded episode.
        instructions: The task's instruction for each goal; None if the episode keeps its own prompt.
        settings: The study's mapping.
    """
    prompted = [goal for goal, text in enumerate(instructions or ()) if _words(text) == _words(episode.prompt)]
    goal = _goal_in_column(episode)
    if goal is None:
        goal = _goal_in_settings(episode, settings.goal)
    if instructions is None:
        return goal or 0
    if goal is None and len(instructions) == 1:
        return 0
    if goal is None and len(prompted) == 1:
        return prompted[0]
    if goal is None:
        goals = "; ".join(f"{index}: {text}" for index, text in enumerate(instructions))
        prompt = f"its prompt {episode.prompt!r} is none of theirs" if episode.prompt else "it has no prompt"
        raise InputError(
            f"the task has {len(instructions)} goals ({goals}), and {prompt}. Set `goal` to the one that it shows, or "
            "to one for each folder, prompt or range of episodes"
        )
    if goal >= len(instructions):
        raise InputError(f"it shows goal {goal}, and the task has only {len(instructions)}, counted from 0")
    if prompted and goal not in prompted:
        raise InputError(f"it is labelled as goal {goal}, but its prompt is that of goal {prompted[0]}; check `goal`")
    return goal


def _goal_in_column(episode: RawEpisode) -> int | None:
    """Other tools' datasets may use the column's name for something else, such as a position."""
    if GOAL_COLUMN not in episode.number_sources:
        return None
    channels = episode.channels({GOAL_COLUMN})[GOAL_COLUMN]
    values = np.unique(channels[0].values)
    is_an_index = len(channels) == 1 and len(values) == 1 and values[0] >= 0 and values[0].is_integer()
    return int(values[0]) if is_an_index else None


def _goal_in_settings(episode: RawEpisode, setting: int | Mapping[EpisodePattern, int] | None) -> int | None:
    if not isinstance(setting, Mapping):
        return setting
    goals = {goal for key, goal in setting.items() if _covers(str(key).strip(), episode)}
    if len(goals) != 1:
        keys = ", ".join(map(str, setting))
        raise InputError(f"it must be under just one of the folders, prompts or ranges that `goal` names: {keys}")
    return goals.pop()


def _covers(key: str, episode: RawEpisode) -> bool:
    is_its_prompt = bool(episode.prompt) and _words(key) == _words(episode.prompt)
    return is_its_prompt or f"/{key}/" in f"/{episode.name}/" or is_numbered(episode, key)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())
