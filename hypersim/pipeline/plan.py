"""What the study asks for, held against what the store has."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from hypersim.errors import InputError, unknown_name
from hypersim.pipeline.graph import Graph, build_graph, physical_trials
from hypersim.pipeline.node import Node, Stage
from hypersim.pipeline.physical import PhysicalRecords
from hypersim.pipeline.project import Project
from hypersim.pipeline.versions import Versions, version_of
from hypersim.policy.card import read_card
from hypersim.store.manifest import Artifact, DamagedError
from hypersim.store.store import Recipe
from hypersim.study.sections import EXAMPLE_SCAN

State = Literal["missing", "waiting", "fresh", "stale"]


@dataclass(frozen=True, eq=False)
class Status:
    """One asset, for one scan if it is partitioned."""

    node: Node
    scan: str | None
    state: State
    version: str | None = None
    """The version that the study asks for; there is none while it waits."""
    artifact: Artifact | None = None
    """The fresh artifact, or the newest of the stale ones."""
    parents: Mapping[str, "Status"] = field(default_factory=dict)
    sources: Mapping[str, str] = field(default_factory=dict)
    reason: str = ""
    """What it waits for."""
    faulty: bool = False
    """Whether it waits because a file of the user's cannot be used."""
    uncounted: Sequence[str] = ()
    """For a report, sentences that name the trial records which it leaves out, each with the reason."""
    damage: str = ""
    """A sentence on how the stored artifact of this version differs from what was published, if it does."""

    @property
    def is_due(self) -> bool:
        """Whether it is not built, and all that it is built from is."""
        return self.state in ("missing", "stale") and all(parent.state == "fresh" for parent in self.parents.values())

    @property
    def replaces_stand_in(self) -> bool:
        """For physical trials, whether any record is about these weights or may be, finished or not."""
        return self.faulty or "trials" in self.sources

    @property
    def label(self) -> str:
        return f"{self.node.key} [{self.scan}]" if self.scan else self.node.key

    @property
    def settings(self) -> dict[str, Any]:
        return {**self.node.settings, **self.node.scan_settings.get(self.scan or "", {})}

    def fresh(self) -> Artifact:
        """The artifact. Nothing may consume one that is missing or outdated."""
        if self.state != "fresh" or self.artifact is None:
            command = f"Build it with `hypersim run {self.node.key}{f' --scan {self.scan}' if self.scan else ''}`."
            state = f"damaged. {self.damage}" if self.damage else f"{self.state}."
            raise InputError(f"{self.label} is {state} {self.reason or command}")
        return self.artifact


