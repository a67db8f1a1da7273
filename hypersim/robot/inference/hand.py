"""Works out a gripper's linkage, stroke, force and tool frame from the shapes of its fingers."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from hypersim.errors import InputError
from hypersim.geometry.transforms import apply, invert, rigid, to_rpy
from hypersim.robot.geometry import collision_points
from hypersim.robot.inference.structure import ArmStructure, NoGripperError
from hypersim.robot.link_frames import axis_of, carriers_of, link_poses
from hypersim.robot.pads import PadGap, gap_between, pad_of
from hypersim.robot.urdf import Urdf

SQUEEZE = 15.0
"""The force of each pad, in newtons. Makers' files seldom state a true one."""
JAW_SQUEEZE = 7.0
"""The same for a single jaw, whose wedge would push a small object out."""
TOOL_INSET = 0.008
"""How far the tool's origin lies behind the closed fingertips."""
MOST_OVERLAP = 0.006
"""Fingers that would cross by more than this are closed where they touch, and not at their joints' limits."""
NARROWEST_STROKE = 0.005
SNAP_ANGLE = math.radians(35)
"""The fingers point along an axis of the hand if their tips lie within this angle of it."""
PARALLEL = 0.99
SAMPLES = 41
NUDGE = 0.01
"""A small motion of a joint, in metres or radians."""

Travel = dict[str, np.ndarray]
"""Each finger joint's position when closed and when open."""


