"""`render`, `export`, `report` and `replay`."""

from datetime import datetime
from pathlib import Path

from hypersim.errors import InputError, unknown_name
from hypersim.pipeline.plan import Plan
from hypersim.pipeline.project import Project
from hypersim.stage import track
from hypersim.store.files import require_empty

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff")
EXPORT_FORMATS = {
    "dataset": ("lerobot-v2.1", "lerobot-v3.0"),
    "mixture": ("lerobot-v2.1",),
    "checkpoint": ("hypersim",),
}
"""The first of each is its default."""


def render(root: Path, scan: str | None, cameras: Path, out: Path) -> None:
    gaussians = Plan(Project(root)).find("scan/gaussians", scan)
    folder = gaussians.fresh().folder
    from PIL import Image

    from hypersim.scan.cameras import read_cameras
    from hypersim.scan.files import inside
    from hypersim.scan.stored import open_capture
    from hypersim.splat.files import GAUSSIANS_FILE, read_gaussians
    from hypersim.splat.render import render_views

    named = read_cameras(cameras)
    paths = [inside(out, name if name.lower().endswith(IMAGE_SUFFIXES) else f"{name}.png") for name, _ in named]
    if len(set(paths)) < len(paths):
        raise InputError(f"{cameras}: two frames have the same file_path")
    if out.resolve() == cameras.resolve().parent and (photo := next(filter(Path.exists, paths), None)):
        raise InputError(f"{photo} is the capture's own image, and would be overwritten. Give another --out.")
    capture = open_capture(gaussians.parents["capture"].fresh().folder)
    views = [capture.local_view(view) for _, view in named]
    renders = render_views(read_gaussians(folder / GAUSSIANS_FILE), views)
    for path, rendered in zip(paths, track(renders, "Rendering", len(paths)), strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rendered.picture()).save(path, quality=95)
    print(f"Wrote {len(paths)} images to {out}.")
    if any(view.camera.distortion for _, view in named):
        print("They are pinhole images, without the cameras' lens distortion.")


def export(root: Path, asset: str, out: Path, scan: str | None, layout: str | None) -> None:
    plan = Plan(Project(root))
    study = plan.project.study
    kinds = {key: node.kind for key, node in plan.graph.items() if node.kind in EXPORT_FORMATS}
    kinds |= {f"{task}/mixture/{name}": "mixture" for task in study.tasks for name in study.all_mixtures}
    if asset not in kinds:
        raise unknown_name("dataset, mixture or checkpoint", asset, kinds)
    kind = kinds[asset]
    layout = layout or EXPORT_FORMATS[kind][0]
    if layout not in EXPORT_FORMATS[kind]:
        raise InputError(f"A {kind} is exported as {' or '.join(EXPORT_FORMATS[kind])}, and not as {layout}.")
    require_empty(out)
    from hypersim.data.export import export_dataset_v21, export_v21
    from hypersim.pipeline.exports import README, export_checkpoint, export_dataset_v3

    if kind == "checkpoint":
        export_checkpoint(plan, plan.find(asset, scan), out)
        print(f"Wrote the policy to {out}. Its {README} says how to run it.")
        return
    if layout == "lerobot-v3.0":
        episodes: object = export_dataset_v3(plan, plan.find(asset, scan), out)
    elif kind == "dataset":
        episodes = export_dataset_v21(plan.find(asset, scan).fresh().folder, out)["episodes"]
    else:
        task, _, name = asset.split("/")
        data = {role: parent.fresh().folder for role, parent in plan.mixture(task, name, scan).parents.items()}
        episodes = export_v21(data, study.all_mixtures[name], out)["episodes"]
    print(f"Wrote {episodes} episodes to {out}.")


def report(root: Path, out: Path, task: str | None, scan: str | None, as_of: str | None) -> None:
    from hypersim.pipeline.history import past_evaluations, uncounted_in
    from hypersim.pipeline.stages.trials import report_cells
    from hypersim.report.html import build_report

    try:
        time = datetime.fromisoformat(as_of).astimezone() if as_of else None
    except ValueError as error:
        raise InputError(f"--as-of takes a time such as 2027-03-01T18:00, not {as_of!r}") from error
    require_empty(out)
    project = Project(root)
    plan, task = Plan(project), project.pick_task(task)
    evaluations = past_evaluations(plan, task, project.pick_scan(scan), time)
    for evaluation in evaluations:
        project.store.require_intact(evaluation)
    uncounted = uncounted_in(plan, task, evaluations)
    for sentence in uncounted:
        print(sentence)
    if not evaluations:
        raise InputError(f"No stored weights of {task} have been evaluated{f' from before {as_of}' if as_of else ''}.")
    out.mkdir(parents=True, exist_ok=True)
    cells = report_cells(plan.graph[f"{task}/report"].parents, evaluations)
    note = "This report is of stored weights, which need not be those that the study now asks for."
    build_report(task, cells, project.store.resolve_intact, out, [note, *project.notes, *uncounted])
    print(f"Report: {out / 'report.html'}")


def replay(
    root: Path, asset: str, trial: int | None, perturbed: bool, shift: str | None, scan: str | None, out: Path | None
) -> None:
    from hypersim.pipeline.replay import EvaluatedTrials

    project = Project(root)
    trials = EvaluatedTrials(Plan(project), asset, scan)
    if trial is None:
        print(trials.failures(perturbed, shift))
        return
    chosen = trials.find(trial, perturbed, shift)
    if out and out.exists():
        raise InputError(f"{out} exists, and is not overwritten. Give another --out.")
    out = out or project.internal / "replays" / asset / (trials.scan or "") / f"{chosen.name}.mp4"
    description, video = trials.replay(chosen)
    print(description)
    if not video:
        raise InputError("This trial was not filmed, so there is no video.")
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_bytes(video)
    print(f"Video: {out}")
