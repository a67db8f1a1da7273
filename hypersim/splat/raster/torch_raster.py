"""Rasterisers in torch: a plain reference for any device, and gsplat for CUDA.

Both give the same planes as the CPU rasteriser, and let autograd find the gradients. As there, no gradient reaches a
mean or a pose through the direction at which the harmonics are evaluated.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from hypersim.geometry.camera import Camera
from hypersim.splat.raster.culling import TILE
from hypersim.splat.raster.harmonics import harmonics
from hypersim.splat.raster.projection import BLUR, NEAR, SLOPE_BLUR
from hypersim.splat.raster.table import COLOR, OPACITY, QUAT, SCALE
from hypersim.splat.raster.tiles import MOST_ALPHA, OPAQUE


class Splats(NamedTuple):
    """Projected Gaussians."""

    centres: Tensor
    conics: Tensor
    """(N, 3): xx, xy and yy of the inverse covariance."""
    opacities: Tensor
    depths: Tensor
    radii: Tensor
    """(N, 2): half the box that a splat covers, in pixels; zero behind the camera."""
    features: Tensor
    """(N, 6): colour, then the depth plane's value at the image's centre and its two slopes."""


def intrinsics_of(camera: Camera) -> list[list[float]]:
    """Focal lengths, centre and size."""
    return [[camera.fx, camera.fy], [camera.cx, camera.cy], [camera.width, camera.height]]


def project(rows: Tensor, camera_from_world: Tensor, intrinsics: Tensor) -> Splats:
    """Projects (N, fields) rows. Small matrix products are written as sums, which CUDA does far faster."""
    means, log_scales, quats, logits, sh = rows.split(
        [SCALE, QUAT - SCALE, OPACITY - QUAT, 1, rows.shape[1] - COLOR], dim=1
    )
    rotation, shift = camera_from_world[:3, :3], camera_from_world[:3, 3]
    focal, centre, size = intrinsics.unbind()
    points = (means[:, None] * rotation).sum(2) + shift
    depths = points[:, 2:].clamp(min=NEAR)
    tangents = points[:, :2] / depths
    held = tangents.clamp((-0.15 * size - centre) / focal, (1.15 * size - centre) / focal)
    shape = (rotation[:, :, None] * _rotations(quats)[:, None]).sum(2) * log_scales.exp()[:, None]
    w = shape[:, 2:]
    uv = (shape[:, :2] - held[..., None] * w) * (focal / depths)[..., None]
    variances, covariance = uv.square().sum(2), (uv[:, 0] * uv[:, 1]).sum(1, keepdim=True)

    def inverse(blur: float) -> tuple[Tensor, Tensor]:
        a, c = variances.split(1, dim=1)
        determinant = (a * c - covariance.square()).clamp(min=0) + blur * (a + c + blur)
        return (variances.flip(1) + blur) / determinant, -covariance / determinant

    diagonal, off_diagonal = inverse(SLOPE_BLUR)
    with_depth = (uv * w).sum(2)
    slopes = diagonal * with_depth + off_diagonal * with_depth.flip(1)
    centres, opacities = tangents * focal + centre, logits.sigmoid()
    plane = depths - (slopes * (centres - size / 2)).sum(1, keepdim=True)
    with torch.no_grad():
        reach = 2 * (255 * opacities).log().clamp(min=0) * (points[:, 2:] >= NEAR)
        radii = (reach * (variances + BLUR)).sqrt()
        eye = -(shift[:, None] * rotation).sum(0)
    diagonal, off_diagonal = inverse(BLUR)
    conics = torch.cat([diagonal[:, :1], off_diagonal, diagonal[:, 1:]], dim=1)
    features = torch.cat([_colors(sh, means.detach() - eye), plane, slopes], dim=1)
    return Splats(centres, conics, opacities[:, 0], depths[:, 0], radii, features)


def _rotations(quats: Tensor) -> Tensor:
    """(w² - v·v) I + 2 v vᵀ + 2 w [v]×, for unit quaternions (w, v)."""
    w, v = torch.nn.functional.normalize(quats, dim=1)[..., None].tensor_split([1], dim=1)
    identity = torch.eye(3, dtype=quats.dtype, device=quats.device)
    skew = torch.linalg.cross(v, identity[None], dim=1)
    return (2 * w * w - 1) * identity + 2 * (v * v.mT + w * skew)


def _colors(sh: Tensor, rays: Tensor) -> Tensor:
    terms = sh.shape[1] // 3
    basis = torch.stack(harmonics(*torch.nn.functional.normalize(rays, dim=1).unbind(1))[:terms], dim=1)
    return ((sh.reshape(-1, terms, 3) * basis[..., None]).sum(1) + 0.5).clamp(min=0)


def blend_plainly(splats: Splats, camera: Camera) -> tuple[Tensor, Tensor]:
    """Features (H, W, F) and alpha (H, W). Evaluates every splat whose box meets a tile, at all its pixels."""
    order = splats.depths.argsort()
    low, high = (splats.centres - splats.radii).detach()[order], (splats.centres + splats.radii).detach()[order]
    seen = (high > low).all(1) & (high > 0).all(1) & (low < low.new_tensor([camera.width, camera.height])).all(1)
    order, low, high = order[seen], low[seen], high[seen]
    values = torch.cat([splats.centres, splats.conics, splats.opacities[:, None], splats.features], dim=1)
    corners = [(x, y) for y in range(0, camera.height, TILE) for x in range(0, camera.width, TILE)]
    lists = [
        order[(high[:, 0] > x) & (low[:, 0] < x + TILE) & (high[:, 1] > y) & (low[:, 1] < y + TILE)] for x, y in corners
    ]
    gathered = values[torch.cat(lists)].split([len(members) for members in lists])
    tiles = torch.stack([_blend_tile(members, *corner) for members, corner in zip(gathered, corners, strict=True)])
    grid = tiles.unflatten(0, (-1, -(-camera.width // TILE))).transpose(1, 2).flatten(2, 3).flatten(0, 1)
    return grid[: camera.height, : camera.width, :-1], grid[: camera.height, : camera.width, -1]


def _blend_tile(members: Tensor, left: int, top: int) -> Tensor:
    x, y, xx, xy, yy, opacity = members[:, :6].T
    pixels = torch.arange(TILE, device=members.device) + 0.5
    dx, dy = (left + pixels)[None, :, None] - x, (top + pixels)[:, None, None] - y
    alpha = (opacity * torch.exp(-0.5 * (xx * dx * dx + yy * dy * dy) - xy * dx * dy)).clamp(max=MOST_ALPHA)
    alpha = alpha * (alpha >= 1 / 255)
    behind = torch.cumprod(1 - alpha, dim=2)
    weights = alpha * behind / (1 - alpha) * (behind > OPAQUE)
    return torch.cat([weights @ members[:, 6:], weights.sum(2, keepdim=True)], dim=2)


def blend_with_gsplat(splats: Splats, camera: Camera) -> tuple[Tensor, Tensor]:
    """gsplat's sorting and blending kernels."""
    import gsplat

    centres, across, down = splats.centres[None], -(-camera.width // TILE), -(-camera.height // TILE)
    radii = splats.radii.clamp(max=1e6).ceil().int()[None]
    _, keys, entries = gsplat.isect_tiles(centres, radii, splats.depths[None], TILE, across, down)
    starts = gsplat.isect_offset_encode(keys, 1, across, down)
    values = splats.conics[None], splats.features[None], splats.opacities[None]
    image, alpha = gsplat.rasterize_to_pixels(centres, *values, camera.width, camera.height, TILE, starts, entries)
    return image[0], alpha[0, ..., 0]


def to_planes(image: Tensor, alpha: Tensor) -> Tensor:
    """(5 + extra, H, W): the CPU rasteriser's planes, then any features that the caller added."""
    planes = image.permute(2, 0, 1)
    y, x = (torch.arange(side, device=image.device) + (0.5 - side / 2) for side in alpha.shape)
    depth = planes[3] + planes[4] * x + planes[5] * y[:, None]
    return torch.cat([planes[:3], depth[None], alpha[None], planes[6:]])
