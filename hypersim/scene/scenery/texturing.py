"""Makes a scanned table's top from the photographs, or from the splats of a scan that has none."""

from collections.abc import Sequence

import cv2
import numpy as np
import shapely

from hypersim.geometry.box import Box
from hypersim.geometry.camera import Camera, View
from hypersim.geometry.transforms import apply, invert, look_at
from hypersim.render.mipmaps import LARGEST_TEXTURE
from hypersim.scene.scenery.infill import bare_table, fill_in, remnants
from hypersim.scene.scenery.mosaic import Photograph, from_log, make_mosaic
from hypersim.scene.scenery.relief import LOW, Relief
from hypersim.scene.scenery.tabletop import Tabletop
from hypersim.scene.scenery.texels import TexelGrid
from hypersim.splat.gaussians import Gaussians
from hypersim.splat.viewer import SplatViewer

TEXEL = 0.001
"""Metres a side, unless the table is too long for the largest texture."""
FARTHEST = 1.5
"""A table is textured up to this many metres from the work surface's centre. Beyond that its splats stay."""
_NEARLY_CONVEX = 0.85
"""An outline that fills this share of its hull is ragged from scanning, and is not that of an L-shaped table."""
_NOTCH_RADIUS = 0.6
"""The notches of any other outline are filled up to a circle of this many metres."""
_RIM = 0.012
"""Photographs are not used within this many metres of the outline, which may show the floor."""
_SHADOW = 0.025
"""Nor are they used this near to a thing that is cleared away, where its contact shadow lay."""
_HALO_REACH = 0.06
"""Splats colour the texture up to this many metres from the photographed table. Farther in they are mostly guesses."""
_REMNANT_REACH = 0.08
"""Marks that lead off from a cleared thing are removed for this many metres beyond the cleared space."""
_EDGE_ERROR = 0.05
"""The outline may lie this many metres beyond the table's true edge, so marks that lead in from it are removed."""
_LEAST_SEEN = 0.002
"""Square metres. A table of which less was seen is not textured."""
_OVERHEAD, _SLAB = 3.0, 0.03
"""Splats within the second of these of the table are photographed from the first above it, in metres."""


def make_tabletop(
    outline: np.ndarray,
    height: float,
    carved: Sequence[Box],
    mesh: tuple[np.ndarray, np.ndarray],
    photographs: Sequence[Photograph],
    overhead: Photograph,
) -> tuple[Tabletop, np.ndarray] | None:
    """Textures a table. Everything is in the cell frame.

    Args:
        outline: (N, 2) corners of the top, anticlockwise.
        height: The top's z.
        carved: The boxes that are cleared. What stood in them leaves no trace in the texture.
        mesh: The scan's vertices and faces.
        photographs: Any views of the scan.
        overhead: What `photograph_splats` gives. It stands in for the photographs if they do not show the table.

    Returns:
        The top, and which texels of its coarse grid are as they were photographed; or None if too little was seen.
    """
    outline = _near_part(outline)
    grid = TexelGrid.covering(outline, height, TEXEL, LARGEST_TEXTURE)
    coarse = grid.coarse()
    relief = Relief(*mesh, coarse)
    is_cleared = coarse.under([box for box in carved if box.low[2] < height + LOW and box.high[2] > height])
    on_top = coarse.distances(~np.pad(coarse.within([outline])[1:-1, 1:-1], 1)) > _RIM
    wanted = on_top & ~relief.standing & ~coarse.grown(relief.standing & is_cleared, _SHADOW)
    for sources in (photographs, [overhead]):
        mosaic, resolution = make_mosaic(sources, grid, relief, wanted)
        seen = resolution > 0
        if seen.sum() * coarse.texel**2 >= _LEAST_SEEN:
            break
    else:
        return None
    colors = cv2.resize(mosaic, coarse.size, interpolation=cv2.INTER_AREA)
    bare = bare_table(colors, seen, coarse)
    marks = seen & ~bare
    cleared_things = coarse.grown(relief.standing & is_cleared & on_top, _REMNANT_REACH) & on_top & ~seen
    leftovers = remnants(marks & coarse.grown(is_cleared, _REMNANT_REACH), cleared_things, coarse)
    leftovers |= remnants(marks & coarse.grown(~on_top, _EDGE_ERROR), ~seen, coarse)
    kept = seen & ~coarse.grown(leftovers, 2 * coarse.texel)
    texture = from_log(fill_in(mosaic, kept, bare & kept if (bare & kept).any() else bare, resolution, grid))
    # What stays on the table is drawn by splats. The texture under and around it shows it too, so that it has no halo.
    stays = relief.standing & ~coarse.grown(is_cleared, _SHADOW)
    around = np.clip(2 - coarse.distances(stays) / _SHADOW, 0, 1) * np.clip(1 - coarse.distances(~kept) / _SHADOW, 0, 1)
    around *= np.clip(2 - coarse.distances(kept) / _HALO_REACH, 0, 1)
    texture += (_laid(overhead, overhead.color(), grid) - texture) * _coverage(overhead, around, grid)
    is_open = is_cleared | ~coarse.grown(relief.covered & ~is_cleared, _SHADOW)
    return Tabletop(outline, grid, np.clip(texture * 255 + 0.5, 0, 255).astype(np.uint8), is_open), kept


