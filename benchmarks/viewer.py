"""How long the viewer takes to draw the cameras' images after a drag. The target is one second.

    python -m benchmarks.viewer PROJECT [--task NAME] [--scan ID]

The times are the server's, up to the encoded images. They leave out the websocket and the browser.
"""

import argparse
import io
import statistics
import time
from collections.abc import Callable

from PIL import Image

import hypersim
from hypersim.geometry.transforms import from_yaw
from hypersim.viewer.editor import WorkcellEditor

MOVES = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("project")
    parser.add_argument("--task")
    parser.add_argument("--scan")
    arguments = parser.parse_args()
    editor = WorkcellEditor(hypersim.open(arguments.project), arguments.task, arguments.scan)
    editor.images()
    scan_from_cell = editor.workcell.scan_from_cell
    camera, view = next(iter(editor.camera_views.items()))
    drags: dict[str, Callable] = {
        "dragging a camera": lambda step: editor.move_camera(camera, step @ view.world_from_camera),
        "dragging the base": lambda step: editor.move_base(scan_from_cell @ step),
        "letting the base go": lambda step: editor.drop_base(scan_from_cell @ step),
    }
    for name, drag in drags.items():
        wall, processor = [], []
        for move in range(1, MOVES + 1):
            wall_start, processor_start = time.perf_counter(), time.process_time()
            drag(from_yaw(0.01 * move, (0.005 * move, 0, 0)))
            for image in editor.images().values():
                Image.fromarray(image).save(io.BytesIO(), format="PNG")
            wall.append(time.perf_counter() - wall_start)
            processor.append(time.process_time() - processor_start)
        print(f"{name}: median {statistics.median(wall):.2f} s, {statistics.median(processor):.2f} s of processor time")


if __name__ == "__main__":
    main()
