"""The rows that set HyperSim against a peer."""

import functools
from collections.abc import Callable, Iterator

from benchmarks import generation
from benchmarks.bench import IMAGE_SIZE, Bench, attempt
from benchmarks.generation import IMAGES
from benchmarks.measure import ROOT, CannotRun, cpu_info, side
from benchmarks.table import Comparison, Figure, Limit, Row

SPLAT_CASES = [(count, size) for count in (200_000, 2_000_000) for size in (IMAGE_SIZE, (640, 480))]


def foreground(bench: Bench) -> Iterator[Row]:
    def draw(function: str, name: str) -> Figure | str:
        return attempt(lambda: side(function, size=IMAGE_SIZE, picture=bench.picture(name)))

    ours, theirs = draw("ours.foreground:draw", "foreground.png"), draw("peers.tiny_renderer:draw", "tiny-renderer.png")
    yield Comparison("Foreground rendering", IMAGES, ours, "TinyRenderer", theirs, 20)


def _gausscam(function: str, **arguments: object) -> Figure:
    mesa = ROOT / ".venv-lavapipe"
    driver = next(mesa.glob("share/vulkan/icd.d/lvp_icd.*.json"), None)
    if driver is None:
        raise CannotRun(".venv-lavapipe is not installed; run benchmarks/install")
    env = {"VK_DRIVER_FILES": str(driver), "LD_LIBRARY_PATH": str(mesa / "lib"), "LP_NUM_THREADS": "0"}
    if "avx512f" in cpu_info():
        env["LP_NATIVE_VECTOR_WIDTH"] = "512"
    return side(f"peers.gauss_cam:{function}", "gausscam", env, **arguments)


def _splat_row(bench: Bench, work: str, size: tuple[int, int], make_scene: Callable[..., Figure]) -> Comparison:
    """The peer draws first, so that our side can say how closely the pictures agree."""
    scene, pictures = bench.folder / "splats.npz", bench.folder / "gausscam.npy"
    pictures.unlink(missing_ok=True)
    work, arguments = f"{work}, {size[0]} × {size[1]}", {"scene": scene, "size": size, "pictures": pictures}
    ours = theirs = attempt(lambda: make_scene(scene=scene))
    if isinstance(ours, Figure):
        theirs = attempt(lambda: _gausscam("draw", **arguments))
        ours = attempt(lambda: side("ours.splats:draw", name=work, picture=bench.picture("splats.png"), **arguments))
    return Comparison(f"Splats: {work}", IMAGES, ours, "gausscam", theirs, 50)


def splats(bench: Bench) -> Iterator[Row]:
    for count, size in SPLAT_CASES:

        def room(count: int = count, **arguments: object) -> Figure:
            return side("ours.splats:save_room", count=count, **bench.fitted, **arguments)

        row = _splat_row(bench, f"{count:,} in {bench.room}", size, room)
        yield row
        if (count, size) == SPLAT_CASES[0]:
            yield Limit(row.work, IMAGES, row.ours, 150, at_least=True)
    wall = functools.partial(_gausscam, "save_wall", count=200_000)
    yield _splat_row(bench, "200,000 all in view (gausscam's own scene)", IMAGE_SIZE, wall)


def fitting(bench: Bench) -> Iterator[Row]:
    def step(kind: str) -> Figure | str:
        return attempt(lambda: side("ours.fitting:step", kind=kind, **bench.fitted))

    yield Comparison("Splat fitting step", "steps a core-second", step("numba"), "plain torch", step("torch"), 20)


def batches(bench: Bench) -> Iterator[Row]:
    def read(function: str, environment: str | None = None, env: dict[str, str] | None = None) -> Figure | str:
        def measure() -> Figure:
            folder = generation.runs(bench, "ad_sim")[-1].artifact.folder
            return side(function, environment, env, folder=folder, episodes=bench.scaled(20), size=32, chunk=10)

        return attempt(measure)

    env = {
        "HF_HUB_OFFLINE": "1",
        "HF_HOME": str(bench.folder / "hf"),
        "LD_LIBRARY_PATH": str(ROOT / ".venv-ffmpeg/lib"),
    }
    ours, theirs = read("ours.batches:read"), read("peers.lerobot_batches:read", "lerobot", env)
    yield Comparison("Shuffled training batches", "samples a core-second", ours, "LeRobotDataset", theirs, 10)


def workers(bench: Bench) -> Iterator[Row]:
    """One worker and two take turns, so that a drift in the machine's speed meets both."""

    def speed(count: int) -> Figure:
        runs = bench.generations("ad_sim", generation.EPISODES["ad_sim"], (1, 2) * 3)[count - 1 :: 2]
        return Figure([run.metric("images") / run.usage.wall for run in runs], max(run.usage.peak for run in runs))

    two, one = attempt(lambda: speed(2)), attempt(lambda: speed(1))
    yield Comparison("ADSim generation with two workers", "images a second", two, "one worker", one, 1.8)


ROWS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    "ad_sim": generation.ad_sim,
    "3dgs_ad_sim": generation.splat_sim,
    "scanned_table": generation.scanned_table,
    "foreground": foreground,
    "splats": splats,
    "fitting": fitting,
    "batches": batches,
    "workers": workers,
}
