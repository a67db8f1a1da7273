"""The stand-in robot's cameras."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from hypersim.geometry.camera import View
from hypersim.geometry.mesh import Mesh
from hypersim.geometry.transforms import rigid
from hypersim.render.scene import Drawable, Lighting
from hypersim.render.textures import texture
from hypersim.scene.rules import TABLE
from hypersim.standin.config import StandInSettings
from hypersim.standin.room import example_room
from hypersim.standin.sensor import ROBOT
from hypersim.standin.tracer import ROOM_LIGHTS, Tracer

DIMMING = 0.15
"""From scene to scene, each lamp and the bounced light stray by up to this share."""


class RoomRenderer:
    """A `Renderer` of a workcell in the example room, through cameras that are not quite where they should be."""

    def __init__(self, room_from_cell: np.ndarray, settings: StandInSettings) -> None:
        self._room_from_cell, self._settings = room_from_cell, settings
        self._grain = texture("wood", np.random.default_rng(0), color=(0.9, 0.9, 0.9))
        self._errors: list[np.ndarray] = []
        self.seed, self.frame = 0, 0
        """With the scene, these decide the lamps' strength and the sensor's noise."""
        self.set_scene((), Lighting())

    def set_scene(self, drawables: Sequence[Drawable], lighting: Lighting) -> None:
        """The room has its own lamps, so `lighting` is not used."""
        self._meshes = [self._finished(drawable) for drawable in drawables]
        self._moving = [i for i, drawable in enumerate(drawables) if drawable.meshes and drawable.moves]
        self._still = [i for i, drawable in enumerate(drawables) if drawable.meshes and not drawable.moves]
        self._built: tuple[np.ndarray, Tracer] | None = None

    def render(self, world_from_bodies: np.ndarray, views: Sequence[View]) -> list[np.ndarray]:
        poses, images = self._room_from_cell @ world_from_bodies, []
        if self._built is None or not np.allclose(self._built[0], poses[self._still], rtol=0, atol=1e-9):
            self._built = poses[self._still], self._tracer(poses)
        for slot, view in enumerate(views):
            pose = self._room_from_cell @ view.world_from_camera @ self.calibration_error(slot)
            light = self._built[1].trace(View(view.camera, pose), poses[self._moving], slot).light
            noise = np.random.default_rng([self.seed, 1 + slot, self.frame])
            images.append(ROBOT.develop(light, ROBOT.wanted_gain(light), noise))
        return images

    def calibration_error(self, slot: int) -> np.ndarray:
        """A camera's true pose in its calibrated frame."""
        while len(self._errors) <= slot:
            directions = np.random.default_rng([self._settings.seed, len(self._errors)]).normal(size=(2, 3))
            axis, shift = directions / np.linalg.norm(directions, axis=1, keepdims=True)
            turn = Rotation.from_rotvec(axis * self._settings.camera_angle)
            self._errors.append(rigid(turn.as_matrix(), shift * self._settings.camera_offset))
        return self._errors[slot]

    def _finished(self, drawable: Drawable) -> Sequence[Mesh]:
        """The study gives the table's colour, and knows nothing of its grain."""
        if drawable.name != TABLE or not drawable.meshes:
            return drawable.meshes
        return replace(drawable.meshes[0], texture=self._grain), *drawable.meshes[1:]

    def _tracer(self, poses: np.ndarray) -> Tracer:
        lamps, colors, ambient = ROOM_LIGHTS
        levels = np.random.default_rng([self.seed, 0]).uniform(1 - DIMMING, 1 + DIMMING, (len(lamps) + 1, 1))
        levels = levels.astype(np.float32)
        lights = ROOM_LIGHTS._replace(colors=colors * levels[1:], ambient=ambient * levels[0])
        still = [mesh.moved(poses[i]) for i in self._still for mesh in self._meshes[i]]
        return Tracer([*example_room(), *still], [self._meshes[i] for i in self._moving], lights)
