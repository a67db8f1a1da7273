"""Draws the simulated robot over a recorded video, which shows a wrong unit, sign, camera pose or delay at a glance."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import av
import cv2
import numpy as np

from hypersim.data.recordings.config import DemoSettings
from hypersim.data.recordings.find import as_ranges, find_recordings
from hypersim.data.recordings.mapped_episode import map_episode
from hypersim.data.recordings.raw_episode import RawEpisode
from hypersim.errors import InputError, unknown_name
from hypersim.geometry.camera import Camera, View
from hypersim.render.config import RenderSettings
from hypersim.render.raster import RasterRenderer
from hypersim.render.scene import Lighting
from hypersim.stage import track

if TYPE_CHECKING:
    from hypersim.robot.model import RobotModel

HEIGHT = 480
OPACITY = 0.45
OUTLINE = (0, 255, 0)
_TINT = np.array([0.5, 1.0, 0.5])
_KEY = (1.0, 0.0, 1.0)
"""The background behind the rendered robot, in a colour that no robot has."""
_MAX_KEY_DIFFERENCE = 60


def write_overlay_video(
    source: Path, robot: "RobotModel", settings: DemoSettings, out: Path, episode_name: str | None = None
) -> str:
    """Writes an MP4 of one episode's cameras side by side, each with the robot's model at the recorded joints.

    The joints are not checked against the robot's limits, so this also shows a recording that `demos add` refuses.

    Args:
        source: A dataset, a bag or a folder of them.
        robot: The robot, with the cameras' poses.
        settings: The study's mapping. Its exclusions are not applied.
        out: The video file.
        episode_name: An episode's name or number; by default the first.

    Returns:
        The name of the episode that was drawn.
    """
    (recording,) = find_recordings([source], settings.model_copy(update={"exclude": ()}))
    episode = _choose(recording.episodes, episode_name)
    try:
        frames = overlay_frames(episode, robot, settings)
        first = next(frames)
        out.parent.mkdir(parents=True, exist_ok=True)
        with out.open("wb") as file, av.open(file, "w", format="mp4") as container:
            size = {"width": first.shape[1], "height": first.shape[0]}
            stream = container.add_stream("libx264", robot.settings.rate, {"preset": "veryfast"}, **size)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(first, "rgb24")))
            for frame in frames:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
            container.mux(stream.encode())
    except ValueError as error:
        out.unlink(missing_ok=True)
        raise InputError(f"{episode.name}: {error}") from error
    return episode.name


def overlay_frames(episode: RawEpisode, robot: "RobotModel", settings: DemoSettings) -> Iterator[np.ndarray]:
    """(HEIGHT, W, 3) RGB images at the task's rate: the undistorted cameras side by side, under the robot's arms.

    The body is left out, since the table and other things that hide it in the video are not in the model.
    """
    mapped = map_episode(episode, robot, settings)
    cameras = {name: _shown_camera(video.lens) for name, video in mapped.videos.items()}
    recorded = {name: video.at(mapped.motion.times, cameras[name]) for name, video in mapped.videos.items()}
    renderer = RasterRenderer(RenderSettings())
    renderer.set_scene(robot.drawables()[1:], Lighting(background=_KEY))
    for state in track(mapped.motion.state, "Drawing the robot over the video"):
        link_poses = robot.link_poses(state)
        views = [View(cameras[name], view.world_from_camera) for name, view in robot.views(link_poses).items()]
        renders = renderer.render(link_poses[1:], views)
        yield np.hstack([_blend(next(recorded[name]), render) for name, render in zip(cameras, renders, strict=True)])


def _choose(episodes: list[RawEpisode], name: str | None) -> RawEpisode:
    named = [episode for episode in episodes if name is None or f"/{episode.name}".endswith(f"/{name}")]
    if not named:
        raise unknown_name("episode", str(name), as_ranges(episodes))
    return named[0]


def _shown_camera(lens: Camera) -> Camera:
    """H.264 needs an even width."""
    width = 2 * round(lens.width * HEIGHT / lens.height / 2)
    return lens.ideal().resized(width, HEIGHT)


def _blend(photograph: np.ndarray, render: np.ndarray) -> np.ndarray:
    on_robot = np.abs(render - 255 * np.array(_KEY)).max(axis=-1) > _MAX_KEY_DIFFERENCE
    inside = cv2.erode(on_robot.astype(np.uint8), np.ones((5, 5), np.uint8)) > 0
    blended = photograph.copy()
    blended[inside] = (1 - OPACITY) * photograph[inside] + OPACITY * _TINT * render[inside]
    blended[on_robot & ~inside] = OUTLINE
    return blended
