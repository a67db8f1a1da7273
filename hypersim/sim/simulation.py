"""A task in motion: the physics, the cameras, and the one test of success."""

import copy
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hypersim.geometry.camera import View
from hypersim.geometry.transforms import invert, rigid
from hypersim.physics.world import BodyState, CollisionMesh, World
from hypersim.render.scene import DepthImage, Renderer
from hypersim.robot.arm import ArticulatedRobot
from hypersim.robot.collision import Clearance
from hypersim.robot.declaration import Observation
from hypersim.scene.layout import Layout, Placement
from hypersim.scene.rules import TABLE
from hypersim.scene.scene_object import SceneObject
from hypersim.scene.surface import table_model
from hypersim.sim.actuation import Actuation, sample_response
from hypersim.sim.adversary import Adversary
from hypersim.sim.appearance import Appearance, sample_appearance
from hypersim.sim.disturbance import Disturbance
from hypersim.sim.streams import Stream
from hypersim.sim.task_setup import TaskSetup
from hypersim.skills.progress import Assignment, TaskProgress
from hypersim.skills.scene import Bottleneck, Scene, SceneArm


@dataclass(frozen=True, eq=False)
class Moment:
    """What a simulation needs to go back to a frame of the same episode."""

    bodies: list[BodyState]
    actuation: Actuation
    """The commands that were still on their way to the motors."""
    asked_openings: list[float]


