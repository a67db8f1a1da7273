"""How a mesh is fused from Gaussians."""

from pydantic import Field

from hypersim.settings import Settings


class MeshSettings(Settings):
    """The voxel follows from the distance at which the scan was taken."""

    image_size: int = Field(480, ge=32, le=4096)
    """The most pixels along the longer side of the renders that are fused."""
    max_views: int = Field(200, ge=1, le=5000)
    """The most renders that are fused: those whose poses differ most."""
    resolution: int = Field(128, ge=8, le=2000)
    """How many voxels span the median distance from camera to surface."""
    max_voxels: int = Field(40_000_000, ge=100_000, le=2_000_000_000)
    """Voxels grow until about this many cover the surfaces. Each takes 20 bytes."""
    collision_faces: int = Field(100_000, ge=100, le=5_000_000)
    """About the most triangles in the collision mesh."""
