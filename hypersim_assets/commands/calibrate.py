"""`hypersim calibrate`."""

import io
import math
from pathlib import Path

from ruamel.yaml import YAML

from hypersim.calibration.calibrate import Calibration
from hypersim.calibration.calibrate import calibrate as calibrate_camera
from hypersim.errors import InputError
from hypersim.pipeline.project import Project
from hypersim.render.sheet import save_png
from hypersim.robot.calibration import read_hand_eye
from hypersim.store.files import write_atomically
from hypersim.study.edit import Keys, Value, edit_study
from hypersim.study.load import STUDY

HEADING = "# `matrix` is the camera's optical frame (x right, y down, z forward) in `link`. Metres and seconds.\n"
SPREAD = 0.02
"""Seconds either side of a fitted delay or lag, where the study has no spread of its own."""


def calibrate(root: Path, path: Path, camera: str, out: Path, task: str | None, apply: bool) -> None:
    """Writes a camera's pose and an overlay, and with `apply` puts what was found into the study."""
    _require_replaceable(out)
    project = Project(root)
    study = project.study
    task = project.pick_task(task) if task else next(iter(study.demos or study.tasks))
    if apply and study.robot_for(task) != study.robot:
        raise InputError(f"the task {task!r} has a robot of its own, so --apply cannot set its camera in the study")
    result = calibrate_camera(path, study.robot_for(task), camera, study.demos.get(task), project.cache)
    weakness = result.fit.weakness
    picture = out.with_suffix(".refused.png" if weakness else ".overlay.png")
    save_png(picture, result.overlay)
    if weakness:
        raise InputError(f"no pose was written, because {weakness} {picture} shows the best pose.")
    write_atomically(out, HEADING + _as_yaml(result))
    _print_findings(result, camera)
    print(f"Wrote {out}. Check the outline in {picture}.")
    changes = _study_changes(project, result, camera, out)
    if apply:
        edit_study(project.root / STUDY, changes)
    print(f"Set in {STUDY}:" if apply else f"To use it, run again with --apply, which sets these in {STUDY}:")
    for keys, value in changes.items():
        print(f"  {'.'.join(keys)}: {value}")


def _require_replaceable(out: Path) -> None:
    """An earlier pose may be replaced, but no other file."""
    if out.exists() and out.stat().st_size:
        try:
            read_hand_eye(out, math.inf)
        except InputError as error:
            raise InputError(f"{out} exists, and is not a camera's pose. Give another name.") from error


def _as_yaml(result: Calibration) -> str:
    yaml = YAML(typ="safe")
    yaml.representer.sort_base_mapping_type_on_output = False
    text = io.StringIO()
    yaml.dump(result.as_document(), text)
    return text.getvalue()


def _print_findings(result: Calibration, camera: str) -> None:
    fit = result.fit
    x, y, z = fit.link_from_camera[:3, 3]
    print(f"The camera {camera!r} is at ({x:.4f}, {y:.4f}, {z:.4f}) m in {result.link!r}.")
    print(
        f"Confidence {fit.confidence:.2f} of 1; standard errors {1000 * fit.position_error:.1f} mm "
        f"and {math.degrees(fit.angle_error):.2f}°."
    )
    if not fit.estimate.with_hand:
        print("The images do not show the model's hand, so it was left out.")
    if result.image_latency is not None:
        print(f"The images are {1000 * result.image_latency:.0f} ms older than the joint positions.")
    if result.timing is not None:
        lags = ", ".join(f"{name} {1000 * lag:.0f}" for name, lag in result.timing.lags.items())
        print(f"Commands take {1000 * result.timing.delay:.0f} ms more than one frame. Lags in ms: {lags}.")
    elif result.image_latency is not None:
        print("The recording has no commands that the joints follow, so their delay and lag were not fitted.")


def _study_changes(project: Project, result: Calibration, camera: str, out: Path) -> dict[Keys, Value]:
    """The other cameras are named too, since listing one camera of an inferred robot drops those left out."""
    cameras, randomisation = project.study.robot.cameras, project.study.randomisation
    links = {name: settings.link for name, settings in cameras.items()} | {camera: result.link}
    changes: dict[Keys, Value] = {("robot", "cameras", name, "link"): link for name, link in links.items()}
    changes["robot", "cameras", camera, "hand_eye"] = _from_project(project, out)
    if result.lens_file is not None:
        changes["robot", "cameras", camera, "intrinsics"] = _from_project(project, result.lens_file)
    if result.timing is None:
        return changes
    found = result.as_document()
    changes["randomisation", "delay"] = found["delay"]
    changes["randomisation", "delay_spread"] = randomisation.delay_spread or SPREAD
    if isinstance(randomisation.servo_lag, dict):
        changes |= {("randomisation", "servo_lag", name): lag for name, lag in found["servo_lag"].items()}
    else:
        changes["randomisation", "servo_lag"] = found["servo_lag"]
    changes["randomisation", "servo_lag_spread"] = randomisation.servo_lag_spread or min(
        SPREAD, *found["servo_lag"].values()
    )
    return changes


def _from_project(project: Project, file: Path) -> str:
    file = file.resolve()
    return str(file.relative_to(project.root) if file.is_relative_to(project.root) else file)
