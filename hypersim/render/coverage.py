"""Finds the nearest face at each sample of a tile.

Most blocks lie wholly inside one triangle that hides all the others. That is settled for the tile's sixteen blocks at
once from the blocks' corners, and only the remaining, contested blocks are tested sample by sample.
"""

from typing import NamedTuple

import numpy as np

from hypersim.render.blocks import block_corner, grid, inside, peak, plane, touches, trough
from hypersim.render.canvas import BOX, END, NEARNESS, SAMPLES, TILE, Canvas
from hypersim.render.packing import WORD
from hypersim.simd.lanes import (
    WIDTH,
    Lanes,
    Vector,
    aligned,
    bits,
    floats,
    inline,
    ints,
    load,
    lowest_bit,
    maximum,
    minimum,
    store,
    where,
)

PER_PIXEL = len(SAMPLES)
PER_BLOCK = PER_PIXEL * WIDTH
NO_FACE = -1
BLOCK = 4
"""Pixels a side."""
TIED = 1 - 1e-4
"""A face with this share of the holder's nearness may be as near but for rounding."""


class Coverage(NamedTuple):
    """Room for the tile that is being drawn."""

    rivals: np.ndarray
    """(F, 2) int32: the faces that reach the tile, and a bit for each block in which they may show."""
    holders: np.ndarray
    """The nearest face that fills each block."""
    nearness: np.ndarray
    """Of the contested blocks: by block, then sample, then pixel."""
    owners: np.ndarray
    """The face at each of those samples."""
    shares: np.ndarray
    """By block, then pixel: the share that is owned by the face which `blocks_showing` was last asked about."""


def blank_coverage(canvas: Canvas) -> Coverage:
    """Room for any tile of a canvas."""
    samples = WIDTH * PER_BLOCK
    rivals = np.empty((len(canvas.triangles), 2), np.int32)
    holders, owners = aligned(WIDTH, dtype=np.int32), aligned(samples, dtype=np.int32)
    return Coverage(rivals, holders, aligned(samples), owners, aligned(WIDTH, WIDTH))


@inline
def cover_tile(coverage: Coverage, canvas: Canvas, row: int, column: int, nearest: float) -> tuple[int, int]:
    """Returns how many rivals the tile has, and a bit for each contested block; the others show their holder.

    Nothing is nearer than `nearest`.
    """
    x, y = grid(column * TILE, row * TILE, 4)
    count, held = _find_holders(coverage, canvas, row, column, (x, y), nearest)
    contested, holders = 0, load(coverage.holders, 0)
    for index in range(count):
        face = coverage.rivals[index, 0]
        holds = bits(holders == face)
        coverage.rivals[index, 1] &= holds | _may_show(canvas.triangles[face], held, x, y)
        contested |= coverage.rivals[index, 1] & ~holds
    _clear(coverage, contested)
    for index in range(count):
        face, blocks = coverage.rivals[index, 0], coverage.rivals[index, 1] & contested
        while blocks:
            block = lowest_bit(blocks)
            blocks &= blocks - 1
            left, top = block_corner(row, column, block)
            _contest(coverage, canvas.triangles[face], face, block, grid(left, top, 1), nearest)
    return count, contested


@inline
def _find_holders(
    coverage: Coverage, canvas: Canvas, row: int, column: int, corners: tuple[Lanes, Lanes], nearest: float
) -> tuple[int, Vector]:
    """Lists the rivals and sets the holders.

    Returns how many rivals there are, and each holder's least nearness in its block and its slopes across and down.
    """
    x, y = corners
    count, held, holders = 0, floats(0), ints(NO_FACE)
    across = down = floats(0)
    for word in canvas.words:
        if word == END:
            break
        faces = canvas.rows[row, word] & canvas.columns[column, word]
        while faces:
            face = word * WORD + lowest_bit(faces)
            faces &= faces - 1
            triangle = canvas.triangles[face]
            blocks = touches(triangle, x, y)
            coverage.rivals[count, 0], coverage.rivals[count, 1] = face, blocks
            count += 1 if blocks else 0
            if not blocks or min(triangle[BOX + 2] - triangle[BOX], triangle[BOX + 3] - triangle[BOX + 1]) < BLOCK - 1:
                continue
            fills = (trough(triangle, 0, x, y) > 0) & (trough(triangle, 3, x, y) > 0) & (trough(triangle, 6, x, y) > 0)
            if bits(fills):
                least = trough(triangle, NEARNESS, x, y)
                takes = fills & (least > held) & (peak(triangle, NEARNESS, x, y) <= nearest)
                held, holders = where(takes, least, held), where(takes, face, holders)
                across = where(takes, triangle[NEARNESS], across)
                down = where(takes, triangle[NEARNESS + 1], down)
    store(coverage.holders, 0, holders)
    return count, (held, across, down)