def _laid(photograph: Photograph, image: np.ndarray, grid: TexelGrid) -> np.ndarray:
    return grid.warp(image, grid.pixel_from_texel(photograph.view))


def _coverage(overhead: Photograph, wanted: np.ndarray, grid: TexelGrid) -> np.ndarray:
    """(H, W, 1): `wanted`, a share on the coarse grid, wherever the overhead view shows something."""
    coarse = grid.coarse()
    is_shown = _laid(overhead, overhead.depth(), coarse) > 0
    return cv2.resize(wanted * np.minimum(coarse.distances(~is_shown) / _RIM, 1), grid.size)[..., None]


def photograph_splats(
    gaussians: Gaussians, scan_from_cell: np.ndarray, outline: np.ndarray, height: float
) -> Photograph:
    """The splats of a table's top, seen from straight above."""
    bounds = Box.around(_near_part(outline)).grown(_SHADOW)
    focal = _OVERHEAD / (2 * TEXEL)
    width, rows = np.ceil(bounds.size / (2 * TEXEL)).astype(int).tolist()
    camera = Camera(width, rows, focal, focal, width / 2, rows / 2)
    pose = look_at((*bounds.centre, height + _OVERHEAD), (*bounds.centre, height), up=(0, 1, 0))
    is_level = np.abs(apply(invert(scan_from_cell), gaussians.means)[:, 2] - height) < _SLAB
    color, transmittance = SplatViewer(gaussians.select(is_level), "cpu").draw(View(camera, scan_from_cell @ pose))
    color /= np.maximum(1 - transmittance, 1e-3)[..., None]
    depth = np.where(transmittance < 0.5, np.float32(_OVERHEAD), np.float32(0))
    return Photograph(View(camera, pose), lambda: color, lambda: depth)


def _smoothed(ragged: shapely.Geometry) -> shapely.Geometry:
    """An outline as it was scanned, without its small notches."""
    if ragged.area > _NEARLY_CONVEX * ragged.convex_hull.area:
        return ragged.convex_hull
    closed = ragged.buffer(_NOTCH_RADIUS).buffer(-_NOTCH_RADIUS)
    return (closed | ragged).simplify(_RIM)


def _near_part(outline: np.ndarray) -> np.ndarray:
    """The part of an outline around the cell's origin that is within `FARTHEST` of it, without its small notches."""
    polygon = shapely.Polygon(outline).buffer(0)
    sides = np.abs(outline - np.roll(outline, 1, axis=0))
    is_squared = (sides.min(axis=1) < TEXEL).all()
    if not is_squared:
        polygon = _smoothed(polygon)
    near = polygon & shapely.box(-FARTHEST, -FARTHEST, FARTHEST, FARTHEST)
    piece = min(shapely.get_parts(near), key=shapely.Point(0, 0).distance)
    return shapely.get_coordinates(shapely.orient_polygons(piece).exterior)[:-1]
