"""Rays against moving rigid bodies, with one acceleration structure for all their poses.

Open3D cannot move geometry once it is built. So the bodies are built once, side by side, and each ray is clipped to
the box of every body that it crosses and carried to where that body was built.
"""

import math
from collections.abc import Sequence

import numpy as np

from hypersim.geometry.mesh import Mesh
from hypersim.simd.cache import njit
from hypersim.standin.surfaces import RayCaster, flatten

_MARGIN = 1e-3
_RUN = 32
"""Neighbouring rays are first tested together, as one cone."""
Hits = tuple[np.ndarray, np.ndarray, np.ndarray]


class Movers:
    """The rays of one call share their origin, as those of a camera or a lamp do."""

    def __init__(self, bodies: Sequence[Sequence[Mesh]]) -> None:
        self.surfaces = flatten(bodies)
        owner = self.surfaces.body[self.surfaces.mesh]
        points = [self.surfaces.corners[owner == body].reshape(-1, 3) for body in range(len(bodies))]
        low, high = np.array([p.min(axis=0) for p in points]), np.array([p.max(axis=0) for p in points])
        self._centres, self._halves = (low + high) / 2, (high - low) / 2 + _MARGIN
        self._berths = np.zeros_like(low)
        self._berths[:, 0] = np.cumsum(2 * self._halves[:, 0] + _MARGIN) - self._halves[:, 0]
        self._triangles = RayCaster(self.surfaces.corners + (self._berths - self._centres)[owner, None])

    def cast(self, poses: np.ndarray, rays: np.ndarray, limits: np.ndarray) -> tuple[np.ndarray, Hits]:
        """The indices of the rays that hit a body before their limit, and those hits."""
        which, spans, pieces = _clip(poses, self._centres, self._halves, self._berths, rays, limits)
        shares, faces, weights = self._triangles.cast(pieces)
        depths, nearest = _nearest(which, spans, shares, len(rays))
        return which[nearest], (depths[nearest], faces[nearest], weights.take(nearest, axis=0))

    def blocked(self, poses: np.ndarray, rays: np.ndarray) -> np.ndarray:
        """The indices of the rays with a body between origin and origin + direction; some may repeat."""
        limits = np.ones(len(rays), np.float32)
        which, _, pieces = _clip(poses, self._centres, self._halves, self._berths, rays, limits)
        return which[self._triangles.blocked(pieces)]


@njit(cache=True, nogil=True, error_model="numpy")
def _clip(
    poses: np.ndarray, centres: np.ndarray, halves: np.ndarray, berths: np.ndarray, rays: np.ndarray, limits: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each crossing of a ray and a box: the ray, where it enters and leaves, and that piece at the berth."""
    room = len(rays) * len(poses)
    which, spans, pieces = np.empty(room, np.int64), np.empty((room, 2), np.float32), np.empty((room, 6), np.float32)
    cones, count = _cones(rays), 0
    for body in range(len(poses) if len(rays) else 0):
        pose = poses[body]
        hx, hy, hz = halves[body, 0], halves[body, 1], halves[body, 2]
        ox, oy, oz = _unturned(pose, rays[0, 0] - pose[0, 3], rays[0, 1] - pose[1, 3], rays[0, 2] - pose[2, 3])
        ox, oy, oz = ox - centres[body, 0], oy - centres[body, 1], oz - centres[body, 2]
        distance = math.sqrt(ox * ox + oy * oy + oz * oz)
        sine = math.sqrt(hx * hx + hy * hy + hz * hz) / distance
        cosine = math.sqrt(max(1 - sine * sine, 0))
        for run in range(len(cones)):
            ax, ay, az = _unturned(pose, cones[run, 0], cones[run, 1], cones[run, 2])
            apart = -(ax * ox + ay * oy + az * oz) / distance < cosine * cones[run, 3] - sine * cones[run, 4] - 1e-5
            if apart and sine < 1 and cones[run, 3] > 0:
                continue
            for i in range(run * _RUN, min((run + 1) * _RUN, len(rays))):
                dx, dy, dz = _unturned(pose, rays[i, 3], rays[i, 4], rays[i, 5])
                (x0, x1), (y0, y1), (z0, z1) = _slab(ox, dx, hx), _slab(oy, dy, hy), _slab(oz, dz, hz)
                enter, leave = max(x0, y0, z0, 0.0), min(x1, y1, z1, limits[i])
                if enter < leave:
                    which[count], spans[count, 0], spans[count, 1] = i, enter, leave
                    for c, (origin, direction) in enumerate(((ox, dx), (oy, dy), (oz, dz))):
                        pieces[count, c] = berths[body, c] + origin + enter * direction
                        pieces[count, 3 + c] = (leave - enter) * direction
                    count += 1
    return which[:count], spans[:count], pieces[:count]


@njit(inline="always")
def _unturned(pose: np.ndarray, x: float, y: float, z: float) -> tuple[float, float, float]:
    return (
        pose[0, 0] * x + pose[1, 0] * y + pose[2, 0] * z,
        pose[0, 1] * x + pose[1, 1] * y + pose[2, 1] * z,
        pose[0, 2] * x + pose[1, 2] * y + pose[2, 2] * z,
    )


@njit(inline="always")
def _slab(origin: float, direction: float, half: float) -> tuple[float, float]:
    """Where a ray enters and leaves the space between the planes at -half and half."""
    slope = 1 / (direction + 1e-20)
    return -origin * slope - half * abs(slope), -origin * slope + half * abs(slope)


@njit(inline="always")
def _cones(rays: np.ndarray) -> np.ndarray:
    """Around each run of rays: a unit axis, and the cosine and sine of the half angle."""
    cones = np.empty(((len(rays) + _RUN - 1) // _RUN, 5), np.float32)
    for run in range(len(cones)):
        first, last = run * _RUN, min((run + 1) * _RUN, len(rays))
        x, y, z = rays[(first + last) // 2, 3], rays[(first + last) // 2, 4], rays[(first + last) // 2, 5]
        length, cosine = math.sqrt(x * x + y * y + z * z), 1.0
        for i in range(first, last):
            a, b, c = rays[i, 3], rays[i, 4], rays[i, 5]
            cosine = min(cosine, (a * x + b * y + c * z) / (length * math.sqrt(a * a + b * b + c * c)))
        cones[run, 0], cones[run, 1], cones[run, 2] = x / length, y / length, z / length
        cones[run, 3], cones[run, 4] = cosine, math.sqrt(max(1 - cosine * cosine, 0))
    return cones


@njit(cache=True, nogil=True)
def _nearest(which: np.ndarray, spans: np.ndarray, shares: np.ndarray, rays: int) -> tuple[np.ndarray, np.ndarray]:
    """Each piece's hit as a distance along its ray, and the piece with the nearest hit for each ray that has one."""
    depths, best = np.empty(len(which), np.float32), np.empty(rays, np.int64)
    best[:] = -1
    for piece in range(len(which)):
        ray = which[piece]
        depths[piece] = spans[piece, 0] + shares[piece] * (spans[piece, 1] - spans[piece, 0])
        if shares[piece] <= 1 and (best[ray] < 0 or depths[piece] < depths[best[ray]]):
            best[ray] = piece
    count = 0
    for ray in range(rays):
        if best[ray] >= 0:
            best[count] = best[ray]
            count += 1
    return depths, best[:count]
