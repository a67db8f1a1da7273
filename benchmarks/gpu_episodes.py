"""On a CUDA machine: episodes with their splats drawn on the CPU and by gsplat.

    python -m benchmarks.gpu_episodes PROJECT

PROJECT has built `bin_sort/dataset/3dgs_ad_sim`. Planning, physics and drawing are timed; encoding is not.
"""

import functools
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from hypersim.expert.demonstrate import demonstrate
from hypersim.processes import Processes, usable_cores
from hypersim.scene.layout import Layout
from hypersim.sim.simulation import Simulation
from hypersim.sim.task_setup import TaskSetup

WARM_UP, TIMED = 4, 24
"""Episodes for each worker."""


def worker(cell: TaskSetup) -> Callable[[Layout], tuple[int, np.ndarray]]:
    """Gives an episode's number of images, and one from each camera."""
    simulation = Simulation(cell)

    def attempt(layout: Layout) -> tuple[int, np.ndarray]:
        episode = demonstrate(simulation, layout, True).episode
        cameras = list(episode.images.values()) if episode else []
        return sum(map(len, cameras)), np.array([frames[2] for frames in cameras], np.uint8).ravel()

    return attempt


def compare(cell: TaskSetup, layouts: Sequence[Layout]) -> None:
    assert cell.room
    print("| Workers | Images a second, CPU | With gsplat | Pictures agree to |\n|---|---|---|---|")
    for count in (1, usable_cores()):
        rates, pictures = [], []
        for device in ("cpu", "cuda"):
            on_device = replace(cell, room=replace(cell.room, backdrop=replace(cell.room.backdrop, device=device)))
            chosen = [layouts[index % len(layouts)] for index in range(count * (WARM_UP + TIMED))]
            with Processes(count) as compute:
                results = [
                    (*result, time.monotonic()) for result in compute.map(functools.partial(worker, on_device), chosen)
                ]
            images, samples, times = zip(*results[count * WARM_UP - 1 :], strict=True)
            rates.append(sum(images[1:]) / (times[-1] - times[0]))
            pictures.append(np.concatenate(samples))
        print(f"| {count} | {rates[0]:,.0f} | {rates[1]:,.0f} | {cv2.PSNR(*pictures):.0f} dB |", flush=True)


def main(root: Path) -> None:
    from hypersim.pipeline.context import StageContext
    from hypersim.pipeline.plan import Plan
    from hypersim.pipeline.project import Project

    project = Project(root)
    context = StageContext(project, Plan(project).find("bin_sort/dataset/3dgs_ad_sim", None))
    compare(context.cell(), context.layouts("train"))


if __name__ == "__main__":
    from benchmarks import gpu_episodes  # Workers import what they run by its module's name, which `__main__` hides.

    gpu_episodes.main(Path(sys.argv[1]))
