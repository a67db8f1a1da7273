"""The CPU rasteriser's forward pass: cull, project, then sort and blend strip by strip."""

import functools
from dataclasses import dataclass

import numpy as np

from hypersim.geometry.camera import View
from hypersim.simd.lanes import WIDTH, aligned
from hypersim.splat.gaussians import Gaussians
from hypersim.splat.raster.compositing import blend_strip
from hypersim.splat.raster.culling import TILE, farthest, list_strip, visible_chunks
from hypersim.splat.raster.projection import lens_of, project
from hypersim.splat.raster.table import bounding_spheres, pack, spatial_order, to_rows
from hypersim.splat.raster.tiles import OPAQUE
from hypersim.splat.threads import parts, share

_CHUNKS_AT_ONCE = 1024


@dataclass(frozen=True, eq=False)
class Drawing:
    """An image, and what the backward pass needs to know of how it was made."""

    image: np.ndarray
    """(5, H, W), padded to whole tiles: red, green, blue and depth, each weighted by alpha, then alpha."""
    drawn: np.ndarray
    """(strips, tiles): the tiles that a splat reaches. In a `sparse` image the others hold rubbish, and not zeros."""
    lens: np.ndarray
    chunks: np.ndarray
    lists: list[tuple[np.ndarray, ...]]


class Rasteriser:
    """Draws a table of Gaussians. `splats` holds the last view's, so one rasteriser serves one caller at a time."""

    def __init__(self, table: np.ndarray, threads: int = 1) -> None:
        self.table, self.threads = table, threads
        self.spheres = bounding_spheres(table)
        self.splats = aligned(len(table) * WIDTH, WIDTH)

    @classmethod
    def of(cls, gaussians: Gaussians, threads: int = 1) -> "Rasteriser":
        rows = to_rows(gaussians)
        return cls(pack(rows[spatial_order(rows)]), threads)

    def draw(
        self,
        view: View,
        far: np.ndarray | None = None,
        dark: float = OPAQUE,
        quick: bool = False,
        sparse: bool = False,
        negligible: float = 0.0,
    ) -> Drawing:
        """Blends what is nearer than `far`, an (H, W) depth, until the transmittance falls to `dark`.

        `quick` and `negligible` are `blend_strip`'s.
        """
        width, height = view.camera.width, view.camera.height
        limit, tile_far, block_far = _unlimited(width, height) if far is None else _limits(width, height, far)
        lens = lens_of(view)
        chunks = visible_chunks(self.spheres, lens, tile_far)
        image = (np.empty if sparse else np.zeros)((5, *limit.shape), np.float32)
        drawn = np.zeros(tile_far.shape, bool)
        if not len(chunks):
            return Drawing(image, drawn, lens, chunks, [])
        spans = np.empty((len(chunks), 2), np.float32)
        pieces, deepest = parts(len(chunks), _CHUNKS_AT_ONCE), tile_far.max()

        def project_piece(index: int) -> None:
            piece = pieces[index]
            project(self.table, chunks[piece], lens, deepest, self.splats[piece.start * WIDTH :], spans[piece])

        def draw_strip(strip: int) -> tuple[np.ndarray, ...]:
            if not is_wanted[strip]:
                return ()
            lists = list_strip(self.splats, spans, strip, tile_far.shape[1])
            drawn[strip] = blend_strip(self.splats, lists, strip, limit, block_far, dark, negligible, quick, image)
            return lists

        share(project_piece, len(pieces), self.threads)
        is_wanted = (tile_far.max(axis=1) > 0).tolist()
        return Drawing(image, drawn, lens, chunks, share(draw_strip, len(tile_far), self.threads))


def _limits(width: int, height: int, far: np.ndarray | float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The depth at which each pixel, tile and block stops. Pixels that pad the image show nothing."""
    limit = np.full((height + -height % TILE, width + -width % TILE), -np.inf, np.float32)
    limit[:height, :width] = far
    tiles, blocks = farthest(limit)
    return limit, tiles, blocks


@functools.lru_cache(maxsize=4)
def _unlimited(width: int, height: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return _limits(width, height, np.inf)
