"""The nearest face at the centre of each pixel of a tile, which is all that depth images and shadow maps need."""

import numpy as np

from hypersim.render.blocks import block_corner, grid, inside, plane, touches
from hypersim.render.canvas import END, NEARNESS, TILE, Canvas
from hypersim.render.packing import WORD
from hypersim.simd.lanes import WIDTH, inline, load, lowest_bit, store, where


@inline
def draw_nearest(
    canvas: Canvas, row: int, column: int, nearest: float, nearness: np.ndarray, faces: np.ndarray | None
) -> None:
    """Raises a tile's `nearness`, by block and then pixel, to that of its faces, which are noted in `faces`.

    Nothing is nearer than `nearest`.
    """
    lefts, tops = grid(column * TILE, row * TILE, 4)
    for word in canvas.words:
        if word == END:
            break
        members = canvas.rows[row, word] & canvas.columns[column, word]
        while members:
            face = word * WORD + lowest_bit(members)
            members &= members - 1
            triangle = canvas.triangles[face]
            blocks = touches(triangle, lefts, tops)
            while blocks:
                block = lowest_bit(blocks)
                blocks &= blocks - 1
                left, top = block_corner(row, column, block)
                x, y = grid(left + 0.5, top + 0.5, 1)
                own = plane(triangle, NEARNESS, x, y)
                before = load(nearness, block * WIDTH)
                wins = inside(triangle, x, y) & (own > before) & (own <= nearest)
                store(nearness, block * WIDTH, where(wins, own, before))
                if faces is not None:
                    store(faces, block * WIDTH, where(wins, face, load(faces, block * WIDTH)))
