"""Which chunks a camera can see, and which splats each tile of its image must draw, nearest first.

An image is cut into strips of 16 rows, a strip into tiles of 16 × 16 pixels, and a tile into blocks of 4 × 4.
"""

import math

import numpy as np

from hypersim.simd.lanes import WIDTH, Lanes, bits, inline, lowest_bit, maximum
from hypersim.simd.math import allocating_kernel, largest, read, read_square
from hypersim.splat.raster.projection import COLUMNS, CX, FX, HALF_HEIGHT, HALF_WIDTH, NEAR, X, Y, Z, to_camera

TILE, BLOCK = 16, 4

_MARGIN = 2.0
"""Pixels by which the blur can widen a splat."""
_DIGIT = 11


@allocating_kernel
def farthest(far: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The greatest depth of each tile (strips, tiles) and of each block (strips, tiles, 16)."""
    blocks = np.empty((far.shape[0] // TILE, far.shape[1] // TILE, WIDTH), np.float32)
    tiles = np.empty((far.shape[0] // TILE, far.shape[1] // TILE), np.float32)
    for strip in range(blocks.shape[0]):
        for tile in range(blocks.shape[1]):
            for block in range(WIDTH):
                corner = strip * TILE + block // BLOCK * BLOCK, tile * TILE + block % BLOCK * BLOCK
                blocks[strip, tile, block] = largest(read_square(far, corner))
            tiles[strip, tile] = largest(read(blocks, (strip, tile)))
    return tiles, blocks


@inline
def _outside(offset: Lanes, z: Lanes, lens: np.ndarray, axis: int) -> Lanes:
    """The distance beyond the frustum's two sides along one axis."""
    low = (-_MARGIN - lens[CX + axis]) / lens[FX + axis]
    high = (lens[COLUMNS + axis] + _MARGIN - lens[CX + axis]) / lens[FX + axis]
    return maximum((low * z - offset) / math.sqrt(1 + low * low), (offset - high * z) / math.sqrt(1 + high * high))


@inline
def _tile_range(offset: float, z: float, radius: float, lens: np.ndarray, axis: int) -> tuple[int, int]:
    """The tiles along one axis that a sphere in front of the camera may cover."""
    low = (offset - radius) / (z - radius if offset < radius else z + radius)
    high = (offset + radius) / (z - radius if offset > -radius else z + radius)
    first = max(low * lens[FX + axis] + lens[CX + axis] - _MARGIN, 0.0)
    last = min(high * lens[FX + axis] + lens[CX + axis] + _MARGIN, lens[COLUMNS + axis] - 1.0)
    return int(first) // TILE, int(last) // TILE + 1


@inline
def _is_hidden(spheres: np.ndarray, chunk: int, lens: np.ndarray, tile_far: np.ndarray) -> bool:
    x, y, z = to_camera(lens, (spheres[0, chunk], spheres[1, chunk], spheres[2, chunk]))
    radius = spheres[3, chunk]
    if z - radius < NEAR:
        return False
    (left, right), (top, bottom) = _tile_range(x, z, radius, lens, 0), _tile_range(y, z, radius, lens, 1)
    for strip in range(top, bottom):
        for tile in range(left, right):
            if tile_far[strip, tile] > z - radius:
                return False
    return True


@allocating_kernel
def visible_chunks(spheres: np.ndarray, lens: np.ndarray, tile_far: np.ndarray) -> np.ndarray:
    """The chunks whose spheres reach into the frustum, in front of `tile_far`."""
    chunks, count = np.empty(spheres.shape[1], np.int64), 0
    deepest = np.float32(0)
    for far in tile_far.flat:
        deepest = max(deepest, far)
    if deepest <= NEAR:
        return chunks[:0]
    for start in range(0, spheres.shape[1], WIDTH):
        x, y, z = to_camera(lens, (read(spheres, (0, start)), read(spheres, (1, start)), read(spheres, (2, start))))
        distance = maximum(maximum(NEAR - z, z - deepest), maximum(_outside(x, z, lens, 0), _outside(y, z, lens, 1)))
        inside = bits(distance < read(spheres, (3, start)))
        while inside:
            lane, inside = lowest_bit(inside), inside & (inside - 1)
            chunks[count] = start + lane
            count += not _is_hidden(spheres, chunks[count], lens, tile_far)
    return chunks[:count]


@inline
def _collect(splats: np.ndarray, spans: np.ndarray, top: np.float32, members: np.ndarray) -> np.int64:
    """Lists the splats that reach a strip's pixel centres."""
    count, half = np.uint64(0), np.float32((TILE - 1) / 2)
    middle = top + np.float32(TILE / 2)
    for slot in range(len(spans)):
        if spans[slot, 0] <= middle + half and spans[slot, 1] >= middle - half:
            for lane in range(WIDTH):
                row = np.uint64(slot * WIDTH + lane)
                members[count] = row
                count += np.uint64(abs(splats[row, Y] - middle) <= splats[row, HALF_HEIGHT] + half)
    return np.int64(count)


@inline
def _accumulate(counts: np.ndarray) -> None:
    """Turns counts into the places where each group starts."""
    start = 0
    for group in range(len(counts)):
        counts[group], start = start, start + counts[group]


@inline
def _sort(keys: np.ndarray, low: int, high: int, work: np.ndarray, counts: np.ndarray) -> None:
    """A radix sort that leaves the order in `work[1]`.

    It keeps the 22 highest bits that differ, so depths tie when they are within a few millionths of each other.
    """
    shift, digit = 0, np.uint32(2**_DIGIT - 1)
    while (high - low) >> shift >> 2 * _DIGIT > 0:
        shift += 1
    for i in range(len(keys)):
        keys[i] = (keys[i] - low) >> shift
        counts[0, keys[i] & digit] += 1
        counts[1, keys[i] >> np.uint32(_DIGIT)] += 1
    _accumulate(counts[0])
    _accumulate(counts[1])
    for i in range(len(keys)):
        group = keys[i] & digit
        work[0, counts[0, group]] = i
        counts[0, group] += 1
    for i in range(len(keys)):
        member = work[0, i]
        group = keys[member] >> np.uint32(_DIGIT)
        work[1, counts[1, group]] = member
        counts[1, group] += 1


@inline
def _deal(order: np.ndarray, ranges: np.ndarray, ends: np.ndarray, entries: np.ndarray) -> None:
    """Appends each member to its tiles' lists. Most have one or two tiles, and take no branch."""
    for member in order:
        first, last = ranges[member, 0], ranges[member, 1]
        at_first, at_last = ends[first], ends[last]
        entries[at_first] = entries[at_last] = member
        ends[first], ends[last] = at_first + 1, at_last + 1
        for tile in range(first + 1, last):
            entries[ends[tile]] = member
            ends[tile] += 1


@allocating_kernel
def list_strip(splats: np.ndarray, spans: np.ndarray, strip: int, tiles: int) -> tuple[np.ndarray, ...]:
    """`members`, `entries` and `ends`: tile t draws `splats[members[entries[ends[t - 1]:ends[t]]]]`, in that order."""
    found = np.empty(len(spans) * WIDTH + 1, np.uint32)
    count = _collect(splats, spans, np.float32(strip * TILE), found)
    members, keys = np.empty(count, np.uint32), np.empty(count, np.uint32)
    ranges, ends = np.empty((count, 2), np.uint16), np.zeros(tiles + 1, np.uint32)
    low, high, length = 2**31, 0, np.int64(0)
    edge, half = np.float32(tiles * TILE - 1), np.float32(0.5)
    for i in range(count):
        row = members[i] = found[i]
        keys[i] = np.float32(splats[row, Z]).view(np.uint32)
        low, high = min(low, keys[i]), max(high, keys[i])
        left = min(max(splats[row, X] - splats[row, HALF_WIDTH] + half, np.float32(0)), edge)
        right = min(max(splats[row, X] + splats[row, HALF_WIDTH] - half, left), edge)
        first, last = np.uint32(left) // np.uint32(TILE), np.uint32(right) // np.uint32(TILE)
        ranges[i, 0], ranges[i, 1] = first, last
        ends[first] += 1
        ends[last + np.uint32(1)] -= 1
        length += np.int64(last - first) + 1
    for tile in range(tiles):
        ends[tile + 1] += ends[tile]
    _accumulate(ends)
    work, entries = np.empty((2, count), np.uint32), np.empty(length, np.uint32)
    _sort(keys, low, high, work, np.zeros((2, 2**_DIGIT), np.uint32))
    _deal(work[1], ranges, ends, entries)
    return members, entries, ends