class Plan:
    """A snapshot: each state is worked out once, when it is first asked for."""

    def __init__(self, project: Project, graph: Graph | None = None, versions: Versions | None = None) -> None:
        self.project = project
        self.graph = graph or build_graph(project)
        self.versions = versions or Versions(self.graph, project.checksums)
        self._known: dict[tuple[str, str | None], Status] = {}
        self._records: dict[str, PhysicalRecords] = {}

    def again(self) -> "Plan":
        """A new snapshot of the store, for the same study."""
        return Plan(self.project, self.graph, self.versions)

    def node(self, key: str) -> Node:
        if key not in self.graph:
            raise unknown_name("asset", key, self.graph)
        return self.graph[key]

    def find(self, key: str, scan: str | None = None) -> Status:
        """The state of an asset as a user names it: the scan may be left out where there is only one."""
        by_scan = self.node(key).by_scan
        return self.status(key, self.project.pick_scan(scan) if by_scan or scan else None)

    def status(self, key: str, scan: str | None) -> Status:
        node = self.graph[key]
        scan = scan if node.by_scan else None
        if (key, scan) not in self._known:
            self._known[key, scan] = self._assess(node, scan)
        return self._known[key, scan]

    def mixture(self, task: str, name: str, scan: str | None) -> Status:
        """The state of some policy's checkpoint on a mixture, whose parents are the mixture's datasets."""
        study = self.project.study
        if corrected := study.all_mixtures[name].corrects:
            raise InputError(f"{name} trains on from weights that HyperSim trained, so use {corrected} instead.")
        task = study.training_task(study.all_mixtures[name], task)
        status = self.find(f"{task}/checkpoint/{next(iter(study.policies))}/{name}", scan)
        if status.node.lacks:
            raise InputError(f"The mixture {name} is waiting. {status.node.lacks}")
        return status

    def partitions(self, key: str) -> list[Status]:
        return [self.status(key, scan) for scan in (self.project.scans if self.graph[key].by_scan else [None])]

    def __iter__(self) -> Iterator[Status]:
        for key in self.graph:
            yield from self.partitions(key)

    def work(self, wanted: Iterable[Status]) -> list[Status]:
        """The wanted assets after whatever they lack upstream, without those that wait."""
        ordered: dict[Status, None] = {}

        def visit(status: Status) -> None:
            if status not in ordered:
                for parent in status.parents.values():
                    if parent.state != "fresh":
                        visit(parent)
                ordered[status] = None

        for status in wanted:
            visit(status)
        return [status for status in ordered if status.state != "waiting"]

    def recipe(self, status: Status) -> Recipe:
        inputs = {role: parent.fresh().manifest.reference for role, parent in status.parents.items()}
        assert status.version is not None, "a waiting asset has no recipe"
        code_version, settings = self.versions.code_version(status.node), self.versions.described(status.settings)
        return Recipe(status.node.key, status.scan, status.version, code_version, settings, inputs, status.sources)

    def settle(self, draft: Status) -> Status:
        """Gives an asset whose parents and sources are known its version and state."""
        node, scan, store = draft.node, draft.scan, self.project.store
        version = version_of(
            self.versions.code_version(node),
            scan,
            self.versions.described(node.scan_settings.get(scan or "", {})),
            {role: parent.version for role, parent in draft.parents.items()},
            draft.sources,
        )
        artifact, damage = store.examine(node.key, scan, version)
        if damage:
            return replace(draft, state="stale", version=version, artifact=artifact, damage=damage)
        if artifact and all(
            parent.state == "fresh" and artifact.manifest.inputs.get(role) == parent.fresh().manifest.reference
            for role, parent in draft.parents.items()
        ):
            return replace(draft, state="fresh", version=version, artifact=artifact)
        artifact = artifact or next(iter(store.history(node.key, scan)), None)
        return replace(draft, state="stale" if artifact else "missing", version=version, artifact=artifact)

    def physical_records(self, task: str) -> PhysicalRecords:
        """The sheets under `trials/<task>`."""
        return self._records.setdefault(task, PhysicalRecords(self.project, task))

    def uncounted(self, task: str) -> list[str]:
        """Names the task's trial records that count for none of the study's present checkpoints, with the reason."""
        if not self.project.trials(task).parent.is_dir():
            return []
        keys = [key for key, node in self.graph.items() if (node.task, node.kind) == (task, "checkpoint")]
        fresh = [status.fresh() for key in keys for status in self.partitions(key) if status.state == "fresh"]
        return self.physical_records(task).uncounted({read_card(artifact.folder).checksum for artifact in fresh})

    def physical_trials(self, checkpoint: Status) -> Status:
        """The state of the records that name a checkpoint's weights."""
        node = physical_trials(self.project, checkpoint.node)
        draft = Status(node, checkpoint.scan, "waiting", parents={"checkpoint": checkpoint})
        if checkpoint.state != "fresh":
            return replace(draft, reason=checkpoint.reason or "It needs its checkpoint, then a robot's trials of it.")
        records = self.physical_records(node.task)
        try:
            finished = records.finished(read_card(checkpoint.fresh().folder).checksum)
            if not finished.trials and records.unattributed:
                raise InputError(" ".join(records.unattributed))
        except InputError as error:
            return replace(draft, reason=str(error), faulty=True)
        advice = f"Run `hypersim robot`, or put a sheet of trials in trials/{node.task}."
        if not (finished.trials or finished.unfinished):
            return replace(draft, reason=f"It has no trials. {advice}")
        draft = replace(draft, sources={"trials": finished.digest})
        return self.settle(draft) if finished.trials else replace(draft, reason=f"It has {finished.progress}. {advice}")

    def _assess(self, node: Node, scan: str | None) -> Status:
        if node.stage is Stage.REPORT:
            used = [status for key in node.parents for status in self.partitions(key) if status.state == "fresh"]
            if used:
                # The report also draws each dataset that exists, trained on or not.
                datasets = [key for key, each in self.graph.items() if (each.task, each.kind) == (node.task, "dataset")]
                used += [status for key in datasets for status in self.partitions(key) if status.state == "fresh"]
            uncounted = self.uncounted(node.task)
            sources = {"uncounted": version_of(uncounted)} if uncounted else {}
            parents = {each.label: each for each in used}
            return self.settle(Status(node, None, "missing", parents=parents, sources=sources, uncounted=uncounted))
        if node.lacks:
            return Status(node, scan, "waiting", reason=node.lacks)
        if node.stage is Stage.OUTSIDE_CHECKPOINT:
            return self._registered(node, scan)
        parents = {role: self.status(parent.key, parent.scan or scan) for role, parent in node.parents.items()}
        if node.kind == "trials":
            physical = self.physical_trials(parents["checkpoint"])
            if node.stage is Stage.PHYSICAL_TRIALS or physical.replaces_stand_in:
                return physical
        draft = Status(node, scan, "waiting", parents=parents)
        for parent in parents.values():
            if parent.state == "waiting":
                return replace(draft, reason=parent.reason, faulty=parent.faulty)
        try:
            draft = replace(draft, sources=self._sources(node, scan))
        except InputError as error:
            return replace(draft, reason=str(error), faulty=True)
        settled = self.settle(draft)
        reason = "" if settled.state == "fresh" else self._lack(draft)
        return replace(draft, reason=reason) if reason else settled

    def _registered(self, node: Node, scan: str | None) -> Status:
        waiting = Status(node, scan, "waiting", reason="Register its weights with `hypersim checkpoint add`.")
        try:
            artifact = self.project.store.resolve_intact(node.registered[scan]) if scan in node.registered else None
        except DamagedError as error:
            return replace(waiting, faulty=True, damage=str(error))
        return Status(node, scan, "fresh", artifact.manifest.version, artifact) if artifact else waiting

    def _sources(self, node: Node, scan: str | None) -> dict[str, str]:
        project = self.project
        if node.stage is Stage.CAPTURE and scan and scan != EXAMPLE_SCAN:
            return {"scan": project.checksums.of(project.captures.path(scan))}
        if node.stage is Stage.RECORDED_DEMOS:
            recordings = project.recordings(node.task)
            return {name: project.checksums.of(recordings.path(name)) for name in recordings.names()}
        return {}

    def _lack(self, draft: Status) -> str:
        """What only the user can supply."""
        node, parents = draft.node, draft.parents
        if node.stage is Stage.RECORDED_DEMOS and not draft.sources:
            return f"It needs recordings: `hypersim demos add PATH --task {node.task}`."
        if node.stage is Stage.CHECKPOINT and (demos := parents.get("demos")):
            held = demos.settings.get("demonstrations")
            held = demos.fresh().manifest.metrics["episodes"] if demos.state == "fresh" else held
            if isinstance(held, int) and held < (needed := node.settings["mixture"].parts["demos"].episodes or 0):
                return f"It needs {needed} demonstrations, and the task has {held}."
        if (checkpoint := parents.get("checkpoint")) and checkpoint.node.stage is Stage.OUTSIDE_CHECKPOINT:
            policy, mixture = node.cell or ("", "")
            if read_card(checkpoint.fresh().folder).needs_server and not self.project.study.server_for(policy, mixture):
                setting = f"runtime.servers.{policy}/{mixture}"
                return f"It needs the address of the server that runs its weights, in `{setting}`."
        return ""
