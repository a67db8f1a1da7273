"""Draws recorded episodes with pybullet's TinyRenderer, without shadows or a segmentation mask."""

import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.ours.episode import record_scenes
from benchmarks.ours.foreground import save_middle_frames
from benchmarks.side import REPEATS, Samples
from hypersim.geometry.camera import View
from hypersim.geometry.mesh import Mesh
from hypersim.geometry.transforms import invert, to_xyzw
from hypersim.physics.bullet import bullet
from hypersim.render.config import RenderSettings
from hypersim.render.scene import Drawable, Lighting
from hypersim.render.sheet import save_png

FAR = 20.0
FRAMES_A_SCENE = 4


class TinyRenderer:
    """A `Renderer`. `seconds` counts the CPU time in pybullet's drawing call alone."""

    def __init__(self) -> None:
        self._client, self.seconds = bullet.connect(bullet.DIRECT), 0.0

    def set_scene(self, drawables: Sequence[Drawable], lighting: Lighting) -> None:
        bullet.resetSimulation(physicsClientId=self._client)
        self._bodies = [[self._add(mesh) for mesh in drawable.meshes] for drawable in drawables]
        self._light = lighting.direction

    def render(self, world_from_bodies: np.ndarray, views: Sequence[View]) -> list[np.ndarray]:
        for bodies, pose in zip(self._bodies, world_from_bodies, strict=True):
            for body in bodies:
                bullet.resetBasePositionAndOrientation(body, pose[:3, 3], to_xyzw(pose), self._client)
        return [self._picture(view) for view in views]

    def _add(self, mesh: Mesh) -> int:
        arrays = {
            "vertices": mesh.vertices.tolist(),
            "indices": mesh.faces.ravel().tolist(),
            "normals": mesh.normals.tolist(),
        }
        if mesh.uv is not None:
            arrays["uvs"] = (mesh.uv * (1, -1)).tolist()
        shape = bullet.createVisualShape(
            bullet.GEOM_MESH, rgbaColor=(*mesh.color, 1), physicsClientId=self._client, **arrays
        )
        body = bullet.createMultiBody(baseVisualShapeIndex=shape, physicsClientId=self._client)
        if mesh.texture is not None:
            with tempfile.TemporaryDirectory() as folder:
                save_png(file := Path(folder, "texture.png"), mesh.texture)
                texture = bullet.loadTexture(str(file), self._client)
            bullet.changeVisualShape(body, -1, textureUniqueId=texture, physicsClientId=self._client)
        return body

    def _picture(self, view: View) -> np.ndarray:
        camera, near = view.camera, RenderSettings().near
        projection = np.array(
            [
                [2 * camera.fx / camera.width, 0, 1 - 2 * camera.cx / camera.width, 0],
                [0, 2 * camera.fy / camera.height, 2 * camera.cy / camera.height - 1, 0],
                [0, 0, (FAR + near) / (near - FAR), 2 * FAR * near / (near - FAR)],
                [0, 0, -1, 0],
            ]
        )
        opengl_from_world = np.diag([1, -1, -1, 1]) @ invert(view.world_from_camera)
        matrices = (matrix.T.ravel().tolist() for matrix in (opengl_from_world, projection))
        options = {"renderer": bullet.ER_TINY_RENDERER, "flags": bullet.ER_NO_SEGMENTATION_MASK, "shadow": 0}
        start = time.process_time()
        _, _, rgba, *_ = bullet.getCameraImage(
            camera.width, camera.height, *matrices, self._light, physicsClientId=self._client, **options
        )
        self.seconds += time.process_time() - start
        return np.asarray(rgba, np.uint8).reshape(camera.height, camera.width, 4)[..., :3]


def draw(size: tuple[int, int], picture: str) -> Samples:
    """Frames spread over each episode. It keeps nothing between frames, so their order does not matter."""
    scenes, renderer, values = record_scenes(size), TinyRenderer(), []
    save_middle_frames(renderer, scenes, picture)
    for _ in range(REPEATS):
        renderer.seconds, images = 0.0, 0
        for scene in scenes:
            renderer.set_scene(scene.drawables, scene.lighting)
            for share in (np.arange(FRAMES_A_SCENE) + 0.5) / FRAMES_A_SCENE:
                images += len(renderer.render(*scene.frames[int(share * len(scene.frames))]))
        values.append(images / renderer.seconds)
    return Samples(values)
