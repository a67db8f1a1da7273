"""What an artifact was built from, down to the user's own files, and whether those bytes are still there."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from hypersim.errors import HyperSimError
from hypersim.store.manifest import Artifact, Reference

Resolve = Callable[[Reference], Artifact | None]
_TELLING = (
    "prompt",
    "generator",
    "training_data",
    "source",
    "demos_source",
    "episodes",
    "rollouts",
    "trials",
    "perturbed_trials",
    "steps",
)


@dataclass(frozen=True, eq=False)
class Lineage:
    """An artifact and its ancestors. One that several children share is one object."""

    reference: Reference
    artifact: Artifact | None
    """None if the store no longer holds it."""
    inputs: Mapping[str, "Lineage"]
    faults: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return f"{self.reference.asset} [{self.reference.scan}]" if self.reference.scan else self.reference.asset

    @property
    def kind(self) -> str:
        """Such as `dataset` or `checkpoint`."""
        return self.reference.asset.split("/")[1]

    @property
    def settings(self) -> Mapping[str, Any]:
        return self.artifact.manifest.settings if self.artifact else {}

    @property
    def seeds(self) -> dict[str, int]:
        return dict(_seeds(self.settings, ""))

    @property
    def details(self) -> str:
        """Its seeds, its size and the checksums of the user's files that went into it."""
        if self.artifact is None:
            return ""
        manifest = self.artifact.manifest
        facts: dict[str, object] = {name: manifest.metrics[name] for name in _TELLING if manifest.metrics.get(name)}
        facts |= self.seeds | {name: f"sha256:{checksum[:12]}" for name, checksum in manifest.sources.items()}
        facts |= {"weights": f"sha256:{str(weights)[:12]}"} if (weights := manifest.metrics.get("checksum")) else {}
        return ", ".join(f"{name} {value}" for name, value in facts.items())

    @property
    def problems(self) -> list[str]:
        """Empty if every artifact is there, and is as it was published."""
        return [f"{node.label} {node.reference.version}: {fault}" for node in self.walk() for fault in node.faults]

    def walk(self) -> list["Lineage"]:
        """Itself and each ancestor once, children first."""
        return [node for _, _, node, repeated in self.outline() if not repeated]

    def outline(self) -> Iterator[tuple[int, str, "Lineage", bool]]:
        """The tree as depth, role, artifact, and whether that has come before."""
        seen: set[Lineage] = set()
        stack: list[tuple[int, str, Lineage]] = [(0, "", self)]
        while stack:
            depth, role, node = stack.pop()
            yield depth, role, node, node in seen
            if node not in seen:
                seen.add(node)
                stack += reversed([(depth + 1, name, parent) for name, parent in node.inputs.items()])

    def as_text(self) -> str:
        lines = []
        for depth, _, node, repeated in self.outline():
            head = f"{'  ' * depth}{node.label}  {node.reference.version}"
            state = "FAILED: " + "; ".join(node.faults) if node.faults else f"sha256:{node.reference.checksum[:12]}"
            lines.append(f"{head}  (as above)" if repeated else f"{head}  {state}  {node.details}".rstrip())
        return "\n".join(lines)

    def as_json(self) -> dict[str, Any]:
        """Itself, whether all verified, and each artifact's manifest once."""
        artifacts = [
            (node.artifact.manifest if node.artifact else node.reference).model_dump(mode="json")
            | {"seeds": node.seeds, "problems": list(node.faults)}
            for node in self.walk()
        ]
        problems = self.problems
        return self.reference.model_dump() | {"intact": not problems, "problems": problems, "artifacts": artifacts}


def trace(artifact: Artifact, resolve: Resolve, verify: bool = True) -> Lineage:
    """Follows the manifests. With `verify`, every file of every ancestor is read and held against its checksum."""
    known: dict[Reference, Lineage] = {}

    def visit(found: Artifact) -> Lineage:
        inputs = {role: follow(reference) for role, reference in found.manifest.inputs.items()}
        return Lineage(found.manifest.reference, found, inputs, tuple(found.verify()) if verify else ())

    def follow(reference: Reference) -> Lineage:
        if reference not in known:
            known[reference] = Lineage(reference, None, {}, ("the store no longer holds it with this checksum",))
            try:
                if found := resolve(reference):
                    known[reference] = visit(found)
            except HyperSimError as error:
                known[reference] = Lineage(reference, None, {}, (str(error),))
        return known[reference]

    return visit(artifact)


def _seeds(settings: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, int]]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from _seeds(value, f"{prefix}{name}.")
        elif name.endswith("seed") and isinstance(value, int):
            yield prefix + name, value
