"""A task in motion: the physics, the cameras, and the one test of success."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from hypersim.geometry.camera import View
from hypersim.geometry.transforms import invert
from hypersim.physics.world import CollisionMesh, World
from hypersim.render.scene import Renderer
from hypersim.robot.arm import ArticulatedRobot
from hypersim.robot.collision import Clearance
from hypersim.robot.declaration import Observation
from hypersim.scene.layout import Layout
from hypersim.scene.rules import TABLE
from hypersim.scene.surface import table_model
from hypersim.sim.adversary import new_pose
from hypersim.sim.appearance import Appearance, sample_appearance
from hypersim.sim.disturbance import Disturbance
from hypersim.sim.goals import at_bottleneck, is_placed
from hypersim.sim.scene_object import SceneObject
from hypersim.sim.streams import Stream
from hypersim.sim.task_setup import TaskSetup


class Simulation:
    """What happens after `reset` depends on the layout and the actions alone. Poses are in the cell frame."""

    def __init__(self, cell: TaskSetup, renderer: Renderer | None = None) -> None:
        self.cell, self.robot, self.world = cell, cell.robot, World()
        self.cell_from_base = cell.cell_from_base
        self.base_from_cell = invert(self.cell_from_base)
        self._renderer, self._table = renderer, table_model(cell.surface)
        self._room = CollisionMesh(cell.room.vertices, cell.room.faces) if cell.room else CollisionMesh()
        self._looks: Appearance | None = None

    def reset(self, layout: Layout, disturbed: bool = False) -> None:
        """Starts an episode. Demonstrations are `disturbed` by the study's pushes and fumbles; trials are not."""
        cell, spread, rng = self.cell, self.cell.randomisation, Stream.DYNAMICS.of(layout)
        self.world.reset()
        self.arm = ArticulatedRobot(self.world, self.robot, self.cell_from_base)
        self.arm.place(self.robot.home)
        self.bodies = {TABLE: SceneObject(self.world, *self._table, fixed=True)}
        for placement in layout.placements:
            model = cell.catalog[placement.model].scaled(placement.scale)
            heavier, rougher = 1 + rng.uniform(-1, 1, 2) * (spread.mass, spread.friction)
            solid = replace(model.solid.weighing(model.solid.mass * heavier), friction=model.solid.friction * rougher)
            model = replace(model, solid=solid)
            self.bodies[placement.name] = SceneObject(self.world, model, placement.cell_from_object, placement.fixed)
        self.world.add_floor()
        self.world.add_triangles(self._room)

        self.layout, self.goal = layout, int(Stream.GOAL.of(layout).integers(cell.task.goals))
        self.targets = [subtask.target[self.goal % len(subtask.target)] for subtask in cell.task.subtasks]
        self.instruction = cell.task.instructions[self.goal]
        self.world.allow_for(min(self.bodies[name].model.solid.mass for name in self.targets[::2]))
        self._moves, self._looks = Stream.MOVES.of(layout), None
        rate = self.robot.settings.rate
        self._disturb = Disturbance(spread, rate, Stream.DISTURBANCE.of(layout)) if disturbed else None
        self._read_arm()

    def step(self, action: np.ndarray) -> None:
        """Carries out joint targets and a gripper command for one frame."""
        seconds, action = 1 / self.robot.settings.rate, np.asarray(action, float)
        if action.shape != self.state.shape or not np.isfinite(action).all():
            raise ValueError(f"an action is {len(self.state)} finite numbers, not {action}")
        self.arm.command(self._disturb(action) if self._disturb else action, self.state, seconds)
        self.world.advance(seconds)
        self._read_arm()
        for body in self.bodies.values():
            body.refresh()

    def place_arm(self, state: np.ndarray) -> None:
        """Puts the arm at a state, at rest."""
        self.arm.place(state)
        self._read_arm()

    def _read_arm(self) -> None:
        self.state = self.arm.state()
        self.tool = self.cell_from_base @ self.robot.chain.forward_kinematics(self.state)

    def observe(self, images: bool = True) -> Observation:
        """What a policy is given now."""
        pictures = self.render(self.snapshot()) if images else {}
        return self.robot.observation(pictures, self.state, self.goal, self.instruction)

    def snapshot(self) -> np.ndarray:
        """The pose of all that is drawn, for `render` to draw now or later in the episode."""
        links = self.cell_from_base @ self.robot.link_poses(self.state)
        return np.concatenate([links, [*(body.pose for body in self.bodies.values()), np.eye(4)]])

    def render(self, snapshot: np.ndarray) -> dict[str, np.ndarray]:
        """Each camera's image of a snapshot."""
        return self.render_all([snapshot])[0]

    def render_all(self, snapshots: Sequence[np.ndarray]) -> list[dict[str, np.ndarray]]:
        """The same for several, whose splats a GPU can then draw in batches."""
        from hypersim.render.raster import RasterRenderer

        if self._renderer is None:
            self._renderer = RasterRenderer(self.cell.render, self.cell.room.backdrop if self.cell.room else None)
        if self._looks is None:
            self._looks = sample_appearance(self.cell, self.bodies, Stream.LOOKS.of(self.layout))
            self._renderer.set_scene(self._looks.drawables, self._looks.lighting)
        views = [self._views(snapshot, self._looks) for snapshot in snapshots]
        if isinstance(self._renderer, RasterRenderer):
            self._renderer.expect(itertools.chain.from_iterable(views))
        images = map(self._renderer.render, snapshots, views)
        return [dict(zip(self.robot.cameras, frame, strict=True)) for frame in images]

    def _views(self, snapshot: np.ndarray, looks: Appearance) -> list[View]:
        pairs = zip(self.robot.views(snapshot).values(), looks.camera_errors, strict=True)
        return [View(view.camera, view.world_from_camera @ error) for view, error in pairs]

    def target(self, subtask: int) -> SceneObject:
        """The object that a subtask is about."""
        return self.bodies[self.targets[subtask]]

    def holds(self, body: SceneObject) -> bool:
        """Whether both fingers press on a body."""
        return self.arm.arms[0].holds(body.id)

    def completed(self, pick: int) -> bool:
        """Whether the object of subtask `pick` is released, at its goal and at rest."""
        body = self.target(pick)
        return (
            is_placed(body.place, self.target(pick + 1).place, self.cell.task.subtasks[pick + 1])
            and self.world.at_rest(body.id)
            and not self.world.touching(self.arm.arms[0].body, body.id)
        )

    def succeeded(self) -> bool:
        """The test that generation, replay and evaluation share."""
        return all(map(self.completed, range(0, len(self.targets), 2)))

    def subtask(self) -> int:
        """The subtask that the scene is in, whoever brought it there."""
        picks = range(0, len(self.targets), 2)
        pick = next((pick for pick in picks if not self.completed(pick)), picks[-1])
        return pick + self.holds(self.target(pick))

    def at_bottleneck(self, subtask: int) -> bool:
        """Whether the tool is in the hemisphere around a subtask's target."""
        return at_bottleneck(self.tool[:3, 3], self.target(subtask).place.position, self.cell.task.bottleneck)

    def perturb(self) -> bool:
        """Moves the current subtask's target to another valid pose, if there is one."""
        subtask = self.subtask()
        pose = new_pose(self, subtask, self._moves)
        if pose is not None:
            self.target(subtask).move(pose)
        return pose is not None

    @cached_property
    def _clearance(self) -> Clearance:
        room = self.cell.room
        return Clearance(self.robot, self.cell_from_base, (room.vertices, room.faces) if room else None)

    def clearance(self) -> Clearance:
        """For asking about other states of the arm, among the bodies as they are now."""
        self._clearance.set_obstacles({name: (body.model.solid, body.pose) for name, body in self.bodies.items()})
        return self._clearance

    def inverse_kinematics(
        self, cell_from_tool: np.ndarray, seed: np.ndarray | None = None
    ) -> tuple[np.ndarray, float]:
        """The joints nearest a tool pose, from `seed` or else from where they are, and how far off they leave it."""
        return self.robot.chain.inverse_kinematics(
            self.base_from_cell @ cell_from_tool, self.state if seed is None else seed
        )
