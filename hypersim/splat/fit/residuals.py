"""How far two frames disagree about the same points, in shape and in texture, and how their poses change that.

Each frame has a colour camera and a depth camera. A point of the source's depth gives two residuals:

- its distance from the plane that the other frame measured there, as a share of its depth;
- the difference between the two photographs' texture at it.

A row holds a residual's derivatives by a small turn and shift of each of the four cameras in its own frame, then by
the logarithm of `ray_scale`, and then the residual itself. Rows are scaled for least squares by Cauchy's weight.
"""

from typing import NamedTuple

import cv2
import numpy as np

from hypersim.simd.lanes import inline, kernel
from hypersim.splat.fit.targets import Target, resized_depth
from hypersim.splat.inpainting import completed_depth

SOURCE_COLOR, SOURCE_DEPTH, OTHER_COLOR, OTHER_DEPTH, RAY_SCALE, RESIDUAL = 0, 6, 12, 18, 24, 25
"""The first column of each part of a row."""

Triple = tuple[float, float, float]

_TEXTURE_SIGMAS = 0.8, 4.0
"""Texture is the log brightness between these two blurs, in pixels, so exposure and vignetting leave it alone."""
_BLACK_LEVEL = 0.1
"""Added to the brightness before its logarithm, which would otherwise amplify the noise in the dark."""
_FLAT_CONTRAST = 0.03
"""Texture is divided by its local contrast plus this."""
_FLAT_SPREAD = 0.02
"""Inverse depth is a plane where its second difference is under this share of it."""
_SAME_SURFACE = 0.08
"""A point that is farther from the other frame's surface than this share of its depth is hidden there, or moved."""
_CELLS_ACROSS = 28
_WELL_EXPOSED = 0.06, 0.94


