"""Projects whose artifacts are placeholders, for testing versions and states without computing anything."""

import functools
import hashlib
import json
import uuid

import cv2
import numpy as np

from hypersim.pipeline.build import STAGES
from hypersim.pipeline.node import Stage
from hypersim.pipeline.plan import Plan
from hypersim.pipeline.project import Project
from hypersim.policy.card import ModelCard, read_card
from hypersim.policy.config import PolicySettings
from hypersim.robot.declaration import EmbodimentSpec
from hypersim.study.load import make_study

DECLARATION = EmbodimentSpec(robot="r1", joints=("a",), rate=10, cameras={})


def plan_of(root, **values):
    """Also writes the study, for whatever opens the project by itself."""
    root.mkdir(parents=True, exist_ok=True)
    (root / "study.yaml").write_text(json.dumps(values))
    return Plan(Project(root, make_study(values, root)))


def placeholder(status, out):
    """Fills a folder with bytes of its own, in place of a stage."""
    (out / "data").write_text(text := uuid.uuid4().hex)
    if status.node.stage is Stage.CHECKPOINT:
        checksum = hashlib.sha256(text.encode()).hexdigest()
        ModelCard(declaration=DECLARATION, checksum=checksum, settings=PolicySettings()).write(out)
    return {"episodes": 40}


def pretend(plan, *keys, scan=None):
    """Stores a placeholder for these assets and all that they lack. Returns a new plan."""
    for todo in plan.work(plan.find(key, scan) for key in keys):
        status = plan.again().status(todo.node.key, todo.scan)
        plan.project.store.build(plan.recipe(status), functools.partial(placeholder, status))
    return plan.again()


def use_placeholders(monkeypatch):
    """Makes every stage that runs in this process store a placeholder, and leaves the assets' checks out."""
    for stage in STAGES:
        monkeypatch.setitem(STAGES, stage, lambda context, out: placeholder(context.status, out))
    monkeypatch.setattr("hypersim_assets.checks.checks_of", lambda node: [])


def register(plan, scan, content="room"):
    """Registers a placeholder as a scan, without validating it."""
    source = plan.project.root.parent / f"source-{uuid.uuid4().hex}"
    source.mkdir()
    (source / "transforms.json").write_text(content)
    plan.project.captures.add(source, scan, follow_links=False)
    return Plan(Project(plan.project.root, plan.project.study))


def type_trials(plan, checkpoint, count, successes, name="lab.csv", scan=None):
    """Writes a lab's sheet of static trials of a checkpoint's weights."""
    weights = read_card(plan.find(checkpoint, scan).artifact.folder).checksum
    rows = [f"{weights},{n + 1},static,yes,{'yes' if n < successes else 'no'},yes\n" for n in range(count)]
    path = plan.project.trials("bin_sort") / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("weights,trial,condition,tar,sr1,sr3\n" + "".join(rows))
    return path


def write_capture(folder, distance=1000):
    """Two views of a flat wall, as `transforms.json`."""
    folder.mkdir(parents=True, exist_ok=True)
    frames = []
    for index in range(2):
        cv2.imwrite(str(folder / f"{index}.png"), np.full((24, 32, 3), 128, np.uint8))
        cv2.imwrite(str(folder / f"depth{index}.png"), np.full((24, 32), distance, np.uint16))
        pose = np.eye(4)
        pose[0, 3] = 0.05 * index
        frames.append(
            {"file_path": f"{index}.png", "depth_file_path": f"depth{index}.png", "transform_matrix": pose.tolist()}
        )
    (folder / "transforms.json").write_text(json.dumps({"w": 32, "h": 24, "fl_x": 30, "frames": frames}))
    return folder