class Hand:
    """A gripper's shapes, in the frame of the link that the arm's last joint moves."""

    def __init__(self, urdf: Urdf, structure: ArmStructure, posture: Mapping[str, float]) -> None:
        self._urdf = urdf
        self._posture = posture
        self._fingers = structure.fingers
        self._joints = [name for finger in structure.fingers for name in finger]
        self._wrist = urdf.joints[structure.joints[-1]]
        below = urdf.links_below(structure.joints[-1])
        self._points = {link: collision_points(urdf.links[link]) for link in below}
        carriers = carriers_of(urdf, self._joints, posture)
        self._palm = [link for link in below if carriers[link][0] < 0]
        self._rest = {name: _within_limits(urdf, name, 0.0) for name in self._joints}
        for finger in structure.fingers:
            if not any(len(self._points[link]) for link in urdf.links_below(finger[0])):
                raise InputError(f"the finger below {finger[0]!r} has neither a collision shape nor a visual one")
        self._axes = self._tool_axes()
        self._sides = self._two_sides()

    def describe(self, stated_travel: Mapping[str, tuple[float, float]]) -> dict[str, Any]:
        """The settings `gripper` and `tool`."""
        travel = {name: np.array(ends, float) for name, ends in stated_travel.items()} or self._useful_travel()
        gaps = self._gaps(travel, np.array([0, 1 / SAMPLES, 1]))
        if gaps[-1].width - gaps[0].width < NARROWEST_STROKE:
            raise NoGripperError(
                f"it has no gripper: {', '.join(self._joints)} would open by only "
                f"{1000 * (gaps[-1].width - gaps[0].width):.0f} mm. Name the fingers under `robot.gripper.joints`"
            )
        # By virtual work, the motors' forces times their motions equal a pad's force times the change of the gap.
        motion = sum(abs(opened - closed) for closed, opened in travel.values()) / SAMPLES
        squeeze = SQUEEZE if len(self._fingers) > 1 else JAW_SQUEEZE
        force = squeeze * (gaps[1].width - gaps[0].width) / motion
        origin = self._axes @ (gaps[0].centre - (TOOL_INSET, 0, 0))
        ends = {name: [_within_limits(self._urdf, name, round(end, 5)) for end in travel[name]] for name in travel}
        return {
            "gripper": {"joints": ends, "width": round(gaps[-1].width, 4), "force": float(f"{force:.2g}")},
            "tool": {
                "link": self._wrist.child,
                "position": origin.round(4).tolist(),
                "rpy": np.round(to_rpy(rigid(self._axes)), 6).tolist(),
            },
        }

    def _poses(self, positions: Mapping[str, float]) -> dict[str, np.ndarray]:
        poses = link_poses(self._urdf, {**self._posture, **positions})
        wrist_from_base = invert(poses[self._wrist.child])
        return {link: wrist_from_base @ poses[link] for link in self._points}

    def _cloud(self, links: list[str], poses: Mapping[str, np.ndarray]) -> np.ndarray:
        return np.concatenate([apply(poses[link], self._points[link]) for link in links])

    def _finger_cloud(self, joint: str, positions: Mapping[str, float]) -> np.ndarray:
        return self._cloud(self._urdf.links_below(joint), self._poses(positions))

    def _tool_axes(self) -> np.ndarray:
        """The columns are x towards the fingertips, y along their stroke, and z."""
        poses = self._poses(self._rest)
        first = self._urdf.joints[self._fingers[0][0]]
        joint_axis = poses[first.child][:3, :3] @ axis_of(first)
        clouds = [self._finger_cloud(finger[0], self._rest) for finger in self._fingers]
        towards_tips = np.mean([cloud[np.linalg.norm(cloud, axis=1).argmax()] for cloud in clouds], axis=0)
        towards_tips -= joint_axis * (towards_tips @ joint_axis)
        x = towards_tips / np.linalg.norm(towards_tips)
        for axes in (axis_of(self._wrist)[None], poses[first.parent][:3, :3].T):
            nearest = max([*axes, *-axes], key=lambda axis: axis @ towards_tips)
            if nearest @ x > math.cos(SNAP_ANGLE):
                x = nearest - joint_axis * (nearest @ joint_axis)
                x /= np.linalg.norm(x)
                break
        y = joint_axis if first.kind == "prismatic" else np.cross(joint_axis, x)
        return np.column_stack([x, y, np.cross(x, y)])

    def _two_sides(self) -> tuple[list[str], list[str]]:
        """The links towards +y and those towards -y. A side that has no finger has the palm's fixed jaw."""
        across = self._axes[:, 1]
        offsets = {}
        for root, *_ in self._fingers:
            cloud = self._finger_cloud(root, self._rest)
            if self._urdf.joints[root].kind == "prismatic":
                # The carriages of sliding fingers may cross each other, so only the tips count.
                offsets[root] = cloud[pad_of(cloud @ self._axes)].mean(axis=0) @ across
            else:
                offsets[root] = self._poses(self._rest)[self._urdf.joints[root].child][:3, 3] @ across
        if len(offsets) > 1:
            middle = (min(offsets.values()) + max(offsets.values())) / 2
        else:
            palm = self._cloud(self._palm, self._poses(self._rest)) @ self._axes
            middle = palm[pad_of(palm), 1].mean() if len(palm) else 0.0
        left: list[str] = []
        right: list[str] = []
        for root, offset in offsets.items():
            side = left if offset > middle else right
            side.extend(self._urdf.links_below(root))
        return left or self._palm, right or self._palm

    def _opens_towards(self, name: str) -> float:
        """1 if a joint opens its finger as its position grows, and otherwise -1."""
        nudged = self._rest | {name: self._rest[name] + NUDGE}
        before = self._finger_cloud(name, self._rest) @ self._axes
        after = self._finger_cloud(name, nudged) @ self._axes
        outward = 1 if self._urdf.joints[name].child in self._sides[0] else -1
        return math.copysign(1, outward * (after - before)[pad_of(before), 1].mean())

    def _full_travel(self) -> Travel:
        """Every joint's travel between its limits. The joint that leads the others comes first."""
        joints = self._urdf.joints
        travel: Travel = {}
        leaders = {name: self._leader_of(name) for name in self._joints}
        roots = [finger[0] for finger in self._fingers]
        for root in sorted(roots, key=lambda name: leaders[name][0] != name):
            leader, multiplier, offset = leaders[root]
            if leader not in travel:
                ends = np.array([joints[leader].lower, joints[leader].upper])
                travel[leader] = ends if multiplier * self._opens_towards(root) > 0 else ends[::-1]
            travel[root] = multiplier * travel[leader] + offset
        poses = self._poses(self._rest)
        for root, *outer in self._fingers:
            for name in outer:
                leader, multiplier, offset = leaders[name]
                first, second = (poses[joints[each].child][:3, :3] @ axis_of(joints[each]) for each in (root, name))
                if leader in travel:
                    travel[name] = multiplier * travel[leader] + offset
                elif name == outer[0] and joints[root].kind != "prismatic" and abs(first @ second) > PARALLEL:
                    # A linkage whose loop the file leaves open: it keeps the pad parallel.
                    travel[name] = -np.sign(first @ second) * travel[root]
        return {name: ends for name, ends in travel.items() if name in self._joints and ends[0] != ends[1]}

    def _leader_of(self, name: str) -> tuple[str, float, float]:
        """The joint that this one follows through `<mimic>` tags, or else itself, with the multiplier and offset."""
        multiplier, offset = 1.0, 0.0
        for _ in self._urdf.joints:
            mimic = self._urdf.joints[name].mimic
            if mimic is None:
                return name, multiplier, offset
            if mimic.joint not in self._urdf.joints:
                raise InputError(f"{name!r} mimics {mimic.joint!r}, which is not one of its joints")
            name = mimic.joint
            offset += multiplier * mimic.offset
            multiplier *= mimic.multiplier
        raise InputError(f"the <mimic> tags that {name!r} follows form a loop")

    def _useful_travel(self) -> Travel:
        """The travel from where the pads meet to where they are farthest apart."""
        travel = self._full_travel()
        openings = np.linspace(0, 1, SAMPLES)
        widths = np.array([gap.width for gap in self._gaps(travel, openings)])
        widest = int(widths.argmax())
        closed = 0.0
        if widths[: widest + 1].min() < -MOST_OVERLAP:
            crossed = np.flatnonzero(widths[: widest + 1] < 0)[-1]
            closed = float(np.interp(0, widths[crossed : crossed + 2], openings[crossed : crossed + 2]))
        # A real gripper's opening counts over its whole range, which is kept unless the pads come back much closer.
        opened = 1.0 if widths[-1] > widths[widest] - MOST_OVERLAP else openings[widest]
        return {name: np.interp([closed, opened], [0, 1], ends) for name, ends in travel.items()}

    def _gaps(self, travel: Travel, openings: np.ndarray) -> list[PadGap]:
        """The gap at each opening. Each side's pad is the part that reaches farthest forward at any of them."""
        clouds = []
        for opening in openings:
            poses = self._poses({name: float(np.interp(opening, [0, 1], ends)) for name, ends in travel.items()})
            clouds.append([self._cloud(side, poses) @ self._axes for side in self._sides])
        if not all(map(len, clouds[0])):
            raise NoGripperError(f"it has no gripper: nothing opposes {self._joints[0]!r}")
        left, right = (pad_of(max(side, key=lambda cloud: cloud[:, 0].max())) for side in zip(*clouds, strict=True))
        return [gap_between(one[left], other[right]) for one, other in clouds]


def _within_limits(urdf: Urdf, name: str, position: float) -> float:
    joint = urdf.joints[name]
    return float(min(max(position, joint.lower), joint.upper))
