"""What stands around a physical robot: its registered scan, a stated workspace box, or both."""

from dataclasses import dataclass, field

import numpy as np

from hypersim.deploy.config import DeploySettings
from hypersim.deploy.registered_scan import RegisteredScan
from hypersim.geometry.box import Box
from hypersim.sim.task_setup import TaskSetup

UNGUARDED = (
    "Nothing tells the safety layer where the walls and furniture are. Either state a box that holds nothing but the "
    "robot and its task, as in `deploy.workspace: {x: [-0.3, 0.9], y: [-0.6, 0.6], z: [0, 1.2]}` (metres from the "
    "robot's base), or register where the robot stands in your own scan with `hypersim register`, `placement.base` or "
    "`placement.board`. A pose that HyperSim searched for, or the example room, says nothing about the real robot."
)
BLOCKS_TASK = (
    "WARNING: the scan shows something on the work surface that is not taken for one of the task's objects, and the "
    "arm will not go there. The dry run draws it. If it has been cleared away, scan again."
)


@dataclass(frozen=True, eq=False)
class Surroundings:
    """The obstacles besides the floor, the work surface and the task's objects, in the cell frame."""

    scan: tuple[np.ndarray, np.ndarray] | None = None
    """A mesh's (V, 3) vertices and (F, 3) faces."""
    scan_margin: float | None = None
    """How many metres the arms keep from that mesh. If None, they may touch it as they may the table."""
    workspace: Box | None = None
    """The box that the arms stay in. It alone is in the frame of the robot's base."""
    left_out: np.ndarray = field(default_factory=lambda: np.zeros((0, 3, 3)))
    """(N, 3, 3): the scan's triangles that were taken for the robot itself or the task's objects, or for noise."""
    blocks_task: bool = False
    """Whether some of the scan that is guarded stands on the work surface."""

    @classmethod
    def simulated(cls, cell: TaskSetup) -> "Surroundings":
        """The room of a simulated robot, which is the one that its physics has."""
        return cls((cell.room.vertices, cell.room.faces) if cell.room else None)

    @classmethod
    def physical(cls, cell: TaskSetup, settings: DeploySettings, scan: RegisteredScan | None) -> "Surroundings":
        """The room of a physical robot.

        Args:
            cell: The robot and its task. Its own room is not used, since the workcell's space is carved out of that.
            settings: Gives the workspace box and the margin.
            scan: The whole scan, if the robot's pose in it is registered.
        """
        workspace = None
        if box := settings.workspace:
            workspace = Box(*np.array([box.x, box.y, box.z], float).T)
        if scan is None:
            return cls(workspace=workspace)
        from hypersim.deploy.scan_obstacles import scan_obstacles, stands_in_the_task

        mesh, left_out = scan_obstacles(cell, scan, settings.scan_margin + settings.safety.contact_depth)
        vertices, faces = mesh
        return cls(mesh, settings.scan_margin, workspace, left_out, stands_in_the_task(vertices[faces], cell))

    @property
    def is_guarded(self) -> bool:
        """Whether anything says where the room's own obstacles are."""
        return self.scan is not None or self.workspace is not None

    def describe(self) -> str:
        """A sentence for the operator on what the arms are kept from."""
        guarded = ["the floor", "the work surface", "the task's fixed objects", "the robot's own body and links"]
        if self.scan is not None:
            margin = f"by {100 * self.scan_margin:g} cm" if self.scan_margin else "up to contact"
            guarded.append(f"the scan ({len(self.scan[1])} triangles, {margin})")
        if self.workspace is not None:
            guarded.append("all that lies outside the workspace box")
        warning = f" {BLOCKS_TASK}" if self.blocks_task else ""
        return f"Guarded: {', '.join(guarded)}.{warning}"
