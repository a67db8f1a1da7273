"""The light at a workcell, and a panorama for the directions that its scan never saw.

Both come from the splats as they are seen from just above the work surface. A scan is exposed for its furniture and
seldom looks up, so it shows how bright and what colour the light is far better than it shows the lamps.
"""

from dataclasses import dataclass

import numpy as np

from hypersim.geometry.camera import Camera, View
from hypersim.geometry.mesh import as_color
from hypersim.geometry.transforms import look_at
from hypersim.render.panorama import SIDE, panorama_directions
from hypersim.render.scene import UP, Lighting
from hypersim.render.srgb import LUMINANCE, to_linear
from hypersim.splat.gaussians import Gaussians
from hypersim.splat.viewer import SplatViewer

PROBE_HEIGHT = 0.25
"""The room is seen from this many metres above the middle of the work surface."""
_FACE_PIXELS = 24
_SOLID = 0.7
"""A direction in which the splats have less alpha was not scanned."""
_BLUR = np.radians(7)
"""The panorama is blurred by about this angle."""
_FADE = np.radians(22)
"""This far from all that was scanned, the panorama has mostly turned into the mean colour of the walls or the floor."""
_DARKEST_FILL = 0.35
"""That colour's least sRGB brightness, so that a gap never looks like a black hole."""
_WHITE_PERCENTILE, _WHITE_ALBEDO = 97, 0.85
"""The brightest few percent of the room are taken to be white things, which reflect this share of their light."""
_EXPOSURES = (0.55, 1.15)
"""The least and the most light that the work surface may be found to receive."""
_CAST_TRUST, _STRONGEST_CAST = 0.6, 0.25
"""The colour of those things is partly the light's: this much of it is taken, up to this share in a channel."""
_CLIPPED, _LAMP_GAIN = 0.9, 6.0
"""Where the room above the horizon is brighter than the first, it is a lamp or a window, this many times as bright."""
_DIRECT_SHARES = (0.35, 0.5)
"""The least and the most of the work surface's light that comes from the main light."""
_LOWEST_ELEVATION = np.radians(45)
_MOST_GRADIENT = 0.7


@dataclass(frozen=True, eq=False)
class LightProbe:
    """The room in N directions from one point, in the cell's axes."""

    directions: np.ndarray
    """(N, 3) unit vectors."""
    solid_angles: np.ndarray
    colors: np.ndarray
    """(N, 3) sRGB from 0 to 1."""
    is_scanned: np.ndarray

    @classmethod
    def among(cls, gaussians: Gaussians, scan_from_cell: np.ndarray, point: np.ndarray) -> "LightProbe":
        """Draws the splats on the six faces of a cube around a point of the cell."""
        viewer, camera = SplatViewer(gaussians, "cpu"), Camera.from_fov(_FACE_PIXELS, _FACE_PIXELS, np.pi / 2)
        rays, colors, alphas = [], [], []
        for axis in np.vstack([np.eye(3), -np.eye(3)]):
            pose = look_at(point, point + axis, up=np.roll(axis, 1))
            color, transmittance = viewer.draw(View(camera, scan_from_cell @ pose))
            rays.append(camera.rays().reshape(-1, 3) @ pose[:3, :3].T)
            colors.append(color.reshape(-1, 3))
            alphas.append(1 - transmittance.ravel())
        ray, alpha = np.concatenate(rays), np.concatenate(alphas)
        lengths = np.linalg.norm(ray, axis=1)
        color = np.clip(np.concatenate(colors) / np.maximum(alpha, _SOLID)[:, None], 0, 1)
        return cls(ray / lengths[:, None], 1 / (camera.fx**2 * lengths**3), color, alpha > _SOLID)

    def filled(self, directions: np.ndarray) -> np.ndarray:
        """(M, 3) blurred sRGB in any (M, 3) unit directions, continued smoothly into those that were not scanned."""
        walls, floor = (
            self._usual_color(side) for side in (self.directions[:, 2] > -0.2, self.directions[:, 2] < -0.2)
        )
        usual = floor + (walls - floor) * np.clip(directions[:, 2:] * 4 + 1.2, 0, 1)
        squared_angles = np.maximum(2 - 2 * (directions @ self.directions[self.is_scanned].T), 0).astype(np.float32)
        weights = self.solid_angles[self.is_scanned].astype(np.float32) / (squared_angles + _BLUR**2) ** 3
        usual_weight = np.pi / (2 * (_FADE**2 + _BLUR**2) ** 2)
        total = weights.sum(axis=1, keepdims=True) + usual_weight
        return (weights @ self.colors[self.is_scanned] + usual_weight * usual) / total

    def _usual_color(self, part: np.ndarray) -> np.ndarray:
        for chosen in (self.is_scanned & part, self.is_scanned):
            if chosen.any():
                color = np.average(self.colors[chosen], axis=0, weights=self.solid_angles[chosen])
                return color + max(_DARKEST_FILL - color @ LUMINANCE, 0)
        return np.array(Lighting().background)


