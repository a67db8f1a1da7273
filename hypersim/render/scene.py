"""What there is to draw, and the interface of whatever draws it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from hypersim.geometry.camera import View
from hypersim.geometry.mesh import Color, Mesh
from hypersim.splat.gaussians import Gaussians

UP = np.array([0.0, 0, 1])
NO_INSTANCE = -1
"""In an instance mask, a pixel that shows the splats or nothing."""


@dataclass(frozen=True, eq=False)
class Drawable:
    """A rigid body's meshes, in its own frame."""

    name: str
    meshes: tuple[Mesh, ...]
    moves: bool = True
    """Whether it often moves within a scene: a hint, which a renderer may ignore. Any body may be moved."""
    full_size_textures: bool = False
    """Whether its textures keep their size, however small `RenderSettings.texture_size` is."""
    soft_shadow: bool = False
    """Whether it hangs over the work surface, as a robot does: it casts a blurred shadow, and receives no sharp one."""


@dataclass(frozen=True)
class Lighting:
    """One distant main light, which casts shadows, and ambient light from all around.

    Light is linear and already exposed: a matte surface that receives 1 in each channel shows its own colour.
    """

    direction: tuple[float, float, float] = (-0.3, 0.2, 0.93)
    """Towards the main light, in the world."""
    color: Color = (0.48, 0.48, 0.48)
    """What a surface that faces the main light receives from it."""
    ambient: Color = (0.38, 0.38, 0.38)
    """The ambient light that a surface receives, on average over the ways that it can face."""
    ambient_gradient: tuple[Color, Color, Color] = ((-0.08, -0.08, -0.08), (0.05, 0.05, 0.05), (0.45, 0.45, 0.45))
    """By what share `ambient` is stronger on a surface that faces +x, +y and +z; it is as much weaker opposite."""
    background: Color = (0.72, 0.74, 0.76)
    """The sRGB colour where there is nothing to see."""
    backdrop_gain: Color = (1.0, 1.0, 1.0)
    """How much brighter the room is than when it was scanned, in linear light."""
    surface_height: float | None = None
    """The z of the work surface. None draws no contact or soft shadows."""

    @property
    def unit_direction(self) -> np.ndarray:
        """The (3,) unit vector towards the main light."""
        return np.asarray(self.direction, float) / np.linalg.norm(self.direction)

    def irradiance(self, normal: np.ndarray) -> np.ndarray:
        """The (3,) linear light on an unshadowed surface with this (3,) unit normal in the world."""
        ambient = np.multiply(self.ambient, 1 + normal @ np.array(self.ambient_gradient))
        return ambient + np.multiply(self.color, max(normal @ self.unit_direction, 0))


@dataclass(frozen=True, eq=False)
class Backdrop:
    """Splats around the foreground."""

    gaussians: Gaussians
    scan_from_world: np.ndarray
    device: str = "auto"
    """Where they are drawn."""
    panorama: np.ndarray | None = None
    """What shows through gaps in the splats, in place of `Lighting.background`; see `render.panorama`."""


@dataclass(frozen=True, eq=False)
class DepthImage:
    """The surface at the centre of each pixel of a view."""

    depth: np.ndarray
    """(H, W) float32 metres along the camera's z axis; zero where there is nothing."""
    instances: np.ndarray
    """(H, W) int32: the index of the drawable that the pixel shows, or `NO_INSTANCE`."""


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
