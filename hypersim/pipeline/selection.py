"""Named groups of assets."""

import fnmatch
from collections.abc import Iterable, Sequence

from hypersim.data.mixture_config import UNKNOWN_MIXTURE
from hypersim.errors import unknown_name
from hypersim.pipeline.graph import Graph
from hypersim.pipeline.node import Node
from hypersim.report.paper import LAYOUTS, TABLES
from hypersim.study.seeds import policy_of
from hypersim.study.study import Study

TABLE_TAGS = {f"table_{number.lower()}": number for number in TABLES}
"""The tag and job of each of the paper's tables."""


def headline(graph: Graph, study: Study) -> list[str]:
    """The keys that `hypersim run` builds by default, before the reports."""
    chosen = study.headline
    wanted = {"dataset": chosen.datasets, "sim_eval": chosen.sim_eval, "robot_eval": chosen.robot_eval}
    wanted["layouts"] = ("layouts",)
    external = [
        f"{task}/{kind}/{policy}/{UNKNOWN_MIXTURE}"
        for task in study.tasks
        for policy in study.external_policies
        for kind in ("sim_eval", "robot_eval")
        if wanted[kind]
    ]
    return [
        key for key, node in graph.items() if key.rpartition("/")[2] in wanted.get(node.kind, ()) or key in external
    ]


def tags(node: Node) -> dict[str, str]:
    """A cell's assets carry its policy, its mixture and its tables. No table needs a suite or corrections."""
    found = {"stage": node.kind} | ({} if node.task == "scan" else {"task": node.task})
    if node.cell:
        policy, mixture = node.cell
        found |= {"policy": policy_of(policy), "mixture": mixture}
        if node.kind not in ("robustness", "corrections"):
            found |= {tag: "" for tag, number in TABLE_TAGS.items() if mixture in TABLES[number]}
    return found


def group_of(node: Node) -> str:
    part = "scene" if node.kind.endswith(("workcell", "layouts")) else node.kind
    return "scan" if node.task == "scan" else f"{node.task}_{part}"


def named_selections(graph: Graph, study: Study) -> dict[str, tuple[str, list[str]]]:
    """The description and keys of each selection that is also a job."""
    named = {"headline": ("The study's headline cells.", headline(graph, study))}
    for tag, number in TABLE_TAGS.items():
        keys = [key for key, node in graph.items() if tag in tags(node)]
        named[tag] = f"The paper's Table {number}: {LAYOUTS[number].title}.", keys
    return named


def select_keys(graph: Graph, study: Study, selection: Iterable[str], others: Sequence[str] = ()) -> list[str]:
    """The keys that keys, patterns and the names of jobs stand for, among the graph's and then `others`.

    A policy's key also selects those of its further seeds.
    """
    keys = [*graph, *others]
    named = {name: members for name, (_, members) in named_selections(graph, study).items()}
    chosen: set[str] = set()
    for text in selection:
        if text in named:
            chosen.update(named[text])
        elif matches := fnmatch.filter(keys, text):
            chosen.update(matches)
        else:
            raise unknown_name("asset or job", text, [*keys, *named])
    return [key for key in keys if key in chosen or (key in graph and _first_seed(graph[key]) in chosen)]


def _first_seed(node: Node) -> str:
    """The key that stands for the same asset of all of a policy's seeds."""
    if node.cell is None:
        return node.key
    training, mixture = node.cell
    return f"{node.task}/{node.kind}/{policy_of(training)}/{mixture}"


def with_upstream(graph: Graph, keys: list[str]) -> list[str]:
    """The keys and all that they are built from, in the graph's order."""
    needed = set(keys)
    for key in reversed(graph):
        if key in needed:
            needed.update(parent.key for parent in graph[key].parents.values())
    return [key for key in graph if key in needed]