class FrameMaps(NamedTuple):
    """A frame at the size at which it is aligned. The arrays are float32."""

    lens: np.ndarray
    """fx, fy, cx and cy."""
    texture: np.ndarray
    """(H, W, 6): texture and its slopes along x and y, then RGB. NaN where the photograph is masked."""
    planes: np.ndarray
    """(H, W, 3): the inverse depth near each pixel is these times (x / z, y / z, 1). Zero where it is no plane."""
    points: np.ndarray
    """(N, 3) in the depth camera's frame: in each cell of a grid, the point on a plane with the most texture."""

    @classmethod
    def of(cls, target: Target, width: int) -> "FrameMaps":
        """The maps of a target whose longer side is shrunk to at most `width` pixels."""
        camera = target.view.camera
        factor = min(1.0, width / max(camera.width, camera.height))
        camera = camera.resized(round(camera.width * factor), round(camera.height * factor))
        size = camera.width, camera.height
        texture = _texture(cv2.resize(target.photo(), size, interpolation=cv2.INTER_AREA))
        if target.mask is not None:
            texture[cv2.resize(target.mask.astype(np.float32), size, interpolation=cv2.INTER_AREA) < 1] = np.nan
        depth, rays = resized_depth(target.depth, size), camera.rays()
        planes = _planes(depth, rays, camera.fx, camera.fy)
        strength = np.nan_to_num(np.hypot(texture[..., 1], texture[..., 2]), nan=-1)
        chosen = _best_in_cells(np.where(planes.any(axis=2), strength, -1), max(max(size) // _CELLS_ACROSS, 1))
        lens = np.array([camera.fx, camera.fy, camera.cx, camera.cy], np.float32)
        return cls(lens, texture, planes, rays[chosen] * depth[chosen][:, None])


def _texture(photo: np.ndarray) -> np.ndarray:
    brightness = np.log(cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY) + _BLACK_LEVEL)
    fine, coarse = (cv2.GaussianBlur(brightness, (0, 0), sigma) for sigma in _TEXTURE_SIGMAS)
    detail = fine - coarse
    detail /= np.sqrt(cv2.GaussianBlur(detail * detail, (0, 0), _TEXTURE_SIGMAS[1])) + _FLAT_CONTRAST
    down, across = np.gradient(detail)
    return np.dstack([detail, across, down, photo])


def _planes(depth: np.ndarray, rays: np.ndarray, fx: float, fy: float) -> np.ndarray:
    if not depth.any():
        return np.zeros_like(rays)
    inverse = 1 / completed_depth(depth)
    curvature = np.abs(cv2.Laplacian(inverse, cv2.CV_32F))
    is_flat = (cv2.dilate(curvature, np.ones((3, 3), np.uint8)) < _FLAT_SPREAD * inverse) & (depth > 0)
    across = cv2.Sobel(inverse, cv2.CV_32F, 1, 0, scale=fx / 8)
    down = cv2.Sobel(inverse, cv2.CV_32F, 0, 1, scale=fy / 8)
    planes = np.dstack([across, down, inverse - across * rays[..., 0] - down * rays[..., 1]])
    planes[1:-1, 1:-1][~is_flat[1:-1, 1:-1]] = 0
    planes[[0, -1]] = planes[:, [0, -1]] = 0
    return planes


def _best_in_cells(scores: np.ndarray, cell: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of each cell's highest score, unless that is negative."""
    down, across = scores.shape[0] // cell, scores.shape[1] // cell
    blocks = scores[: down * cell, : across * cell].reshape(down, cell, across, cell)
    cells = blocks.swapaxes(1, 2).reshape(down, across, cell * cell)
    cell_rows, cell_columns = np.nonzero(cells.max(axis=2) >= 0)
    rows, columns = np.divmod(cells.argmax(axis=2)[cell_rows, cell_columns], cell)
    return cell_rows * cell + rows, cell_columns * cell + columns


@inline
def _transformed(m: np.ndarray, p: Triple) -> Triple:
    return (
        m[0, 0] * p[0] + m[0, 1] * p[1] + m[0, 2] * p[2] + m[0, 3],
        m[1, 0] * p[0] + m[1, 1] * p[1] + m[1, 2] * p[2] + m[1, 3],
        m[2, 0] * p[0] + m[2, 1] * p[1] + m[2, 2] * p[2] + m[2, 3],
    )


@inline
def _add_derivatives(
    row: np.ndarray, camera: int, camera_from_source: np.ndarray, point: Triple, gradient: Triple, factor: float
) -> None:
    """Adds what follows from a residual's `gradient` at a point, in the frame of the camera at column `camera`.

    The point moves with the source's depth camera, and against the camera that looks at it.
    """
    m, (x, y, z) = camera_from_source, _transformed(camera_from_source, point)
    a, b, c = factor * gradient[0], factor * gradient[1], factor * gradient[2]
    for axis, value in enumerate((y * c - z * b, z * a - x * c, x * b - y * a, a, b, c)):
        row[camera + axis] -= value
    x, y, z = point
    a, b, c = (
        m[0, 0] * a + m[1, 0] * b + m[2, 0] * c,
        m[0, 1] * a + m[1, 1] * b + m[2, 1] * c,
        m[0, 2] * a + m[1, 2] * b + m[2, 2] * c,
    )
    for axis, value in enumerate((y * c - z * b, z * a - x * c, x * b - y * a, a, b, c)):
        row[SOURCE_DEPTH + axis] += value
    row[RAY_SCALE] += a * x + b * y


@inline
def _pixel(lens: np.ndarray, image: np.ndarray, point: Triple) -> tuple[bool, float, float]:
    """Whether a point is in view, and its place, with the first pixel's centre at zero."""
    x = lens[0] * point[0] / point[2] + lens[2] - 0.5
    y = lens[1] * point[1] / point[2] + lens[3] - 0.5
    return point[2] > 0 and 0 < x < image.shape[1] - 1 and 0 < y < image.shape[0] - 1, x, y


@inline
def _bilinear(image: np.ndarray, x: float, y: float, channel: int) -> float:
    column, row = int(x), int(y)
    across, down = x - column, y - row
    top = (1 - across) * image[row, column, channel] + across * image[row, column + 1, channel]
    bottom = (1 - across) * image[row + 1, column, channel] + across * image[row + 1, column + 1, channel]
    return (1 - down) * top + down * bottom


@inline
def _texture_gradient(maps: FrameMaps, point: Triple, x: float, y: float) -> Triple:
    """The texture's gradient at a point in the colour camera's frame, which shows at pixel (x, y)."""
    across = _bilinear(maps.texture, x, y, 1) * maps.lens[0] / point[2]
    down = _bilinear(maps.texture, x, y, 2) * maps.lens[1] / point[2]
    return across, down, -(across * point[0] + down * point[1]) / point[2]


@inline
def _cauchy_factor(residual: float, deviation: float) -> float:
    return 1 / np.sqrt(deviation * deviation + residual * residual / 4)


@kernel
def compare_frames(
    source: FrameMaps,
    other: FrameMaps,
    from_source: np.ndarray,
    ray_scale: float,
    deviations: np.ndarray,
    rows: np.ndarray,
    residuals: np.ndarray,
    colors: np.ndarray,
) -> None:
    """Compares each of the source's N points with the other frame.

    Args:
        from_source: (3, 4, 4), from the source's depth camera to its colour camera, to the other frame's colour
            camera, and to the other frame's depth camera.
        deviations: The usual size of the two kinds of residual.
        rows: (N, 2, 26) zeros, which get the rows of the residuals that exist.
        residuals: (N, 2), which gets those residuals unweighted.
        colors: (2, 3), to which both photographs' colours are added where neither is too dark or bright.
    """
    for i in range(len(source.points)):
        point = source.points[i, 0] * ray_scale, source.points[i, 1] * ray_scale, source.points[i, 2] * 1.0
        x, y, z = _transformed(from_source[2], point)
        x, y = x / ray_scale, y / ray_scale
        in_view, column, row = _pixel(other.lens, other.planes, (x, y, z))
        if not in_view:
            continue
        plane = other.planes[int(row + 0.5), int(column + 0.5)]
        along_ray = plane[0] * x + plane[1] * y + plane[2] * z - 1
        if abs(along_ray) > _SAME_SURFACE:
            continue
        normal = plane[0] / ray_scale, plane[1] / ray_scale, plane[2] * 1.0
        to_share = 1 / (z * np.sqrt(normal[0] ** 2 + normal[1] ** 2 + normal[2] ** 2))
        residuals[i, 0] = along_ray * to_share
        factor = _cauchy_factor(residuals[i, 0], deviations[0])
        _add_derivatives(rows[i, 0], OTHER_DEPTH, from_source[2], point, normal, factor * to_share)
        rows[i, 0, RAY_SCALE] -= factor * to_share * (plane[0] * x + plane[1] * y)
        rows[i, 0, RESIDUAL] = factor * residuals[i, 0]

        mine, theirs = _transformed(from_source[0], point), _transformed(from_source[1], point)
        in_mine, my_x, my_y = _pixel(source.lens, source.texture, mine)
        in_theirs, their_x, their_y = _pixel(other.lens, other.texture, theirs)
        if not (in_mine and in_theirs):
            continue
        difference = _bilinear(other.texture, their_x, their_y, 0) - _bilinear(source.texture, my_x, my_y, 0)
        if np.isnan(difference):
            continue
        residuals[i, 1] = difference
        factor = _cauchy_factor(difference, deviations[1])
        my_gradient = _texture_gradient(source, mine, my_x, my_y)
        their_gradient = _texture_gradient(other, theirs, their_x, their_y)
        _add_derivatives(rows[i, 1], SOURCE_COLOR, from_source[0], point, my_gradient, -factor)
        _add_derivatives(rows[i, 1], OTHER_COLOR, from_source[1], point, their_gradient, factor)
        rows[i, 1, RESIDUAL] = factor * difference

        for channel in range(3):
            my_color = source.texture[int(my_y + 0.5), int(my_x + 0.5), 3 + channel]
            their_color = other.texture[int(their_y + 0.5), int(their_x + 0.5), 3 + channel]
            if _WELL_EXPOSED[0] < min(my_color, their_color) and max(my_color, their_color) < _WELL_EXPOSED[1]:
                colors[0, channel] += my_color
                colors[1, channel] += their_color
