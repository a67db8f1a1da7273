"""Draws each shipped task for docs/tasks.md: `python scripts/task_pictures.py`."""

import tempfile
from pathlib import Path

import cv2
import numpy as np

from hypersim.expert.film import FROM_THE_FRONT_RIGHT, film_attempt
from hypersim.robot.model import load_robot
from hypersim.scene.catalog import build_catalog
from hypersim.shipped import shipped_names
from hypersim.sim.config import TASKS
from hypersim.sim.simulation import Simulation
from hypersim.sim.still_scene import example_layout
from hypersim.sim.task_setup import TaskSetup
from hypersim.study.load import make_study

FOLDER = Path(__file__).parents[1] / "docs" / "images" / "tasks"
SIZE = (240, 180)
MOMENTS = (0.0, 0.65, 1.0)
SIDE_VIEWS = {
    "bin_sort": (0.5, -0.2, 0.85),
    "hand_over": (0.9, -0.15, 0.4),
    "lift_pot": (0.9, -0.15, 0.4),
    "open_door": (-0.3, -0.85, 0.22),
    "open_drawer": (-0.3, 0.75, 0.55),
    "pour": (0.75, 0.4, 0.5),
    "put_in_drawer": (-0.15, 0.7, 0.7),
}


def main() -> None:
    study = make_study({"tasks": dict.fromkeys(shipped_names(TASKS))})
    FOLDER.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as cache:
        for name, task in study.tasks.items():
            setup = TaskSetup(load_robot(study.robot_for(name)), task, build_catalog(task, study.library, Path(cache)))
            direction = SIDE_VIEWS.get(name, FROM_THE_FRONT_RIGHT)
            pictures = film_attempt(Simulation(setup), example_layout(setup, 1), False, SIZE, MOMENTS, direction)
            cv2.imwrite(
                str(FOLDER / f"{name}.webp"), np.hstack(list(pictures))[..., ::-1], [cv2.IMWRITE_WEBP_QUALITY, 80]
            )


if __name__ == "__main__":
    main()
