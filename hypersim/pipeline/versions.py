"""Versions name recipes: a stage's revision, its settings, and the versions of what it is built from."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hypersim.pipeline.node import Node, Stage
from hypersim.settings import Settings
from hypersim.store.checksums import ContentChecksums, value_checksum
from hypersim.store.store import VERSION_LENGTH


def version_of(*parts: object) -> str:
    return value_checksum(parts)[:VERSION_LENGTH]


class Versions:
    """Hashes settings. A user's file stands in them as the checksum of its content, never as its path."""

    def __init__(self, graph: Mapping[str, Node], checksums: ContentChecksums) -> None:
        self._graph = graph
        self._checksums = checksums
        self._code: dict[Node, str] = {}
        self._sections: dict[int, tuple[Settings, Any]] = {}

    def code_version(self, node: Node) -> str:
        if node not in self._code:
            # The edges of these two are lineage only: a change upstream does not ask for them anew.
            built_from = {} if node.stage in (Stage.OUTSIDE_CHECKPOINT, Stage.REPORT) else node.parents
            parents = {role: self.code_version(self._graph[parent.key]) for role, parent in built_from.items()}
            self._code[node] = version_of(node.key, node.stage.value, self.described(node.settings), parents)
        return self._code[node]

    def described(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """The settings as JSON values."""
        return {name: self._section(value) for name, value in settings.items()}

    def _section(self, value: object) -> Any:
        if not isinstance(value, Settings):
            return self._plain(value)
        if id(value) not in self._sections:
            plain = self._plain(value)
            # A URDF names meshes that no setting does.
            if files := [self._checksums.of(path) for path in value.input_files()]:
                plain["input_files"] = value_checksum(files)
            self._sections[id(value)] = value, plain
        return self._sections[id(value)][1]

    def _plain(self, value: Any) -> Any:
        if isinstance(value, Path):
            return f"sha256:{self._checksums.of(value)}"
        if isinstance(value, Settings):
            return self._plain(value.versioned())
        if isinstance(value, Mapping):
            return {name: self._plain(item) for name, item in value.items()}
        if dataclasses.is_dataclass(value):
            return self._plain(vars(value))
        if isinstance(value, list | tuple):
            return [self._plain(item) for item in value]
        # A default of 1 is the same setting as a typed 1.0.
        return int(value) if isinstance(value, float) and value.is_integer() else value
