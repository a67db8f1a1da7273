"""Seeded procedural textures: (size, size, 3) uint8 RGB images that repeat without a seam."""

import colorsys
from collections.abc import Callable

import cv2
import numpy as np

from hypersim.errors import unknown_name
from hypersim.geometry.mesh import Color

Pattern = Callable[[np.random.Generator, int, np.ndarray], np.ndarray]
"""Takes the random source, the size and the main colour; gives (size, size, 3) colours from 0 to 1."""


def texture(kind: str, rng: np.random.Generator, size: int = 256, color: Color | None = None) -> np.ndarray:
    """A texture of one of the `PATTERNS`, around `color` or else a random colour that suits the pattern."""
    if kind not in PATTERNS:
        raise unknown_name("texture", kind, PATTERNS)
    if color is None:
        color = _timber(rng) if kind == "wood" else _paint(rng, saturation=(0.05, 0.45))
    picture = PATTERNS[kind](rng, size, np.asarray(color, np.float32))
    return (np.clip(picture, 0, 1) * 255 + 0.5).astype(np.uint8)


def random_texture(rng: np.random.Generator, size: int = 256, color: Color | None = None) -> np.ndarray:
    """A texture of any of the `SURFACES`."""
    return texture(SURFACES[rng.integers(len(SURFACES))], rng, size, color)


def _timber(rng: np.random.Generator) -> Color:
    return colorsys.hsv_to_rgb(rng.uniform(0.06, 0.11), rng.uniform(0.3, 0.55), rng.uniform(0.5, 0.85))


def _paint(rng: np.random.Generator, saturation: tuple[float, float] = (0.4, 0.9)) -> Color:
    return colorsys.hsv_to_rgb(rng.random(), rng.uniform(*saturation), rng.uniform(0.45, 0.95))


def _noise(rng: np.random.Generator, size: int, across: int, down: int | None = None) -> np.ndarray:
    """Smooth, repeating noise of about unit spread, with this many bumps across and down."""
    down = down or across
    lattice = rng.standard_normal((down, across), np.float32)
    lattice_from_pixel = np.array([[across / size, 0, 0], [0, down / size, 0]])
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(lattice, lattice_from_pixel, (size, size), flags=flags, borderMode=cv2.BORDER_WRAP)


def _clouds(rng: np.random.Generator, size: int) -> np.ndarray:
    return np.sum([_noise(rng, size, 4 << octave) * 0.6**octave for octave in range(4)], axis=0)


def _coordinates(size: int) -> tuple[np.ndarray, np.ndarray]:
    """x as a row and y as a column, each from 0 to 1."""
    steps = (np.arange(size, dtype=np.float32) + 0.5) / size
    return steps[None, :], steps[:, None]


def _shaded(color: np.ndarray, change: np.ndarray) -> np.ndarray:
    return color * (1 + change[..., None])


def _wood(rng: np.random.Generator, size: int, color: np.ndarray) -> np.ndarray:
    _, y = _coordinates(size)
    rings = np.sin(2 * np.pi * (int(rng.integers(10, 22)) * y + 0.45 * _noise(rng, size, 3, 7)))
    return _shaded(color, 0.055 * rings + 0.04 * _noise(rng, size, 8, 96) + 0.04 * _noise(rng, size, 2, 6))


def _fabric(rng: np.random.Generator, size: int, color: np.ndarray) -> np.ndarray:
    threads = _noise(rng, size, 96, 6) + _noise(rng, size, 6, 96)
    return _shaded(color, 0.05 * threads + 0.02 * _clouds(rng, size))


def _plaster(rng: np.random.Generator, size: int, color: np.ndarray) -> np.ndarray:
    return _shaded(color, 0.025 * _clouds(rng, size) + 0.012 * _noise(rng, size, 96))


