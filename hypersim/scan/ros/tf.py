"""A bag's tree of coordinate frames."""

from collections import defaultdict

import numpy as np

from hypersim.scan.ros.bag import Bag
from hypersim.scan.ros.messages import frame_of, pose_row, stamp
from hypersim.scan.trajectory import Trajectory


class TfTree:
    """Each frame's parent, and `parent_from_frame` through time.

    A frame that tf gives several parents counts as a root, so that the conflict harms only paths that would cross it.
    """

    def __init__(self, bag: Bag) -> None:
        rows = defaultdict(list)
        for _, message in bag.messages(*bag.topics("TFMessage", "tfMessage")):
            for edge in message.transforms:
                row = pose_row(stamp(edge), edge.transform.translation, edge.transform.rotation)
                rows[edge.child_frame_id.lstrip("/"), frame_of(edge)].append(row)
        self._edges: dict[str, dict[str, Trajectory]] = defaultdict(dict)
        for (child, parent), listed in rows.items():
            values = np.array(listed)
            moves = np.ptp(values[:, 1:], axis=0).any()
            if trajectory := Trajectory.from_rows(values if moves else values[:1]):
                self._edges[child][parent] = trajectory
        self._parents = {child: next(iter(edges)) for child, edges in self._edges.items() if len(edges) == 1}

    @property
    def frames(self) -> list[str]:
        return sorted({*self._edges, *(parent for edges in self._edges.values() for parent in edges)})

    def root(self, frame: str) -> str:
        """The last of `frame`'s ancestors."""
        return self._ancestry(frame)[-1]

    def conflict(self, frame: str) -> str | None:
        """Words that describe the conflict at which `frame`'s ancestors end, if they end at one."""
        root = self.root(frame)
        parents = sorted(self._edges.get(root, {}))
        return f"tf gives {root!r} several parents, {' and '.join(map(repr, parents))}" if len(parents) > 1 else None

    def root_moves(self, frame: str) -> bool:
        """Whether the last of `frame`'s ancestors moves against any of its conflicting parents."""
        return any(len(edge.times) > 1 for edge in self._edges.get(self.root(frame), {}).values())

    def path(self, target: str, source: str) -> Trajectory | None:
        """`target_from_source` at the times of its busiest edge; None if they are not joined, or never at one time."""
        target_line, source_line = self._ancestry(target), self._ancestry(source)
        common = next((frame for frame in source_line if frame in target_line), None)
        if common is None:
            return None
        target_edges, source_edges = self._edges_up_to(common, target_line), self._edges_up_to(common, source_line)
        times = max((edge.times for edge in target_edges + source_edges), key=len, default=np.zeros(1))
        for edge in target_edges + source_edges:
            times = times[edge.covers(times, max_gap=np.inf)]
        if not len(times):
            return None
        return Trajectory(times, np.linalg.inv(_compose(target_edges, times)) @ _compose(source_edges, times))

    def _ancestry(self, frame: str) -> list[str]:
        """`frame`, its parent and so on to the root."""
        line = [frame]
        while line[-1] in self._parents and self._parents[line[-1]] not in line:
            line.append(self._parents[line[-1]])
        return line

    def _edges_up_to(self, ancestor: str, line: list[str]) -> list[Trajectory]:
        return [self._edges[frame][self._parents[frame]] for frame in line[: line.index(ancestor)]]


def _compose(edges: list[Trajectory], times: np.ndarray) -> np.ndarray:
    poses = np.tile(np.eye(4), (len(times), 1, 1))
    for edge in edges:
        poses = edge.at(times) @ poses
    return poses
