"""Copies of a dataset or a checkpoint that stand by themselves, outside the project."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from hypersim.data.reader import Dataset
from hypersim.errors import InputError
from hypersim.pipeline.plan import Plan, Status
from hypersim.policy.card import read_card
from hypersim.report.cards import checkpoint_card, dataset_card
from hypersim.robot.arm_chains import ROBOT_FILE, CameraRecord, RobotRecord, arm_record
from hypersim.robot.model import RobotModel, load_robot
from hypersim.stage import track
from hypersim.store.checksums import files_under, listing
from hypersim.store.files import new_folder
from hypersim.store.manifest import CHECKSUMS, content_files

README = "README.md"
LEROBOT_PARTS = ("data/", "videos/", "meta/", "preview.png")


def export_dataset_v3(plan: Plan, status: Status, out: Path) -> int:
    """Writes a dataset's LeRobot files, with a card for the Hugging Face Hub. Returns the number of episodes."""
    artifact = plan.project.store.require_intact(status.fresh())
    dataset = Dataset(artifact.folder)
    files = {name: path for name, path in content_files(artifact.folder).items() if name.startswith(LEROBOT_PARTS)}
    _write(out, files, {README: dataset_card(artifact.manifest, dataset)})
    return len(dataset)


def export_checkpoint(plan: Plan, status: Status, out: Path) -> None:
    """Writes a checkpoint's files, with its robot's kinematics and a card that gives its fresh results."""
    project = plan.project
    artifact = project.store.require_intact(status.fresh())
    card = read_card(artifact.folder)
    if card.needs_server:
        raise InputError(f"{status.label} only names weights that a server runs, so there is nothing to export.")
    robot = load_robot(project.study.robot_for(status.node.task), project.cache)
    robot.declaration().require(card.declaration, status.label)
    keys = [status.node.sibling(kind) for kind in ("sim_eval", "robot_eval")]
    evaluations = [
        each.fresh().manifest
        for each in plan
        if each.node.key in keys and each.state == "fresh" and status.scan in (None, each.scan)
    ]
    texts = {
        ROBOT_FILE: _robot_record(robot).model_dump_json(indent=1) + "\n",
        README: checkpoint_card(artifact.manifest, card, evaluations),
    }
    _write(out, content_files(artifact.folder), texts)


def _robot_record(robot: RobotModel) -> RobotRecord:
    cameras = {
        name: CameraRecord(base_from_camera=view.world_from_camera.tolist(), moves=robot.cameras[name].link >= 0)
        for name, view in robot.views(robot.link_poses(robot.home)).items()
    }
    return RobotRecord(arms=tuple(map(arm_record, robot.arms)), home=robot.home.tolist(), cameras=cameras)


def _write(out: Path, files: Mapping[str, Path], texts: Mapping[str, str]) -> None:
    with new_folder(out) as draft:
        for name, path in track(list(files.items()), "Exporting"):
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, draft / name)
        for name, text in texts.items():
            (draft / name).write_text(text, "utf-8")
        # The card is left out, since it is there to be edited.
        checked = {name: path for name, path in files_under(draft).items() if name != README}
        (draft / CHECKSUMS).write_text(listing(checked), "utf-8")
