"""How Gaussians are fitted to a capture."""

from pydantic import Field

from hypersim.settings import Settings


class FitSettings(Settings):
    """Lengths are given in pixels or follow from the scan, so that one setting serves a desk and a hall."""

    image_size: int = Field(320, ge=32, le=4096)
    """Frames are shrunk until their longer side has at most about this many pixels."""
    max_frames: int = Field(400, ge=1, le=2000)
    """Of a longer capture, this many frames are used: those whose poses differ most."""
    passes: int = Field(40, ge=0, le=10_000)
    """How many optimiser steps each frame gets. The first half are on images of half the size."""
    max_steps: int = Field(1600, ge=0, le=1_000_000)
    """The most steps in all."""
    max_gaussians: int = Field(250_000, ge=2000, le=20_000_000)
    """The most Gaussians; a large scan is seeded more coarsely to stay under it."""
    spacing: float = Field(4.5, ge=1, le=32)
    """The distance between seeds, in pixels of the nearest frame that saw them."""
    sh_degree: int = Field(0, ge=0, le=3)
    """The degree of the spherical harmonics; 0 gives a colour that is the same from all sides, and draws fastest."""
    ssim_weight: float = Field(0.06, ge=0, le=1)
    """The share of SSIM in the colour loss; the rest is a softened L1."""
    depth_weight: float = Field(0.02, ge=0, le=10)
    """The weight of the error in depth, measured in the widths of a pixel at that depth."""
    normal_weight: float = Field(0.01, ge=0, le=10)
    """The weight of the difference between the rendered and the measured surface's slope."""
    refine_poses: bool = True
    """Whether poses, and the registration of depth to colour, may be corrected. The scan's frame stays where it is."""
    seed: int = Field(0, ge=0)
    """Seeds the order of frames."""
