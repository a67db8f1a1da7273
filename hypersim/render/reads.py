"""A record of the texels of a map that a tile's shading has read, so that the tile is redrawn when they change.

A record is (4, 16) int32: lane by lane, the least column and row, then minus the greatest.
"""

import numpy as np

from hypersim.render.canvas import TILE
from hypersim.simd.lanes import WIDTH, Lanes, inline, ints, load, minimum, smallest, store, where

NOWHERE = 1 << 30
FILTER_REACH = 2
"""A filter reads up to this many texels past the one that is noted."""


@inline
def forget_reads(reads: np.ndarray) -> None:
    """Empties one or more records."""
    for start in range(0, reads.size, WIDTH):
        store(reads, start, ints(NOWHERE))


@inline
def note_reads(reads: np.ndarray, column: Lanes, row: Lanes, counted: Lanes) -> None:
    """Adds the texels of the `counted` lanes to a record."""
    _lower(reads, 0, column, counted)
    _lower(reads, WIDTH, row, counted)
    _lower(reads, 2 * WIDTH, 0 - column, counted)
    _lower(reads, 3 * WIDTH, 0 - row, counted)


@inline
def _lower(reads: np.ndarray, start: int, values: Lanes, counted: Lanes) -> None:
    store(reads, start, minimum(load(reads, start), where(counted, values, NOWHERE)))


@inline
def tiles_read(reads: np.ndarray) -> tuple[int, int, int, int]:
    """The left, top, right and bottom tile of the map that a record covers."""
    left, top = smallest(load(reads, 0)), smallest(load(reads, WIDTH))
    right, bottom = -smallest(load(reads, 2 * WIDTH)), -smallest(load(reads, 3 * WIDTH))
    return left // TILE, top // TILE, (right + FILTER_REACH) // TILE, (bottom + FILTER_REACH) // TILE


@inline
def any_changed(changed: np.ndarray, box: np.ndarray) -> bool:
    """Whether any of a square map's tiles has changed within a box that `tiles_read` gave."""
    for row in range(box[1], min(box[3] + 1, len(changed))):
        for column in range(box[0], min(box[2] + 1, len(changed))):
            if changed[row, column]:
                return True
    return False
