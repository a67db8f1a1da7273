"""The rows that set whole runs of generation against the fastest of the peers."""

import functools
from collections.abc import Iterator

from benchmarks.bench import IMAGE_SIZE, Bench, attempt
from benchmarks.measure import side
from benchmarks.project import TASK, Built
from benchmarks.table import Comparison, Figure, Generator, Row

IMAGES = "images a core-second"
EPISODES = {"ad_sim": 400, "3dgs_ad_sim": 200}
OSMESA = {"MUJOCO_GL": "osmesa", "LP_NUM_THREADS": "0"}
# EnvPool draws through EGL by itself. Its model is opened in MuJoCo only to be counted.
SOFTWARE_EGL = {
    "EGL_PLATFORM": "surfaceless",
    "LIBGL_ALWAYS_SOFTWARE": "1",
    "LP_NUM_THREADS": "0",
    "MUJOCO_GL": "disable",
}


def runs(bench: Bench, variant: str) -> list[Built]:
    """Two timed commands that each generate a dataset."""
    return bench.generations(variant, EPISODES[variant], (2, 2))


def ad_sim(bench: Bench) -> Iterator[Row]:
    yield from _against_fastest("ADSim", attempt(lambda: _generated(bench, "ad_sim")), _peers(bench), 6)


def splat_sim(bench: Bench) -> Iterator[Row]:
    ours = attempt(lambda: _generated(bench, "3dgs_ad_sim"))
    with_splats = attempt(lambda: _warp(bench, "mujoco-warp-splats.png", splats=_room(bench)[0]))
    peers = [*_peers(bench), Generator(f"mujoco-warp, in {bench.room}", with_splats)]
    yield from _against_fastest(f"3DGS-ADSim in {bench.room}", ours, peers, 4)


def scanned_table(bench: Bench) -> Iterator[Row]:
    ours = attempt(lambda: _generated(bench.at_table, "3dgs_ad_sim"))
    yield from _against_fastest("3DGS-ADSim at a scanned table", ours, _peers(bench), 3)


def _against_fastest(name: str, ours: Figure | str, peers: list[Generator], target: float) -> Iterator[Row]:
    fastest = max(peers, key=lambda peer: peer.images.median if isinstance(peer.images, Figure) else 0)
    yield Comparison(name, IMAGES, ours, f"The fastest peer: {fastest.name}", fastest.images, target)
    yield Generator(name, ours)
    yield from peers


def _generated(bench: Bench, variant: str) -> Figure:
    timed = runs(bench, variant)
    episodes, attempts, images = (timed[0].metric(name) for name in ("episodes", "attempts", "images"))
    cpu = sum(run.usage.cpu for run in timed) / len(timed)
    note = (
        f"`{variant}`: {episodes:.0f} episodes of {images / episodes:.0f} images from {attempts:.0f} attempts. Of the "
        f"command's {cpu:.1f} core-seconds, {cpu - timed[0].metric('cpu_seconds'):.1f} are start-up, layouts and "
        "publishing."
    )
    splats = _room(bench)[1] if variant == "3dgs_ad_sim" else 0
    facts = {"images_an_episode": images / episodes, "triangles": _triangles(), "splats": splats}
    rates = [run.metric("images") / run.usage.cpu for run in timed]
    return Figure(rates, max(run.usage.peak for run in timed), note, facts)


@functools.cache
def _triangles() -> float:
    return side("ours.foreground:count_triangles", size=IMAGE_SIZE).median


@functools.cache
def _room(bench: Bench) -> tuple[str, float]:
    """The file of the room's splats around Meta-World's table, and their number."""
    workcell, scene = bench.project.build(f"{TASK}/workcell").artifact.folder, bench.folder / "room.npz"
    gaussians = bench.project.newest("scan/gaussians").folder
    count = side("ours.splats:save_room_around_meta_world", gaussians=gaussians, workcell=workcell, scene=scene)
    return str(scene), count.median


@functools.cache
def _peers(bench: Bench) -> list[Generator]:
    """Those that draw no splats."""

    def generate(module: str, environment: str, env: dict[str, str]) -> Figure | str:
        picture = bench.picture(f"{environment}.png")
        return attempt(lambda: side(f"peers.{module}:generate", environment, env, size=IMAGE_SIZE, picture=picture))

    return [
        Generator("Meta-World", generate("meta_world", "metaworld", OSMESA)),
        Generator("EnvPool's Meta-World", generate("env_pool", "envpool", SOFTWARE_EGL)),
        Generator("mujoco-warp", attempt(lambda: _warp(bench, "mujoco-warp.png"))),
    ]


def _warp(bench: Bench, picture: str, splats: str | None = None) -> Figure:
    episode = bench.folder / "meta-world-episode.npz"
    side("peers.meta_world:save_episode", "metaworld", OSMESA, episode=episode)
    arguments = {"episode": episode, "size": IMAGE_SIZE, "picture": bench.picture(picture), "splats": splats}
    return side("peers.warp_ray_tracer:draw", "mujoco-warp", **arguments)
