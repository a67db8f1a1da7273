"""`hypersim view`: a workcell in its scan, in 3D in the browser."""

import webbrowser
from contextlib import suppress
from pathlib import Path

from hypersim.lab.lab import Lab
from hypersim.viewer.app import Viewer


def view(root: Path, task: str | None, scan: str | None, port: int, open_browser: bool) -> None:
    print("Opening the workcell, and building what it lacks...", flush=True)
    viewer = Viewer(Lab(root), task, scan, port)
    print(f"Viewer: {viewer.url}\nCtrl-C stops it.", flush=True)
    if open_browser:
        webbrowser.open(viewer.url)
    with suppress(KeyboardInterrupt):
        viewer.serve()