def _marble(rng: np.random.Generator, size: int, color: np.ndarray) -> np.ndarray:
    x, y = _coordinates(size)
    veins = 1 - np.abs(np.sin(np.pi * (2 * x + 3 * y + 0.4 * _clouds(rng, size))))
    return _shaded(color, 0.03 * _clouds(rng, size) - 0.3 * veins**4)


def _speckle(rng: np.random.Generator, size: int, color: np.ndarray) -> np.ndarray:
    grains = _noise(rng, size, 64)
    return _shaded(color, 0.2 * (grains - np.clip(grains, -0.7, 0.7)) + 0.03 * _clouds(rng, size))


def _courses(rng: np.random.Generator, size: int, color: np.ndarray, shape: tuple[int, int], lap: float) -> np.ndarray:
    """Rows and columns of slabs with joints between them; each row is shifted by `lap` of a slab."""
    (rows, columns), (x, y) = shape, _coordinates(size)
    row, down = np.divmod(y * rows, 1)
    column, across = np.divmod(x * columns + lap * row, 1)
    tones = rng.normal(0, 0.06, shape)[row.astype(int), column.astype(int) % columns]
    joint = (down / rows < 0.012) | (across / columns < 0.012)
    return _shaded(color, np.where(joint, -0.4, tones) + 0.025 * _clouds(rng, size))


def _tiles(rng: np.random.Generator, size: int, color: np.ndarray) -> np.ndarray:
    count = int(rng.integers(2, 7))
    return _courses(rng, size, color, (count, count), lap=0)


def _bricks(rng: np.random.Generator, size: int, color: np.ndarray) -> np.ndarray:
    return _courses(rng, size, color, (12, 4), lap=0.5)


def _stripes(rng: np.random.Generator, size: int, color: np.ndarray) -> np.ndarray:
    x, _ = _coordinates(size)
    return _shaded(_fabric(rng, size, color), -0.25 * (x * rng.integers(4, 13) % 1 < rng.uniform(0.2, 0.5)))


def _checks(rng: np.random.Generator, size: int, color: np.ndarray) -> np.ndarray:
    (x, y), count = _coordinates(size), rng.integers(3, 9)
    return _shaded(_fabric(rng, size, color), -0.16 * (x * count % 1 < 0.5) - 0.16 * (y * count % 1 < 0.5))


def _poster(rng: np.random.Generator, size: int, color: np.ndarray) -> np.ndarray:
    """Bold shapes above lines of print, inside a margin."""
    sheet = np.full((size, size, 3), color * 255, np.uint8)
    for _ in range(rng.integers(6, 11)):
        ink = [255 * part for part in _paint(rng)]
        centre, reach = rng.uniform((0.25, 0.22), (0.75, 0.52)) * size, rng.uniform(0.06, 0.18) * size
        sides = rng.choice((3, 4, 32))
        angles = rng.uniform(0, np.pi) + np.linspace(0, 2 * np.pi, sides, endpoint=False)
        outline = centre + reach * np.stack([np.cos(angles), np.sin(angles)], axis=1)
        cv2.fillConvexPoly(sheet, outline.astype(np.int32), ink, cv2.LINE_AA)
    for top in (0.75, 0.82, 0.89):
        ends = np.sort(rng.uniform(0.1, 0.9, 6))
        for left, right in zip(np.r_[0.08, ends[:-1] + 0.02], ends, strict=True):
            sheet[int(top * size) : int((top + 0.035) * size), int(left * size) : int(right * size)] = 35
    return sheet / np.float32(255)


PATTERNS: dict[str, Pattern] = {
    "wood": _wood,
    "fabric": _fabric,
    "plaster": _plaster,
    "marble": _marble,
    "speckle": _speckle,
    "tiles": _tiles,
    "bricks": _bricks,
    "stripes": _stripes,
    "checks": _checks,
    "poster": _poster,
}
SURFACES = ("wood", "fabric", "plaster", "marble", "speckle", "tiles", "stripes", "checks")
"""The patterns that a table top or a floor might have."""
