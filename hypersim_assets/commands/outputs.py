"""`render`, `export`, `report` and `replay`."""

from datetime import datetime
from pathlib import Path

from hypersim.errors import InputError, unknown_name
from hypersim.pipeline.plan import Plan
from hypersim.pipeline.project import Project
from hypersim.stage import track

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff")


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


def export(root: Path, asset: str, out: Path, scan: str | None, _format: str) -> None:
    plan = Plan(Project(root))
    study = plan.project.study
    datasets = [key for key, node in plan.graph.items() if node.kind == "dataset"]
    mixtures = {f"{task}/mixture/{name}": (task, name) for task in study.tasks for name in study.all_mixtures}
    if asset not in datasets and asset not in mixtures:
        raise unknown_name("dataset or mixture", asset, [*datasets, *mixtures])
    _require_empty(out)
    from hypersim.data.export import export_dataset_v21, export_v21

    if asset in datasets:
        metrics = export_dataset_v21(plan.find(asset, scan).fresh().folder, out)
    else:
        task, name = mixtures[asset]
        data = {role: parent.fresh().folder for role, parent in plan.mixture(task, name, scan).parents.items()}
        metrics = export_v21(data, study.all_mixtures[name], out)
    print(f"Wrote {metrics['episodes']} episodes to {out}.")


def report(root: Path, out: Path, task: str | None, scan: str | None, as_of: str | None) -> None:
    from hypersim.pipeline.history import past_evaluations, uncounted_in
    from hypersim.pipeline.stages.trials import report_cells
    from hypersim.report.html import build_report

    try:
        time = datetime.fromisoformat(as_of).astimezone() if as_of else None
    except ValueError as error:
        raise InputError(f"--as-of takes a time such as 2027-03-01T18:00, not {as_of!r}") from error
    _require_empty(out)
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


def _require_empty(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder, and nothing in it is overwritten. Give another.")
