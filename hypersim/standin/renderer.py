"""The stand-in robot's cameras."""

import functools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hypersim.geometry.camera import View
from hypersim.geometry.mesh import as_color
from hypersim.geometry.transforms import apply
from hypersim.render.scene import Drawable, Lighting
from hypersim.robustness.scenery import camera_error, light_gain
from hypersim.robustness.simulation import SENSOR
from hypersim.standin.config import StandInSettings
from hypersim.standin.lamps import ROOM_LIGHTS, work_lamp
from hypersim.standin.live_scene import LiveScene
from hypersim.standin.room import example_room
from hypersim.standin.sensor import ROBOT
from hypersim.standin.surfaces import Surfaces, flatten, joined

RENDERED_SHIFTS = frozenset({"light", "sensor"})
"""The shifts that this renderer makes by itself."""
_CAST_STREAM, _LAMP_STREAM = 1000, 1001


class RoomRenderer:
    """A `Renderer` of a workcell in the example room, through cameras that are not quite where they should be."""

    def __init__(self, room_from_cell: np.ndarray, settings: StandInSettings) -> None:
        self._room_from_cell = room_from_cell
        self._settings = settings
        self._errors: list[np.ndarray] = []
        self._sensor = ROBOT
        if "light" in settings.shifts:
            # The gain comes after the automatic exposure, which would otherwise make up half of it.
            self._sensor = replace(self._sensor, balance=as_color(light_gain(self._stream(_CAST_STREAM))))
        if "sensor" in settings.shifts:
            self._sensor = replace(self._sensor, noise=0)
        self.seed, self.frame = 0, 0
        """These decide the sensor's noise."""

    def set_scene(self, drawables: Sequence[Drawable], lighting: Lighting) -> None:
        """The room has its own lamps, so `lighting` gives only the height of the work surface."""
        surface = apply(self._room_from_cell, np.array([0, 0, lighting.surface_height or 0]))
        lights = work_lamp(surface, self._stream(_LAMP_STREAM)) if "light" in self._settings.shifts else ROOM_LIGHTS
        surfaces = joined(_room_surfaces(), flatten([drawable.meshes for drawable in drawables]), bodies=1)
        self._scene = LiveScene(surfaces, [False, *(drawable.moves for drawable in drawables)], lights, surface)

    def render(self, world_from_bodies: np.ndarray, views: Sequence[View]) -> list[np.ndarray]:
        poses = np.concatenate([np.eye(4)[None], self._room_from_cell @ world_from_bodies])
        images = []
        for slot, view in enumerate(views):
            pose = self._room_from_cell @ view.world_from_camera @ self.calibration_error(slot)
            light = self._scene.draw(View(view.camera, pose), poses, slot)
            noise = np.random.default_rng([self.seed, 1 + slot, self.frame])
            image = self._sensor.develop(light, self._sensor.wanted_gain(light), noise)
            images.append(SENSOR.degrade(image, noise) if "sensor" in self._settings.shifts else image)
        return images

    def calibration_error(self, slot: int) -> np.ndarray:
        """A camera's true pose in its calibrated frame."""
        settings = self._settings
        while len(self._errors) <= slot:
            directions = self._stream(len(self._errors))
            self._errors.append(camera_error(directions, settings.camera_angle, settings.camera_offset))
        return self._errors[slot]

    def _stream(self, number: int) -> np.random.Generator:
        return np.random.default_rng([self._settings.seed, number])


@functools.cache
def _room_surfaces() -> Surfaces:
    return flatten([example_room()])
