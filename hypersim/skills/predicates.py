"""The conditions that success tests and skills' results are made of. A study names `is_NAME` as `test: NAME`."""

import math

from hypersim.errors import InputError
from hypersim.scene.footprint import Region, hull
from hypersim.scene.scene_object import MovingPart, SceneObject
from hypersim.skills.scene import RESTING_GAP, Scene

UPRIGHT = math.cos(math.radians(15))
OPEN_SHARE = 0.75
"""Unless told otherwise, a joint is open beyond this share of its travel, or beyond the next two."""
WIDE_OPEN_SLIDE, WIDE_OPEN_HINGE = 0.2, math.radians(60)
CLOSED_SLIDE, CLOSED_HINGE = 0.008, math.radians(5)


def is_inside(scene: Scene, body: SceneObject, container: SceneObject) -> bool:
    """The centre of mass is over the container's floor, and the object lies under the rim or stands on that floor."""
    state, holder = body.state, hollow_part(container).state
    if not holder.is_under(state.position) or state.position[2] <= holder.region.height:
        return False
    return bool(state.position[2] < holder.top or state.bottom < holder.region.height + RESTING_GAP)


def is_on_top(scene: Scene, body: SceneObject, support: SceneObject) -> bool:
    """The centre of mass is over the support, and the object stands on it."""
    state, below = body.state, support.state
    return below.is_under(state.position) and abs(state.bottom - below.region.height) < RESTING_GAP


def is_around(scene: Scene, ring: SceneObject, peg: SceneObject) -> bool:
    """The peg's tip stands out of the top of the object, within its outline."""
    state, tip = ring.state, peg.state.region
    return state.top < tip.height and Region(hull(state.points), state.top).holds(tip.outline)


def is_near(scene: Scene, body: SceneObject, other: SceneObject, within: float = 0.02) -> bool:
    """Seen from above, the two centres are at most `within` metres apart."""
    return math.dist(body.state.position[:2], other.state.position[:2]) <= within


def is_upright(scene: Scene, body: SceneObject) -> bool:
    """The object's z axis is within 15° of the vertical."""
    return bool(body.pose[2, 2] >= UPRIGHT)


def is_at_rest(scene: Scene, body: SceneObject) -> bool:
    """The object moves at under 2 cm/s and 0.5 rad/s."""
    return body.is_at_rest()


def is_released(scene: Scene, body: SceneObject) -> bool:
    """No arm touches the object, or any of its moving parts."""
    return not any(arm.touches(part) for arm in scene.arms for part in (body, *body.parts))


def is_held(scene: Scene, body: SceneObject) -> bool:
    """The fingers of an arm press on the object from both sides."""
    return any(arm.holds(body) for arm in scene.arms)


def is_lifted(scene: Scene, body: SceneObject, height: float = 0.08) -> bool:
    """The object's lowest point is at least `height` metres above where it started."""
    return body.state.bottom >= body.start.bottom + height


def is_opened(scene: Scene, body: SceneObject, position: float | None = None) -> bool:
    """The joint is at or beyond `position`, or else well open."""
    part = moving_part(body)
    wanted = open_position(part) if position is None else position
    return (part.position - wanted) * (wanted - part.joint.closed) >= 0


def is_closed(scene: Scene, body: SceneObject) -> bool:
    """The joint is within 8 mm, or 5°, of closed."""
    part = moving_part(body)
    return abs(part.position - part.joint.closed) <= (CLOSED_SLIDE if part.joint.slides else CLOSED_HINGE)


def open_position(part: MovingPart) -> float:
    """The position beyond which a joint counts as open."""
    travel = part.joint.opened - part.joint.closed
    enough = min(OPEN_SHARE * abs(travel), WIDE_OPEN_SLIDE if part.joint.slides else WIDE_OPEN_HINGE)
    return part.joint.closed + math.copysign(enough, travel)


def moving_part(body: SceneObject) -> MovingPart:
    """The part itself, or an object's only moving part."""
    if isinstance(body, MovingPart):
        return body
    if not body.parts:
        raise InputError(f"{body.name!r} has no joint that moves. A URDF's joints move if its object is `fixed`")
    if len(body.parts) > 1:
        raise InputError(f"{body.name!r} has several joints; name one of {', '.join(p.name for p in body.parts)}")
    return body.parts[0]


def hollow_part(body: SceneObject) -> SceneObject:
    """The object itself or, if it is not hollow, its one moving part that is, such as a drawer."""
    hollow = [part for part in body.parts if part.model.interior is not None]
    if body.model.interior is not None or not hollow:
        return body
    if len(hollow) > 1:
        raise InputError(f"{body.name!r} has several hollow parts; name one of {', '.join(p.name for p in hollow)}")
    return hollow[0]
