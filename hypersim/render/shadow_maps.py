"""A scene's three maps of shadows, kept up to date as its bodies move."""

from collections.abc import Sequence

import numpy as np

from hypersim.render import contact, soft_shadows
from hypersim.render.blurred_map import blank_blurred_map, blur_heights, side_for
from hypersim.render.canvas import TILE, blank_canvas, project
from hypersim.render.config import RenderSettings
from hypersim.render.packing import Bodies
from hypersim.render.scene import Drawable, Lighting
from hypersim.render.shadows import draw_heights, map_from_world, map_side, shadow_edge
from hypersim.simd.lanes import aligned


class ShadowMaps:
    """A map that the settings or the lighting do not call for has no texels.

    Attributes:
        maps: The sharp shadows' heights, the blurred heights of contact shadows, and those of soft shadows.
        changed: For each map, which of its tiles have changed since `forget_changes`.
    """

    def __init__(
        self, drawables: Sequence[Drawable], bodies: Bodies, lighting: Lighting, settings: RenderSettings
    ) -> None:
        self._bodies, self._surface_height = bodies, float(lighting.surface_height or 0)
        self._tile = aligned(TILE, TILE)
        has_contact = settings.shadows and lighting.surface_height is not None
        has_soft = soft_shadows.has_soft_shadows(lighting, settings)
        self._is_soft = np.array([has_soft and drawable.soft_shadow for drawable in drawables], bool)

        self._sharp = aligned(map_side(settings), map_side(settings), dtype=np.uint16)
        self._sharp_from_world = map_from_world(lighting, settings)
        self._sharp_lens = np.array([0, shadow_edge(settings)])
        self._contact = blank_blurred_map(
            side_for(settings.shadow_span, contact.TEXEL) if has_contact else 0, contact.BLUR
        )
        soft_side = side_for(settings.shadow_span, soft_shadows.TEXEL) if has_soft else 0
        self._soft = blank_blurred_map(soft_side, soft_shadows.BLUR)
        self._soft_from_world = soft_shadows.soft_map_from_world(lighting, soft_side)
        self._soft_lens = np.array([0, np.inf])

        self.maps = self._sharp, self._contact.blurred, self._soft.blurred
        self._canvases = [blank_canvas(bodies, *each.shape) for each in self.maps]
        for canvas in self._canvases:
            canvas.stale.fill(False)
        self.changed = self._canvases[0].stale, self._contact.changed, self._soft.changed

    def update(self, poses: np.ndarray, moved: np.ndarray) -> None:
        """Draws the shadows of the bodies that have `moved` to their (N, 4, 4) poses."""
        from_light, from_above, onto_surface = self._canvases
        moved_sharp = moved & ~self._is_soft
        if len(self._sharp) and np.count_nonzero(moved_sharp):
            project(from_light, self._bodies, self._sharp_from_world, poses, moved_sharp, self._sharp_lens)
            draw_heights(from_light, self._sharp, self._tile)
        if len(self._contact.heights) and contact.project_from_above(
            from_above, self._bodies, poses, moved, self._surface_height
        ):
            draw_heights(from_above, self._contact.heights, self._tile)
            blur_heights(self._contact, from_above.stale)
        if len(self._soft.heights):
            project(onto_surface, self._bodies, self._soft_from_world, poses, moved & self._is_soft, self._soft_lens)
            draw_heights(onto_surface, self._soft.heights, self._tile)
            blur_heights(self._soft, onto_surface.stale)

    def forget_changes(self) -> None:
        """Called when every camera has drawn the frame."""
        for changed in self.changed:
            changed.fill(False)
