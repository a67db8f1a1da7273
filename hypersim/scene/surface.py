"""The table that a workcell brings with it."""

import itertools

import numpy as np

from hypersim.geometry import shapes
from hypersim.geometry.transforms import rigid
from hypersim.physics.solid import Convex, Solid
from hypersim.scene.config import SurfaceSettings
from hypersim.scene.model import ObjectModel
from hypersim.scene.rules import TABLE

THICKNESS = 0.04
LEG = 0.04
LEG_COLOR = (0.25, 0.25, 0.27)


def table_model(surface: SurfaceSettings) -> tuple[ObjectModel, np.ndarray]:
    """The table and `cell_from_table`. Its first mesh is the top, and only the top collides."""
    top, length = (*surface.size, THICKNESS), surface.height - THICKNESS
    x, y = (max(side / 2 - LEG, 0) for side in surface.size)
    legs = (
        shapes.box((LEG, LEG, length), LEG_COLOR).moved(rigid(position=(*corner, -surface.height / 2)))
        for corner in itertools.product((-x, x), (-y, y))
    )
    model = ObjectModel(TABLE, (shapes.box(top, surface.color), *legs), Solid((Convex.of_box(top, rigid()),)))
    return model, rigid(position=(0, 0, surface.height - THICKNESS / 2))
