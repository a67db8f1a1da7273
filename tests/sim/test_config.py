import pytest
from pydantic import ValidationError

from hypersim.sim.config import TaskSettings

PICK, PLACE = {"do": "pick", "target": "plug"}, {"do": "place_in", "target": "left_bin"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"base": "binsort"}, "Did you mean 'bin_sort'"),
        ({"subtasks": [PLACE, PICK]}, "a `pick` must come before it"),
        ({"subtasks": [PICK | {"target": "plugg"}, PLACE]}, "Did you mean 'plug'"),
        ({"subtasks": [PICK | {"target": "bin"}, PLACE]}, "fixed"),
        ({"subtasks": [PICK | {"target": "clutter"}, PLACE]}, "unknown single object 'clutter'"),
        ({"subtasks": [PICK, PLACE, PICK, PLACE]}, "picked twice"),
        ({"subtasks": [PICK | {"do": "grab"}]}, "unknown skill 'grab'"),
        ({"subtasks": [PICK | {"do": "missing:Skill"}]}, "missing.py"),
        ({"subtasks": [PICK | {"yaw": 1}]}, "`yaw` does not apply to `pick`"),
        ({"subtasks": [PICK | {"do": "push"}]}, "needs `to`"),
        ({"subtasks": [PICK, PICK | {"do": "press"}]}, "needs an empty hand"),
        ({"subtasks": [PICK, PLACE | {"together": True}]}, "must name different arms"),
        ({"subtasks": [PICK, PLACE | {"do": "lift"}]}, "what the hand holds"),
        ({"subtasks": [PLACE | {"do": "open"}, PLACE | {"do": "close"}]}, "at once undoes"),
        ({"success": [{"test": "inside", "object": "plug"}]}, "takes `object` and `target`"),
        ({"subtasks": [PICK | {"moved_within": "tray"}, PLACE]}, "'tray'"),
    ],
)
def test_a_task_that_cannot_be_done_is_refused(changes, message):
    with pytest.raises(ValidationError, match=message):
        TaskSettings.model_validate({"base": "bin_sort"} | changes)


def test_a_task_changes_only_what_it_names_in_its_base():
    task = TaskSettings.model_validate({"base": "bin_sort", "objects": {"clutter": {"count": 6}}})
    assert (task.objects["clutter"].tag, task.objects["clutter"].count, task.objects["plug"].model) == (
        "clutter",
        6,
        "plug",
    )


@pytest.mark.parametrize("places", ["left_bin", ["left_bin", "left_bin"]])
def test_the_prompt_names_the_target_that_differs_between_goals(places):
    subtasks = [PICK | {"target": ["plug", "red_can"]}, PLACE | {"target": places}]
    changes = {"instruction": "Move the {goal}", "objects": {"red_can": {"model": "can"}}, "subtasks": subtasks}
    task = TaskSettings.model_validate({"base": "bin_sort"} | changes)
    assert task.instructions == ["Move the plug", "Move the red can"]
