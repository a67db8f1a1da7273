"""The assets of a project, each with the settings that it reads and the parents that it is built from."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from hypersim.data.dataset_config import FolderDataset, GeneratedDataset, RecordedDataset
from hypersim.data.recordings.config import DemoSettings
from hypersim.evaluation.config import EvaluationSettings
from hypersim.pipeline.checkpoint_nodes import checkpoint_nodes, is_corrected_in_scan
from hypersim.pipeline.node import OBJECT_ROLE, STAND_IN_REVISION, Node, Parent, Stage
from hypersim.pipeline.project import Project
from hypersim.scan.config import ScanSettings
from hypersim.scene.config import SceneSettings, Split
from hypersim.scene.generated import prompts_to_generate
from hypersim.scene.task_library import TaskLibrary
from hypersim.standin.config import StandInSettings
from hypersim.study.sections import EXAMPLE_SCAN
from hypersim.study.seeds import policy_of

Graph = dict[str, Node]
"""By key; parents come before their children."""

CAPTURE, GAUSSIANS, MESH = Parent("scan/capture"), Parent("scan/gaussians"), Parent("scan/mesh")
SPLITS: dict[Split, str] = {
    "train": "generated datasets",
    "demos": "the stand-in's demonstrations",
    "eval": "trials",
    "dev": "trials for tuning",
    "corrections": "the rollouts that the expert corrects",
}
_TRAINED_HERE = (Stage.CHECKPOINT, Stage.SHARED_CHECKPOINT)


def build_graph(project: Project) -> Graph:
    """Every asset of a project."""
    nodes = {node.key: node for node in _scan_nodes(project)}
    for task in project.study.tasks:
        nodes |= {node.key: node for node in _TaskNodes(project, task)}
    graph: Graph = {}

    def add_after_parents(node: Node) -> None:
        """A mixture may name a dataset of a later task."""
        if node.key not in graph:
            for parent in node.parents.values():
                add_after_parents(nodes[parent.key])
            graph[node.key] = node

    for node in nodes.values():
        add_after_parents(node)
    return graph


def _scan_nodes(project: Project) -> Iterator[Node]:
    study = project.study
    readers: dict[str, dict[str, Any]] = {
        scan: {"scan": ScanSettings.part_of(study.scan(scan))} for scan in project.scans
    }
    if EXAMPLE_SCAN in readers:
        readers[EXAMPLE_SCAN] |= {"example": study.stand_in.scan, "stand_in_revision": STAND_IN_REVISION}
    yield Node(CAPTURE.key, Stage.CAPTURE, "Posed, undistorted RGB-D frames.", by_scan=True, scan_settings=readers)
    yield Node(
        GAUSSIANS.key,
        Stage.GAUSSIANS,
        "Gaussian splats fitted to the capture's colour and depth.",
        {"gaussians": study.gaussians},
        {"capture": CAPTURE},
        by_scan=True,
    )
    yield Node(
        MESH.key,
        Stage.MESH,
        "The mesh fused from the Gaussians' renders, and a light one for collisions.",
        {"mesh": study.mesh},
        {"capture": CAPTURE, "gaussians": GAUSSIANS},
        by_scan=True,
    )


class _TaskNodes:
    def __init__(self, project: Project, task: str) -> None:
        self.project, self.study, self.task = project, project.study, task
        study = self.study
        self.splits: dict[str, Parent] = {split: Parent(f"{task}/{split}_layouts") for split in SPLITS}
        self.room = {"gaussians": GAUSSIANS, "mesh": MESH, "workcell": Parent(f"{task}/workcell")}
        self.example_room = {role: Parent(parent.key, EXAMPLE_SCAN) for role, parent in self.room.items()}
        self.cell: dict[str, Any] = {
            "task": study.tasks[task],
            "robot": study.robot_for(task),
            "library": TaskLibrary.of(study.library, study.tasks[task]),
            "surface": study.surface,
            "randomisation": study.randomisation,
            "render": study.render,
        }
        mixtures = study.all_mixtures.values()
        self.corrected = {mixture.corrects for mixture in mixtures if mixture.corrects and mixture.correction_share}
        self.adversary = {"adversary": study.adversary}
        self.stand_in = {"stand_in": StandInSettings.part_of(study.stand_in), "stand_in_revision": STAND_IN_REVISION}
        physical_trials = EvaluationSettings.model_fields["physical_trials"].default
        self.protocol = {"evaluation": study.evaluation.model_copy(update={"physical_trials": physical_trials})}

    def __iter__(self) -> Iterator[Node]:
        """Every asset that reads the library is also built from the task's generated objects."""
        objects = {}
        generator = {"generator": self.study.library.generator, "options": self.study.library.generator_options}
        for name, prompt in prompts_to_generate(self.cell["task"], self.study.library).items():
            key = f"{self.task}/object/{name}"
            objects[OBJECT_ROLE + name] = Parent(key)
            description = "The mesh that the user's generator made from the object's prompt."
            yield Node(key, Stage.OBJECT, description, generator | {"prompt": prompt})
        for node in self._nodes():
            yield replace(node, parents={**node.parents, **objects}) if "library" in node.settings else node

    def _nodes(self) -> Iterator[Node]:
        yield self._workcell()
        yield from self._layouts()
        yield from self._datasets()
        evaluations: dict[str, Parent] = {}
        for checkpoint in checkpoint_nodes(self.project, self.task):
            simulated, trials, robot = self._evaluations(checkpoint)
            robustness = self._robustness(checkpoint, simulated)
            yield from (checkpoint, simulated, robustness, trials, robot)
            if checkpoint.cell and checkpoint.cell[1] in self.corrected and checkpoint.stage in _TRAINED_HERE:
                yield self._corrections(checkpoint)
            evaluations |= {node.key: Parent(node.key) for node in (simulated, robustness, robot)}
        description = "The ablation tables, figures and lineage of the evaluations that exist."
        settings = {"cells": list(evaluations), "notes": self.project.notes}
        yield Node(f"{self.task}/report", Stage.REPORT, description, settings, evaluations)

    def _workcell(self) -> Node:
        return Node(
            f"{self.task}/workcell",
            Stage.WORKCELL,
            "Where the robot and its table stand in the scan.",
            {name: self.cell[name] for name in ("robot", "surface", "task", "library")},
            {"capture": CAPTURE, "gaussians": GAUSSIANS, "mesh": MESH},
            by_scan=True,
            scan_settings={scan: {"placement": self.study.scan(scan).placement} for scan in self.project.scans},
        )

    def _layouts(self) -> Iterator[Node]:
        """Each split is an asset, so that more layouts in one leave what is built from the others fresh."""
        scene = {"scene": SceneSettings.part_of(self.cell["task"])}
        scene |= {name: self.cell[name] for name in ("library", "surface")}
        sizes = self.study.layout_counts
        counts: dict[Split, int] = {"train": sizes.train, "demos": sizes.demos, "eval": sizes.eval}
        joined: dict[str, Parent] = {split: self.splits[split] for split in counts}
        if self.study.evaluation.split == "dev":
            counts["dev"] = counts["eval"]
        if self.corrected:
            counts["corrections"] = self.study.corrections.rollouts
        for split, count in counts.items():
            settings = scene | {"scene": self.cell["task"].scene(split), "split": split}
            settings["count"] = count
            description = f"Where the objects start in {SPLITS[split]}."
            settings["seed"] = self.study.seed
            node = Node(self.splits[split].key, Stage.LAYOUTS, description, settings)
            yield node
            if split == "corrections":
                yield from self._later_rounds(node)
        description = "The layouts for training, demonstrations and trials in one table, with a preview."
        yield Node(f"{self.task}/layouts", Stage.ALL_LAYOUTS, description, scene, joined)

    def _later_rounds(self, first_round: Node) -> Iterator[Node]:
        """Each further round of corrections has the layouts that follow those of the round before."""
        for earlier_rounds in sorted({len(self.study.corrected_before(name)) for name in self.corrected} - {0}):
            settings = {**first_round.settings, "first": earlier_rounds * first_round.settings["count"]}
            yield replace(first_round, key=self._correction_layouts(earlier_rounds).key, settings=settings)

    def _correction_layouts(self, earlier_rounds: int) -> Parent:
        if not earlier_rounds:
            return self.splits["corrections"]
        return Parent(f"{self.task}/corrections_round{earlier_rounds + 1}_layouts")

    def _datasets(self) -> Iterator[Node]:
        for name, dataset in self.study.all_datasets.items():
            key = f"{self.task}/dataset/{name}"
            if isinstance(dataset, GeneratedDataset):
                yield self._generated_dataset(key, dataset)
            elif isinstance(dataset, RecordedDataset):
                yield self._recorded_dataset(key)
            elif self.study.task_of_folder(dataset) == self.task:
                yield self._folder_dataset(key, dataset)

    def _generated_dataset(self, key: str, dataset: GeneratedDataset) -> Node:
        size = {"episodes": dataset.episodes or self.study.dataset.episodes, "video": self.study.dataset.video}
        settings = self.cell | {"dataset": size}
        parents = {"layouts": self.splits["train"]}
        scanned = dataset.background == "scan"
        description = f"The expert's episodes {'in the scanned room' if scanned else 'on a plain background'}."
        if dataset.adversary:
            settings |= self.adversary
            description += " The adversary moves the target, and the expert recovers."
        if scanned:
            parents |= self.room
        return Node(key, Stage.DATASET, description, settings, parents, by_scan=scanned)

    def _folder_dataset(self, key: str, dataset: FolderDataset) -> Node:
        settings = {
            "robot": self.cell["robot"],
            "instructions": self.cell["task"].instructions if dataset.task else None,
            "folder": dataset.folder,
            "mapping": dataset.mapping,
        }
        return Node(key, Stage.FOLDER_DATASET, "Episodes from outside, converted to this robot.", settings)

    def _recorded_dataset(self, key: str) -> Node:
        study = self.study
        if self.project.stand_in and not self.project.recordings(self.task).names():
            settings = self.cell | self.stand_in | {"demonstrations": study.stand_in.demonstrations}
            parents = {"layouts": self.splits["demos"], "workcell": self.example_room["workcell"]}
            return Node(key, Stage.STAND_IN_DEMOS, "Demonstrations on the stand-in robot.", settings, parents)
        settings = {
            "robot": self.cell["robot"],
            "instructions": study.tasks[self.task].instructions,
            "demos": study.demos.get(self.task, DemoSettings()),
        }
        return Node(key, Stage.RECORDED_DEMOS, "The robot's recordings, as a dataset.", settings)

    def _corrections(self, checkpoint: Node) -> Node:
        study = self.study
        _, mixture = checkpoint.cell or ("", "")
        settings = self.cell | self.adversary | {"corrections": study.corrections, "video": study.dataset.video}
        settings["attempt_seconds"] = study.evaluation.attempt_seconds
        layouts = self._correction_layouts(len(study.corrected_before(mixture)))
        parents = {"checkpoint": Parent(checkpoint.key), "layouts": layouts}
        scanned = is_corrected_in_scan(study, study.all_mixtures[mixture])
        if scanned:
            parents |= self.room
        description = "What the expert does in the states that these weights reach, as a dataset."
        return Node(checkpoint.sibling("corrections"), Stage.CORRECTIONS, description, settings, parents, scanned)

    def _evaluations(self, checkpoint: Node) -> tuple[Node, Node, Node]:
        inputs = {"checkpoint": Parent(checkpoint.key), "layouts": self.splits[self.study.evaluation.split]}
        trial = self.cell | self.adversary | self.protocol
        if checkpoint.stage in (Stage.OUTSIDE_CHECKPOINT, Stage.EXTERNAL_POLICY):
            trial["remote"] = self.study.deploy.remote
        simulated = Node(
            checkpoint.sibling("sim_eval"),
            Stage.SIM_EVAL,
            "TAR, SR1 and SR3 in the scanned room, static and perturbed.",
            trial,
            inputs | self.room,
            by_scan=True,
        )
        trials = physical_trials(self.project, checkpoint)
        if self.project.stand_in:
            trials = Node(
                trials.key,
                Stage.STAND_IN_TRIALS,
                "Trials of these weights on the stand-in robot.",
                trial | self.stand_in | {"safety": self.study.deploy.stand_in_safety},
                inputs | self.example_room,
                checkpoint.by_scan,
            )
        robot = Node(
            checkpoint.sibling("robot_eval"),
            Stage.ROBOT_EVAL,
            "TAR, SR1 and SR3 of the robot's trials.",
            parents={"trials": Parent(trials.key)},
            by_scan=checkpoint.by_scan,
        )
        return simulated, trials, robot

    def _robustness(self, checkpoint: Node, simulated: Node) -> Node:
        """The suite has the simulated trials' inputs. It is told the policy's training ranges, if they are known."""
        settings = {name: value for name, value in simulated.settings.items() if name != "randomisation"}
        policy, mixture = checkpoint.cell or ("", "")
        if checkpoint.stage in _TRAINED_HERE:
            study = self.study
            datasets = [study.all_datasets[part.dataset] for part in study.all_mixtures[mixture].parts.values()]
            if any(isinstance(dataset, GeneratedDataset) for dataset in datasets):
                entry = study.policies[policy_of(policy)]
                augmentation = None if entry.lerobot or entry.model else entry.act.augmentation
                settings |= {"trained_with": study.randomisation, "augmentation": augmentation}
        description = "SR3 under nine shifts that a real cell may have, each alone and then all together."
        return Node(
            checkpoint.sibling("robustness"), Stage.ROBUSTNESS, description, settings, simulated.parents, by_scan=True
        )


def physical_trials(project: Project, checkpoint: Node) -> Node:
    """A checkpoint's trials on a physical robot. Records that name its weights take the stand-in's place."""
    return Node(
        checkpoint.sibling("trials"),
        Stage.PHYSICAL_TRIALS,
        "A physical robot's trial records that name these weights.",
        {"physical_trials": project.study.evaluation.physical_trials},
        {"checkpoint": Parent(checkpoint.key)},
        checkpoint.by_scan,
    )
