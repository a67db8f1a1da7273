"""Steps a project's Gymnasium environment, and drags its workcell as the viewer does."""

import io
import statistics
import time
from collections.abc import Callable

import numpy as np
from PIL import Image

import hypersim
from benchmarks.project import TASK
from benchmarks.side import Samples
from hypersim.geometry.transforms import from_yaw
from hypersim.viewer.editor import WorkcellEditor

MOVES = 5


def step(project: str, count: int) -> Samples:
    """The processor time of so many steps of random actions, with their images and the resets between episodes."""
    env = hypersim.open(project).env(TASK)
    env.action_space.seed(0)
    env.reset(seed=0)
    start = time.process_time()
    for _ in range(count):
        _, _, terminated, truncated, _ = env.step(env.action_space.sample())
        if terminated or truncated:
            env.reset()
    return Samples([time.process_time() - start])


def drag(project: str) -> Samples:
    """The median processor time of the slowest kind of drag, up to the cameras' encoded images."""
    editor = WorkcellEditor(hypersim.open(project), None, None)
    editor.images()
    scan_from_cell = editor.workcell.scan_from_cell
    camera, view = next(iter(editor.camera_views.items()))
    drags: dict[str, Callable[[np.ndarray], object]] = {
        "dragging a camera": lambda move: editor.move_camera(camera, move @ view.world_from_camera),
        "dragging the base": lambda move: editor.move_base(scan_from_cell @ move),
        "letting the base go": lambda move: editor.drop_base(scan_from_cell @ move),
    }
    medians = {}
    for name, apply in drags.items():
        seconds = []
        for number in range(1, MOVES + 1):
            start = time.process_time()
            apply(from_yaw(0.01 * number, (0.005 * number, 0, 0)))
            for image in editor.images().values():
                Image.fromarray(image).save(io.BytesIO(), format="PNG")
            seconds.append(time.process_time() - start)
        medians[name] = statistics.median(seconds)
    note = "The viewer: " + ", ".join(f"{name} {seconds:.2f} s" for name, seconds in medians.items()) + "."
    return Samples([max(medians.values())], note)
