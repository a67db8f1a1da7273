"""The viewer's panel, and the loop that answers the user."""

import base64
import functools
import html
import io
import threading
from collections.abc import Callable

import numpy as np
import viser
from PIL import Image

from hypersim.errors import HyperSimError
from hypersim.lab.lab import Lab
from hypersim.study.load import STUDY
from hypersim.viewer.editor import WorkcellEditor
from hypersim.viewer.nodes import SceneNodes
from hypersim.viewer.server import PrivateServer

_HELP = "Drag the handles at the robot's base or at a camera. Drag elsewhere to look around, and scroll to zoom."
_MEASURED_HINT = "Physical sessions then guard the arm against the scan. Leave it off if the pose is only a background."
FIELD_OF_VIEW = 0.9
"""Of the 3D view, vertically, in radians."""
_HIDDEN_AT_FIRST = ("Mesh",)


class Viewer:
    """Serves one task's workcell in one scan.

    viser's callbacks only leave requests. `serve` carries them out on its own thread, and of several requests of one
    kind only the last, so that the images never fall behind a drag.
    """

    def __init__(self, lab: Lab, task: str | None, scan: str | None, port: int) -> None:
        self._lab = lab
        self._editor = WorkcellEditor(lab, task, scan)
        self._requests: dict[str, Callable[[], None]] = {}
        self._arrived = threading.Condition()
        self._server = PrivateServer(port)
        camera = self._server.initial_camera
        camera.position, camera.look_at = self._editor.overview()
        camera.fov = FIELD_OF_VIEW
        self._build_page()

    @property
    def url(self) -> str:
        """The page's address."""
        return self._server.url

    def serve(self) -> None:
        """Answers the user until Ctrl-C, then stops the server."""
        try:
            while True:
                self._answer()
        finally:
            self._server.stop()

    def _request(self, kind: str, action: Callable[[], None]) -> None:
        with self._arrived:
            self._requests.pop(kind, None)
            self._requests[kind] = action
            self._arrived.notify()

    def _answer(self) -> None:
        with self._arrived:
            self._arrived.wait_for(lambda: self._requests)
            action = self._requests.pop(next(iter(self._requests)))
        try:
            action()
        except (HyperSimError, OSError) as error:
            self._tell(f"Error: {error}")

    def _build_page(self) -> None:
        editor, gui = self._editor, self._server.gui
        self._nodes = SceneNodes(
            self._server.scene,
            editor,
            on_base=lambda pose, is_dropped: self._request("base", lambda: self._move_base(pose, is_dropped)),
            on_camera=lambda name, pose: self._request(f"camera {name}", lambda: self._move_camera(name, pose)),
        )
        gui.reset()
        gui.main_panel.dock_right()
        gui.set_panel_label(f"{editor.task} in {editor.scan}")
        self._status = gui.add_html("")
        self._tell(f"{editor.note} {_HELP}")
        self._is_measured = gui.add_checkbox(
            "My real robot stands here", editor.is_measured, disabled=not editor.can_move_base, hint=_MEASURED_HINT
        )
        self._add_button(f"Save to {STUDY}", self._save)
        self._add_button("Discard changes and reload", self._reload)
        self._images = gui.add_html("")
        self._show_images()
        self._add_button("Another layout", self._next_layout)
        with gui.add_folder("Show"):
            for name, node in self._nodes.layers.items():
                node.visible = name not in _HIDDEN_AT_FIRST
                gui.add_checkbox(name, node.visible).on_update(functools.partial(_set_visible, node))

    def _add_button(self, label: str, action: Callable[[], None]) -> None:
        self._server.gui.add_button(label).on_click(lambda _: self._request(label, action))

    def _tell(self, text: str) -> None:
        style = "margin: 0.5em 0.8em; font-size: 0.85em; min-height: 4.5em; overflow-wrap: anywhere"
        self._status.content = f'<p role="status" style="{style}">{html.escape(text)}</p>'

    def _show_images(self) -> None:
        figures = []
        for name, image in self._editor.images().items():
            label = name if self._editor.can_move_camera(name) else f"{name} (its pose is fixed by the study)"
            figures.append(_figure(image, label))
        self._images.content = "".join(figures)

    def _move_camera(self, name: str, cell_from_camera: np.ndarray) -> None:
        self._editor.move_camera(name, cell_from_camera)
        self._show_images()
        self._tell(f"The camera '{name}' has moved. It is not saved yet.")

    def _move_base(self, scan_from_cell: np.ndarray, is_dropped: bool) -> None:
        self._editor.move_base(scan_from_cell)
        self._show_images()
        if is_dropped:
            # A pose that was moved by hand is no longer the measured one, until the user says so again.
            self._is_measured.value = False  # type: ignore[misc]
            self._editor.drop_base(scan_from_cell)
            self._show_images()
            self._nodes.refresh()
            self._tell(f"{self._editor.note} It is not saved yet.")

    def _next_layout(self) -> None:
        self._editor.next_layout()
        self._show_images()
        self._nodes.refresh()

    def _save(self) -> None:
        settings = self._editor.save(self._is_measured.value)
        if not settings:
            self._tell("Nothing has moved, so there is nothing to save.")
            return
        saved = f"Saved {' and '.join(settings)} to {STUDY}."
        self._tell(f"{saved} Building the workcell...")
        self._reload()
        self._tell(f"{saved} {self._editor.note}")

    def _reload(self) -> None:
        self._editor = WorkcellEditor(self._lab, self._editor.task, self._editor.scan)
        self._build_page()
        with self._arrived:
            # What was dragged meanwhile was dragged in the scene that has just been replaced.
            self._requests.clear()


def _figure(image: np.ndarray, label: str) -> str:
    """An RGB image as HTML. viser's own images log an error when they are replaced before they have loaded."""
    png = io.BytesIO()
    Image.fromarray(image).save(png, format="PNG")
    source = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
    caption = f'<figcaption style="font-size: 0.85em">{html.escape(label)}</figcaption>'
    return f'<figure style="margin: 0.5em 0.8em">{caption}<img src="{source}" style="width: 100%"></figure>'


def _set_visible(node: viser.SceneNodeHandle, event: viser.GuiEvent) -> None:
    node.visible = event.target.value
