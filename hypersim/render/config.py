"""Settings of the foreground rasteriser."""

from typing import Literal

from pydantic import Field

from hypersim.settings import Settings


class RenderSettings(Settings):
    """Picture quality. Every picture has four samples a pixel and mipmapped textures."""

    near: float = Field(0.005, ge=0.001, le=1)
    """Surfaces closer to a camera than this many metres are cut away."""
    shadows: bool = True
    """Whether the robot and the objects cast shadows."""
    shadow_texel: float = Field(0.0025, ge=0.001, le=0.05)
    """The width in metres of a cell of the objects' shadow map; their shadows' edges are three cells wide."""
    shadow_span: float = Field(3.0, ge=0.5, le=6)
    """The side in metres of the square around the cell's origin in which shadows fall."""
    texture_size: Literal[64, 128, 256, 512, 1024, 2048] = 512
    """Larger textures are shrunk to this many texels a side."""
