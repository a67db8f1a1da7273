"""A bag's tree of frames."""

from collections import defaultdict

import numpy as np

from hypersim.errors import InputError
from hypersim.scan.ros.bag import Bag
from hypersim.scan.ros.messages import frame_of, pose_row, stamp
from hypersim.scan.trajectory import Trajectory


class Tree:
    """Each frame's parent, and `parent_from_frame` through time."""

    def __init__(self, bag: Bag) -> None:
        rows = defaultdict(list)
        self._parents: dict[str, str] = {}
        for _, message in bag.messages(*bag.topics("TFMessage", "tfMessage")):
            for edge in message.transforms:
                child = edge.child_frame_id.lstrip("/")
                if self._parents.setdefault(child, frame_of(edge)) != frame_of(edge):
                    raise InputError(f"{bag.path}: tf gives {child} two parents, {self._parents[child]} and another")
                rows[child].append(pose_row(stamp(edge), edge.transform.translation, edge.transform.rotation))
        self._edges: dict[str, Trajectory] = {}
        for child, listed in rows.items():
            values = np.array(listed)
            if edge := Trajectory.from_rows(values if np.ptp(values[:, 1:], axis=0).any() else values[:1]):
                self._edges[child] = edge
            else:
                del self._parents[child]

    @property
    def frames(self) -> list[str]:
        return sorted({*self._parents, *self._parents.values()})

    def ancestry(self, frame: str) -> list[str]:
        """`frame`, its parent and so on to the root."""
        line = [frame]
        while line[-1] in self._parents and self._parents[line[-1]] not in line:
            line.append(self._parents[line[-1]])
        return line

    def path(self, target: str, source: str) -> Trajectory | None:
        """`target_from_source` at the times of its busiest edge; None if they are not joined, or never at one time."""
        down, up = self.ancestry(target), self.ancestry(source)
        common = next((frame for frame in up if frame in down), None)
        if common is None:
            return None
        inverse, forward = ([self._edges[frame] for frame in line[: line.index(common)]] for line in (down, up))
        times = max((edge.times for edge in inverse + forward), key=len, default=np.zeros(1))
        for edge in inverse + forward:
            times = times[edge.covers(times, max_gap=np.inf)]
        if not len(times):
            return None
        return Trajectory(times, np.linalg.inv(_chain(inverse, times)) @ _chain(forward, times))


def _chain(edges: list[Trajectory], times: np.ndarray) -> np.ndarray:
    poses = np.tile(np.eye(4), (len(times), 1, 1))
    for edge in edges:
        poses = edge.at(times) @ poses
    return poses