@inline
def _may_show(triangle: np.ndarray, held: Vector, left: Lanes, top: Lanes) -> int:
    """A bit for each block in which the triangle's plane is not wholly behind the holder's.

    Comparing the planes, and not their ranges, also hides a table that lies just under a bin's floor.
    """
    least, across, down = held
    at_corner = least - (minimum(across, 0) + minimum(down, 0)) * BLOCK
    gain = (maximum(triangle[NEARNESS] - across, 0) + maximum(triangle[NEARNESS + 1] - down, 0)) * BLOCK
    return bits(plane(triangle, NEARNESS, left, top) + gain >= at_corner * TIED)


@inline
def _clear(coverage: Coverage, blocks: int) -> None:
    while blocks:
        for index in range(PER_PIXEL):
            store(coverage.nearness, lowest_bit(blocks) * PER_BLOCK + index * WIDTH, floats(0))
            store(coverage.owners, lowest_bit(blocks) * PER_BLOCK + index * WIDTH, ints(NO_FACE))
        blocks &= blocks - 1


@inline
def _contest(
    coverage: Coverage, triangle: np.ndarray, face: int, block: int, pixels: tuple[Lanes, Lanes], nearest: float
) -> None:
    for index in range(PER_PIXEL):
        x, y, start = pixels[0] + SAMPLES[index][0], pixels[1] + SAMPLES[index][1], block * PER_BLOCK + index * WIDTH
        nearness, before = plane(triangle, NEARNESS, x, y), load(coverage.nearness, start)
        wins = inside(triangle, x, y) & (nearness > before) & (nearness <= nearest)
        store(coverage.nearness, start, where(wins, nearness, before))
        store(coverage.owners, start, where(wins, face, load(coverage.owners, start)))


@inline
def blocks_showing(coverage: Coverage, rival: int, contested: int) -> int:
    """A bit for each block in which one of the tile's rivals owns a sample."""
    face, reached = coverage.rivals[rival, 0], coverage.rivals[rival, 1]
    showing, doubtful = reached & ~contested, reached & contested
    while doubtful:
        block = lowest_bit(doubtful)
        doubtful &= doubtful - 1
        share = _share_of(coverage, face, block)
        store(coverage.shares, block * WIDTH, share)
        showing |= 1 << block if bits(share > 0) else 0
    return showing


@inline
def _share_of(coverage: Coverage, face: int, block: int) -> Lanes:
    """The share of each pixel of a contested block that a face owns."""
    share = floats(0)
    for index in range(PER_PIXEL):
        owns = load(coverage.owners, block * PER_BLOCK + index * WIDTH) == face
        share = where(owns, share + 1 / PER_PIXEL, share)
    return share


@inline
def least_depth(coverage: Coverage, canvas: Canvas, block: int, contested: bool, pixels: tuple[Lanes, Lanes]) -> Lanes:
    """The depth of each pixel's nearest sample, or 0 where none is covered."""
    most = floats(0)
    for index in range(PER_PIXEL):
        if contested:
            most = maximum(load(coverage.nearness, block * PER_BLOCK + index * WIDTH), most)
        elif coverage.holders[block] != NO_FACE:
            x, y = pixels[0] + SAMPLES[index][0], pixels[1] + SAMPLES[index][1]
            most = maximum(plane(canvas.triangles[coverage.holders[block]], NEARNESS, x, y), most)
    return where(most > 0, 1 / most, 0)
