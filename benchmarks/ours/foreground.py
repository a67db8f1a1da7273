"""Draws recorded episodes with the rasteriser."""

from collections.abc import Sequence
from pathlib import Path

from benchmarks.ours.episode import Scene, record_scenes
from benchmarks.side import Samples, rates
from hypersim.render.config import RenderSettings
from hypersim.render.raster import RasterRenderer
from hypersim.render.scene import Renderer
from hypersim.render.sheet import contact_sheet, save_png


def save_middle_frames(renderer: Renderer, scenes: Sequence[Scene], picture: str) -> None:
    """Draws a frame of each scene, which also warms the renderer up."""
    rows = []
    for scene in scenes:
        renderer.set_scene(scene.drawables, scene.lighting)
        rows.append(renderer.render(*scene.frames[len(scene.frames) // 2]))
    save_png(Path(picture), contact_sheet(rows))


def draw(size: tuple[int, int], picture: str) -> Samples:
    """Every frame in order, at default quality, with each scene's set-up."""
    scenes, renderer = record_scenes(size), RasterRenderer(RenderSettings())

    def episodes() -> int:
        images = 0
        for scene in scenes:
            renderer.set_scene(scene.drawables, scene.lighting)
            images += sum(len(renderer.render(*frame)) for frame in scene.frames)
        return images

    save_middle_frames(renderer, scenes, picture)
    triangles = _triangles(scenes[0])
    return Samples(
        rates(episodes), f"The foreground has {triangles:,} triangles; only HyperSim draws shadows and anti-aliases."
    )


def count_triangles(size: tuple[int, int]) -> Samples:
    """Those of the robot, the table and the objects in a first episode."""
    return Samples([_triangles(record_scenes(size, attempts=1)[0])])


def _triangles(scene: Scene) -> int:
    return sum(len(mesh.faces) for drawable in scene.drawables for mesh in drawable.meshes)
