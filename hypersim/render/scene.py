"""What there is to draw, and the interface of whatever draws it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from hypersim.geometry.camera import View
from hypersim.geometry.mesh import Color, Mesh
from hypersim.splat.gaussians import Gaussians


@dataclass(frozen=True, eq=False)
class Drawable:
    """A rigid body's meshes, in its own frame."""

    name: str
    meshes: tuple[Mesh, ...]
    moves: bool = True
    """Whether it often moves within a scene: a hint, which a renderer may ignore. Any body may be moved."""


@dataclass(frozen=True)
class Lighting:
    """One distant light, which casts shadows, and ambient light."""

    direction: tuple[float, float, float] = (-0.3, 0.2, 0.93)
    """Towards the light, in the world."""
    color: Color = (0.42, 0.42, 0.42)
    ambient: Color = (0.65, 0.65, 0.65)
    background: Color = (0.72, 0.74, 0.76)
    """The colour where there is nothing to see."""


@dataclass(frozen=True, eq=False)
class Backdrop:
    """Splats around the foreground."""

    gaussians: Gaussians
    scan_from_world: np.ndarray
    device: str = "auto"
    """Where they are drawn."""


class Renderer(Protocol):
    """Draws one scene after another."""

    def set_scene(self, drawables: Sequence[Drawable], lighting: Lighting) -> None:
        """Starts a scene; nothing of the last one remains."""
        ...

    def render(self, world_from_bodies: np.ndarray, views: Sequence[View]) -> list[np.ndarray]:
        """A new (H, W, 3) uint8 RGB image for each view, given the drawables' (N, 4, 4) poses.

        Views keep their order from call to call, so that what a still camera sees can be reused.
        """
        ...
