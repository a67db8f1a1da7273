"""The safety layer's limits for each joint, in that joint's own unit."""

from dataclasses import dataclass

import numpy as np

from hypersim.deploy.config import SafetySettings
from hypersim.robot.model import RobotModel


@dataclass(frozen=True, eq=False)
class JointLimits:
    """Arrays over `robot.groups.joints`, in radians for a hinge and in metres for a joint that slides."""

    names: tuple[str, ...]
    slides: np.ndarray
    speed: np.ndarray
    acceleration: np.ndarray
    jump: np.ndarray
    tracking_error: np.ndarray

    @classmethod
    def of(cls, robot: RobotModel, settings: SafetySettings) -> "JointLimits":
        slides = np.array([link.slides for arm in robot.arms for link in arm.chain.links[: len(arm.home)]])
        return cls(
            names=robot.groups.joint_names,
            slides=slides,
            speed=np.minimum(robot.speed, np.where(slides, settings.sliding.speed, settings.joint_speed)),
            acceleration=np.where(slides, settings.sliding.acceleration, settings.joint_acceleration),
            jump=np.where(slides, settings.sliding.jump, settings.jump),
            tracking_error=np.where(slides, settings.sliding.tracking_error, settings.tracking_error),
        )

    def each(self, radians: float, metres: float) -> np.ndarray:
        """One of two amounts for each joint, according to its kind."""
        return np.where(self.slides, metres, radians)

    def worst_excess(self, amounts: np.ndarray, limits: np.ndarray) -> int | None:
        """The index of the joint whose amount is the greatest multiple of its limit, if any exceeds its limit."""
        worst = int(np.argmax(amounts / limits))
        return worst if amounts[worst] > limits[worst] else None

    def in_words(self, joint: int, amounts: np.ndarray) -> str:
        """A joint's amount with its unit."""
        return f"{amounts[joint]:.3f} m" if self.slides[joint] else f"{amounts[joint]:.2f} rad"
