"""A scanned room, and the space that a workcell needs in it."""

import math
from dataclasses import dataclass, field

import numpy as np

from hypersim.geometry.box import Box
from hypersim.geometry.camera import View
from hypersim.geometry.mesh import Mesh
from hypersim.render.scene import Backdrop, Lighting


@dataclass(frozen=True, eq=False)
class Envelope:
    """What placement knows of the robot, in the cell frame."""

    volumes: tuple[Box, ...]
    """The robot's body, and the space above the work surface that its arm sweeps."""
    views: tuple[View, ...]
    """What its cameras see at the start of an episode."""
    cell_from_base: np.ndarray


@dataclass(frozen=True, eq=False)
class Room:
    """A scan around a workcell, with the foreground's volume carved out."""

    backdrop: Backdrop
    vertices: np.ndarray
    """(V, 3) in the cell frame: the light collision mesh, cut to what the robot and dropped objects can touch."""
    faces: np.ndarray
    has_table: bool = False
    """Whether the work surface is a table of the scan, so that ours is not drawn."""
    tabletop: tuple[Mesh, ...] = ()
    """That table's top in the cell frame, textured from the photographs. Without it, splats show the top."""
    lighting: Lighting = field(default_factory=Lighting)
    """The room's light at the work surface."""
    headroom: float = math.inf
    """How many times brighter that light can be before the table top is overexposed."""