def make_panorama(probe: LightProbe) -> np.ndarray:
    """The room around a probe, in the layout of `render.panorama`."""
    colors = probe.filled(panorama_directions().reshape(-1, 3))
    return np.rint(colors * 255).astype(np.uint8).reshape(SIDE, SIDE, 3)


def estimate_lighting(probe: LightProbe, whole_scan: LightProbe) -> Lighting:
    """The light on the work surface.

    Args:
        probe: The room with the workcell's space cleared, and with the table under it.
        whole_scan: The scan as it was, whose cleared things also show how bright white is.
    """
    if not whole_scan.is_scanned.any():
        return Lighting()
    on_table = _light_on_white(whole_scan)
    radiance = to_linear(probe.filled(probe.directions))
    upward = np.maximum(probe.directions[:, 2], 0) * probe.solid_angles / np.pi

    # What the room's own surfaces do not send to the table comes from lamps: those that were scanned, or else overhead.
    brightness = to_linear(probe.colors) @ LUMINANCE
    is_lamp = probe.is_scanned & (brightness > _CLIPPED) & (probe.directions[:, 2] > 0)
    scanned_lamps = (_LAMP_GAIN * probe.solid_angles[is_lamp] / np.pi) @ probe.directions[is_lamp]
    from_lamps = on_table @ LUMINANCE - upward @ radiance @ LUMINANCE
    direct_share = np.clip(from_lamps / (on_table @ LUMINANCE), *_DIRECT_SHARES)
    unseen = max(direct_share * on_table @ LUMINANCE - scanned_lamps[2], 0)
    room_gradient = (probe.directions.T * probe.solid_angles) @ radiance / (2 * np.pi)
    direction = _raised(scanned_lamps + unseen * UP + (room_gradient @ LUMINANCE) * (1, 1, 0))

    # Ambient light is the room's own to first order, plus an even sky that makes up the rest on the table.
    room_mean = probe.solid_angles @ radiance / (4 * np.pi)
    wanted = (1 - direct_share) * on_table
    sky = np.maximum(wanted - room_mean - room_gradient[2], 0)
    ambient = room_mean + sky / 2
    gradient = (room_gradient + np.outer(UP, sky / 2)) / ambient
    gradient /= np.maximum(np.linalg.norm(gradient, axis=0) / _MOST_GRADIENT, 1)
    x, y, z = (as_color(row) for row in gradient)
    return Lighting(
        direction=as_color(direction),
        color=as_color(direct_share * on_table / direction[2]),
        ambient=as_color(wanted / (1 + gradient[2])),
        ambient_gradient=(x, y, z),
    )


def _light_on_white(probe: LightProbe) -> np.ndarray:
    """The (3,) linear light under which a white thing looks as the brightest, least colourful things of the scan do."""
    colors = to_linear(probe.colors[probe.is_scanned])
    whiteness = colors.min(axis=1)
    white = colors[whiteness >= np.percentile(whiteness, _WHITE_PERCENTILE)].mean(axis=0) + 1e-6
    cast = 1 + np.clip(_CAST_TRUST * (white / (white @ LUMINANCE) - 1), -_STRONGEST_CAST, _STRONGEST_CAST)
    return cast / (cast @ LUMINANCE) * np.clip(white @ LUMINANCE / _WHITE_ALBEDO, *_EXPOSURES)


def _raised(direction: np.ndarray) -> np.ndarray:
    """The unit vector of a direction, lifted to `_LOWEST_ELEVATION` if it is lower."""
    height = max(direction[2], np.hypot(*direction[:2]) * np.tan(_LOWEST_ELEVATION), 1e-6)
    raised = np.array([*direction[:2], height])
    return raised / np.linalg.norm(raised)
