"""The built-in objects that have a joint. `size` is that of the body, without the handle."""

import math

from hypersim.geometry.mesh import Color
from hypersim.scene.shape_builder import DARK, ShapeBuilder

PANEL = 0.008
"""The thickness of a wall, a door or a lid."""
PLAY = 0.002
"""The gap that is left around a moving part."""
HANDLE_LENGTH, HANDLE_THICKNESS = 0.065, 0.018
FRONT: Color = (0.88, 0.84, 0.72)
RED: Color = (0.85, 0.08, 0.07)


def cabinet(body: ShapeBuilder) -> None:
    """A case with one `drawer`, which slides out towards the robot."""
    x, y, z = body.size
    _case(body)
    drawer = body.joint("drawer", (0, 0, 0), (-1, 0, 0), travel=0.85 * x, slides=True, color=FRONT)
    inset = PANEL + PLAY
    drawer.open_box((x - PANEL, y - 2 * inset, z - 2 * inset), (-PANEL / 2 - PLAY, 0, inset), wall=0.006, floor=0.008)
    _handle(drawer, front=-x / 2 - PLAY, y=0, top=z - inset)


def cupboard(body: ShapeBuilder) -> None:
    """A case with a `door`, which is hinged on the robot's left and swings towards the robot."""
    x, y, z = body.size
    _case(body)
    front = -x / 2 - PLAY - PANEL
    door = body.joint("door", (front, y / 2, 0), (0, 0, -1), travel=math.pi / 2, slides=False, color=FRONT)
    door.box((PANEL, y, z - 2 * PLAY), (front + PANEL / 2, 0, z / 2 + PLAY))
    _handle(door, front, y=-y / 2 + 0.02, top=z - PANEL)


def chest(body: ShapeBuilder) -> None:
    """An open box with a `lid`, which is hinged on the far side."""
    x, y, z = body.size
    rim = z - PANEL - PLAY
    body.open_box((x, y, rim), (0, 0, 0), wall=PANEL, floor=PANEL)
    lid = body.joint("lid", (x / 2, 0, z), (0, 1, 0), travel=math.radians(100), slides=False, color=FRONT)
    lid.box((x, y, PANEL), (0, 0, z - PANEL / 2))
    lid.box((0.03, HANDLE_THICKNESS, 0.035), (-x / 2 + 0.015, 0, z + 0.0175), DARK)


def knob(body: ShapeBuilder) -> None:
    """A panel with a `knob` on top, which turns clockwise by up to half a turn."""
    x, y, z = body.size
    body.box((x, y, 0.4 * z), (0, 0, 0.2 * z))
    body.box((0.08 * x, 0.12 * y, 0.001), (0, -0.43 * y, 0.4 * z), RED, solid=False)
    dial = body.joint("knob", (0, 0, 0), (0, 0, -1), travel=math.pi, slides=False, color=DARK)
    dial.turned([(0.7, 0.41), (0.7, 0.5), (0, 0.5)], 12)
    dial.box((0.62 * x, 0.2 * y, 0.5 * z), (0, 0, 0.75 * z))
    dial.box((0.2 * x, 0.1 * y, 0.001), (0.2 * x, 0, z), RED, solid=False)


def button(body: ShapeBuilder) -> None:
    """A housing with a `button` on top, which stays down once it is pressed."""
    x, y, z = body.size
    body.box((x, y, 0.65 * z), (0, 0, 0.325 * z))
    cap = body.joint("button", (0, 0, 0), (0, 0, -1), travel=0.25 * z, slides=True, color=RED)
    cap.hull(cap.turned([(0, 0.65), (0.6, 0.65), (0.6, 1), (0, 1)], 12))


def _case(body: ShapeBuilder) -> None:
    """Five panels, with the front left open."""
    x, y, z = body.size
    for height in (PANEL / 2, z - PANEL / 2):
        body.box((x, y, PANEL), (0, 0, height))
    for side in (-1, 1):
        body.box((x, PANEL, z - 2 * PANEL), (0, side * (y - PANEL) / 2, z / 2))
    body.box((PANEL, y - 2 * PANEL, z - 2 * PANEL), ((x - PANEL) / 2, 0, z / 2))


def _handle(part: ShapeBuilder, front: float, y: float, top: float) -> None:
    """A stem that stands out from a front, with a grip at its end."""
    grip = 0.028
    height = top - grip / 2
    part.box((HANDLE_LENGTH - grip, 0.01, 0.01), (front - (HANDLE_LENGTH - grip) / 2, y, height), DARK)
    part.box((grip, HANDLE_THICKNESS, grip), (front - HANDLE_LENGTH + grip / 2, y, height), DARK)
