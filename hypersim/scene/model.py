"""An object as physics and the cameras know it."""

from dataclasses import dataclass

from hypersim.geometry.box import Box
from hypersim.geometry.mesh import Mesh
from hypersim.physics.solid import Solid


@dataclass(frozen=True, eq=False)
class ObjectModel:
    """The origin is the centre of mass, and z is up as the object rests."""

    name: str
    meshes: tuple[Mesh, ...]
    solid: Solid
    interior: Box | None = None
    """A container's free space, from its floor to its rim."""

    def scaled(self, factor: float) -> "ObjectModel":
        if factor == 1:
            return self
        interior = self.interior and Box(self.interior.low * factor, self.interior.high * factor)
        meshes = tuple(mesh.scaled(factor) for mesh in self.meshes)
        return ObjectModel(self.name, meshes, self.solid.scaled(factor), interior)