class Simulation:
    """What happens after `reset` depends on the layout and the actions alone. Poses are in the cell frame."""

    def __init__(self, cell: TaskSetup, renderer: Renderer | None = None) -> None:
        self.cell = cell
        self.robot = cell.robot
        self.world = World()
        self.cell_from_base = cell.cell_from_base
        self.base_from_cell = invert(self.cell_from_base)
        self._frame_seconds = 1 / cell.robot.settings.rate
        self._renderer = renderer
        self._table = table_model(cell.surface)
        self._room = CollisionMesh(cell.room.vertices, cell.room.faces) if cell.room else CollisionMesh()
        self._appearance: Appearance | None = None
        self._clearance: Clearance | None = None

    def reset(self, layout: Layout, disturbed: bool = False) -> None:
        """Starts an episode. Demonstrations are `disturbed` by the study's pushes and fumbles; trials are not."""
        task = self.cell.task
        self.world.reset()
        self._stand_robot(invert(self._sample_table_offset(layout)) @ self.cell.cell_from_base)
        self._motors = ArticulatedRobot(self.world, self.robot, self.cell_from_base)
        self.arms = [SceneArm(index, arm, self.cell_from_base) for index, arm in enumerate(self._motors.arms)]
        self._response = sample_response(self.cell.randomisation, self.robot.groups, Stream.ACTUATION.of(layout))
        self.place_arm(self.robot.home)
        self.bodies = {TABLE: SceneObject.add(TABLE, self.world, *self._table, fixed=True)}
        """The table, the objects and their moving parts, by name."""
        rng = Stream.DYNAMICS.of(layout)
        for placement in layout.placements:
            self._add(placement, rng)
        self.world.add_floor()
        self.world.add_triangles(self._room)

        self.layout = layout
        self.goal = int(Stream.GOAL.of(layout).integers(task.goals))
        self.targets = task.targets(self.goal)
        self.instruction = task.instructions[self.goal]
        arm = self.arms[0]
        self.scene = Scene(
            self.bodies, self.arms, arm, self.robot.settings.rate, Bottleneck(arm.tool_pose, arm.opening)
        )
        self.progress = TaskProgress(
            task.subtasks, task.success, task.order == "any", task.bottleneck, self.goal, self.scene
        )
        handled = [each.skill.target for each in self.progress.assignments if each.skill.held is None]
        sizes = [np.ptp(body.model.solid.points, axis=0).max() for body in self.bodies.values() if body.is_loose]
        self.world.allow_for(min(body.model.solid.mass for body in handled), min(sizes, default=np.inf))
        for body in self.bodies.values():
            for part in body.parts:
                self.world.set_joint_friction(body.id, part.link, part.friction, self._frame_seconds)
        self._moves = Stream.MOVES.of(layout)
        self._appearance = None
        self._is_demonstration = disturbed
        self._disturb = (
            Disturbance(self.cell.randomisation, self.robot, Stream.DISTURBANCE.of(layout)) if disturbed else None
        )

    def _sample_table_offset(self, layout: Layout) -> np.ndarray:
        """How far the table and all on it are from where the study says, seen from the robot."""
        spread = self.cell.randomisation
        reach = spread.table_offset, spread.table_offset, spread.table_height
        return rigid(position=Stream.GEOMETRY.of(layout).uniform(-1, 1, 3) * reach)

    def _stand_robot(self, cell_from_base: np.ndarray) -> None:
        """The cell frame belongs to the table, so a table that is out of place is simulated by moving the robot."""
        self.cell_from_base = cell_from_base
        self.base_from_cell = invert(cell_from_base)
        if self._clearance is not None:
            self._clearance.stand(cell_from_base)

    def _add(self, placement: Placement, rng: np.random.Generator) -> None:
        """Adds an object, with its mass and friction varied."""
        spread = self.cell.randomisation
        model = self.cell.catalog[placement.model].scaled(placement.scale)
        heavier, rougher = 1 + rng.uniform(-1, 1, 2) * (spread.mass, spread.friction)
        solid = replace(model.solid.weighing(model.solid.mass * heavier), friction=model.solid.friction * rougher)
        model = replace(model, solid=solid)
        body = SceneObject.add(
            placement.name, self.world, model, placement.cell_from_object, placement.fixed, placement.joints
        )
        self.bodies[body.name] = body
        for part in body.parts:
            self.bodies[part.name] = part

    def step(self, action: np.ndarray) -> None:
        """Carries out one frame's joint action: for each arm, its joint targets and then its gripper's command."""
        action = np.array(action, float)
        if action.shape != self.state.shape or not np.isfinite(action).all():
            raise ValueError(f"an action is {len(self.state)} finite numbers, not {action}")
        target = self._actuation(self._disturb(action, self.progress) if self._disturb else action)
        self._motors.command(target, self.state, self._frame_seconds)
        self.world.advance(self._frame_seconds)
        self._read_world()

    def save(self) -> Moment:
        """The present, for `restore` to go back to until the next `reset`."""
        openings = [arm.asked_opening for arm in self._motors.arms]
        return Moment(self.world.save(), copy.deepcopy(self._actuation), openings)

    def restore(self, moment: Moment) -> None:
        """Puts the robot and the objects back, with their velocities.

        What touches what is known again only after a `step`. Random draws are not taken back.
        """
        self.world.restore(moment.bodies)
        self._actuation = copy.deepcopy(moment.actuation)
        for arm, opening in zip(self._motors.arms, moment.asked_openings, strict=True):
            arm.asked_opening = opening
        self._read_world()

    def _read_world(self) -> None:
        self._read_arms()
        for body in self.bodies.values():
            body.refresh()

    @property
    def servo_lag(self) -> np.ndarray:
        """This episode's time constant of each joint and gripper, in seconds."""
        return self._response[1]

    def place_arm(self, state: np.ndarray) -> None:
        """Puts the robot at a state, at rest."""
        self._motors.place(state)
        self._read_arms()
        self._actuation = Actuation(*self._response, self.robot.settings.rate, self.state)

    def _read_arms(self) -> None:
        self.state = self._motors.state()
        for arm in self.arms:
            arm.update(self.state)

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
        return next(self.render_all([snapshot]))

    def render_all(self, snapshots: Sequence[np.ndarray]) -> Iterator[dict[str, np.ndarray]]:
        """The same for several in turn, whose splats a GPU can then draw in batches."""
        from hypersim.render.raster import RasterRenderer

        if self._renderer is None:
            self._renderer = RasterRenderer(self.cell.render, self.cell.room.backdrop if self.cell.room else None)
        if self._appearance is None:
            self._appearance = self._sample_appearance()
            self._renderer.set_scene(self._appearance.drawables, self._appearance.lighting)
        cameras = [mounted.camera for mounted in self.robot.cameras.values()]
        poses_by_frame = zip(*self.camera_poses(np.array(snapshots)), strict=True)
        views = [list(map(View, cameras, poses)) for poses in poses_by_frame]
        if isinstance(self._renderer, RasterRenderer):
            self._renderer.expect(itertools.chain.from_iterable(views))
        images = map(self._renderer.render, snapshots, views)
        if self._appearance.defects:
            images = map(self._appearance.defects.apply, images, snapshots)
        return (dict(zip(self.robot.cameras, frame, strict=True)) for frame in images)

    def camera_poses(self, snapshots: np.ndarray) -> list[np.ndarray]:
        """Each camera's true (T, 4, 4) poses at snapshots that have been drawn."""
        if self._appearance is None:
            raise ValueError("the cameras' errors are drawn with an episode's first image")
        pairs = zip(self.robot.cameras.values(), self._appearance.camera_errors, strict=True)
        return [snapshots[:, mounted.link + 1] @ mounted.link_from_camera @ error for mounted, error in pairs]

    def _sample_appearance(self) -> Appearance:
        return sample_appearance(self.cell, self.bodies, Stream.LOOKS.of(self.layout))

    def onlooker(self) -> Renderer:
        """A renderer of this episode's snapshots for other cameras. It omits the splats, which may block them."""
        from hypersim.render.raster import RasterRenderer

        appearance = self._sample_appearance()
        renderer = RasterRenderer(self.cell.render)
        renderer.set_scene(appearance.drawables, appearance.lighting)
        return renderer

    def depth_images(self) -> dict[str, DepthImage]:
        """Each camera's depth and instance mask, for the last images that were drawn. See `instance_names`."""
        from hypersim.render.raster import RasterRenderer

        if not isinstance(self._renderer, RasterRenderer):
            raise ValueError("depth follows images that the simulation's own renderer has drawn")
        return dict(zip(self.robot.cameras, self._renderer.depth_images(), strict=True))

    @property
    def instance_names(self) -> list[str]:
        """What each number in an instance mask stands for: the robot's links, the bodies, then the surroundings."""
        return [*(drawable.name for drawable in self.robot.drawables()), *self.bodies, "surroundings"]

    def target(self, subtask: int) -> SceneObject:
        """The object or moving part that a subtask is about."""
        return self.progress.of_subtask(subtask).skill.target

    def succeeded(self) -> bool:
        """The test that generation, replay and evaluation share."""
        return self.progress.succeeded()

    def at_bottleneck(self, subtask: int) -> bool:
        """Whether the tool has arrived at a subtask's target."""
        return self.progress.of_subtask(subtask).at_bottleneck()

    def exposed(self) -> Assignment | None:
        """The skill that is due and whose target the adversary may move, if there is one."""
        return next((each for each in self.progress.due() if each.skill.settings.moved_within), None)

    def perturb(self, nudge: bool = False) -> bool:
        """Moves the target of the `exposed` skill to another valid pose, if there is one. A `nudge` is small."""
        exposed = self.exposed()
        rng_before = self._moves.bit_generator.state
        moves = self.adversary().draw(exposed, self._moves, nudge) if exposed else {}
        if not moves and self._is_demonstration:
            # A demonstration's replay repeats only the moves that were made. A trial tries new poses at each frame.
            self._moves.bit_generator.state = rng_before
        for name, pose in moves.items():
            self.bodies[name].move(pose)
        return bool(moves)

    def adversary(self) -> Adversary:
        """For drawing moves among the bodies as they are now."""
        return Adversary(self.cell.adversary, self.progress, self.clearance(), self.state)

    def clearance(self, held: SceneObject | None = None) -> Clearance:
        """For asking about other states of the robot, among the bodies as they are now.

        What lies in a `held` container goes wherever that does, and is left out.
        """
        carried = self.scene.load(held)[1:] if held else []
        solids = {
            name: (body.model.solid, body.pose)
            for name, body in self.bodies.items()
            if body.model.solid.collides and body not in carried
        }
        if self._clearance is None:
            room = self.cell.room
            self._clearance = Clearance(self.robot, self.cell_from_base, (room.vertices, room.faces) if room else None)
            # A pose that is set differs in its last digits from one that is loaded, and later episodes have theirs set.
            self._clearance.stand(self.cell_from_base)
        self._clearance.set_obstacles(solids)
        return self._clearance
