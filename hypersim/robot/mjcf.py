"""Reads an MJCF model with MuJoCo, as the links and joints that a URDF would hold."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from hypersim.geometry.transforms import from_xyzw, invert, rigid, to_rpy
from hypersim.robot.urdf import Mimic, Shape, Urdf, UrdfJoint, UrdfLink, Vector, read_xml

ROOT = "world"
HIDDEN_GROUP = 3
"""MuJoCo does not draw geoms of this group or a higher one."""
SETTLING_SECONDS = 3.0
LEAST_MOTION = 0.02
"""A joint follows an actuator if that moves it by more than this share of its range."""
_ZERO = (0.0, 0.0, 0.0)
_EMPTY_LINK = UrdfLink((), (), 0.0, _ZERO, (0.0,) * 6, _ZERO)


def read_mjcf(path: Path) -> Urdf:
    """The tree of bodies with the most joints. The rest of a scene, such as its floor and objects, is left out."""
    spec = mujoco.MjSpec.from_file(str(path))
    model = spec.compile()
    if not model.njnt:
        raise ValueError("it has no joints")
    robot = np.bincount(model.body_rootid[model.jnt_bodyid]).argmax()
    mesh_files = [path.parent / spec.meshdir / mesh.file if mesh.file else None for mesh in spec.meshes]
    links = {ROOT: _EMPTY_LINK}
    joints: dict[str, UrdfJoint] = {}
    for body in np.flatnonzero(model.body_rootid == robot).tolist():
        joints |= _joints_above(model, body)
        links[_body_name(model, body)] = _link(model, body, mesh_files)
    links |= {joint.child: _EMPTY_LINK for joint in joints.values() if joint.child not in links}
    if model.neq or model.ntendon:
        joints = _with_couplings(model, joints)
    return Urdf(ROOT, links, joints, spec.modelname, tuple(sorted(_includes(path, path.parent))))


def _body_name(model: mujoco.MjModel, body: int) -> str:
    return model.body(body).name or f"body{body}"


def _joint_name(model: mujoco.MjModel, joint: int) -> str:
    return model.joint(joint).name or f"joint{joint}"


def _pose(position: np.ndarray, wxyz: np.ndarray) -> np.ndarray:
    return from_xyzw(np.roll(wxyz, -1), position)


def _origin(pose: np.ndarray) -> tuple[Vector, Vector]:
    return tuple(pose[:3, 3].tolist()), to_rpy(pose)


def _joints_above(model: mujoco.MjModel, body: int) -> dict[str, UrdfJoint]:
    """A body may have several joints, anywhere in it. Each gets a link, and the body is fixed to the last."""
    name = _body_name(model, body)
    parent = _body_name(model, model.body_parentid[body])
    parent_from_body = _pose(model.body_pos[body], model.body_quat[body])
    joints = {}
    for joint in np.flatnonzero(model.jnt_bodyid == body).tolist():
        slides = model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_SLIDE
        if not slides and model.jnt_type[joint] != mujoco.mjtJoint.mjJNT_HINGE:
            continue
        axis = model.jnt_axis[joint]
        to_zero = -model.qpos0[model.jnt_qposadr[joint]] * axis
        at_zero = rigid(position=to_zero) if slides else rigid(Rotation.from_rotvec(to_zero).as_matrix())
        body_from_anchor = rigid(position=model.jnt_pos[joint])
        is_limited = bool(model.jnt_limited[joint])
        lower, upper = model.jnt_range[joint].tolist() if is_limited else (-math.tau, math.tau)
        hinge_kind = "revolute" if is_limited else "continuous"
        child = f"{_joint_name(model, joint)}_axis"
        joints[_joint_name(model, joint)] = UrdfJoint(
            "prismatic" if slides else hinge_kind,
            parent,
            child,
            *_origin(parent_from_body @ body_from_anchor @ at_zero),
            tuple(axis.tolist()),
            lower,
            upper,
            _effort(model, joint),
            0.0,
        )
        parent = child
        parent_from_body = invert(body_from_anchor)
    if joints and np.allclose(parent_from_body, np.eye(4)):
        last = next(reversed(joints))
        return joints | {last: replace(joints[last], child=name)}
    fixed = UrdfJoint("fixed", parent, name, *_origin(parent_from_body), (1, 0, 0), 0, 0, 0, 0)
    return joints | {f"{name}_fixed": fixed}


def _actuators_of(model: mujoco.MjModel, joint: int) -> np.ndarray:
    on_joints = model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT
    return np.flatnonzero(on_joints & (model.actuator_trnid[:, 0] == joint))


def _effort(model: mujoco.MjModel, joint: int) -> float:
    """The most force that a joint is given, or zero if the model sets no limit."""
    if model.jnt_actfrclimited[joint]:
        return float(np.abs(model.jnt_actfrcrange[joint]).max())
    limited = [each for each in _actuators_of(model, joint) if model.actuator_forcelimited[each]]
    return float(sum(np.abs(model.actuator_forcerange[each] * model.actuator_gear[each, 0]).max() for each in limited))


def _link(model: mujoco.MjModel, body: int, mesh_files: list[Path | None]) -> UrdfLink:
    visuals, collisions = [], []
    for geom in np.flatnonzero(model.geom_bodyid == body).tolist():
        shape = _shape(model, geom, mesh_files)
        if model.geom_group[geom] < HIDDEN_GROUP:
            visuals.append(shape)
        if model.geom_contype[geom] or model.geom_conaffinity[geom]:
            collisions.append(shape)
    x, y, z = model.body_inertia[body].tolist()
    centre, rpy = _origin(_pose(model.body_ipos[body], model.body_iquat[body]))
    return UrdfLink(tuple(visuals), tuple(collisions), float(model.body_mass[body]), centre, (x, 0, 0, y, 0, z), rpy)


def _shape(model: mujoco.MjModel, geom: int, mesh_files: list[Path | None]) -> Shape:
    """A capsule becomes a cylinder, and whatever else a URDF lacks becomes its bounding box."""
    kinds = mujoco.mjtGeom
    kind = model.geom_type[geom]
    pose = _pose(model.geom_pos[geom], model.geom_quat[geom])
    material = model.geom_matid[geom]
    color = tuple((model.mat_rgba[material] if material >= 0 else model.geom_rgba[geom])[:3].tolist())
    centre, half_size = np.split(model.geom_aabb[geom], 2)
    mesh = model.geom_dataid[geom]
    if kind == kinds.mjGEOM_MESH and mesh_files[mesh]:
        # MuJoCo moves each mesh to its own centre of mass, and makes up for that in the geom's pose.
        pose = pose @ invert(_pose(model.mesh_pos[mesh], model.mesh_quat[mesh]))
        return Shape("mesh", tuple(model.mesh_scale[mesh].tolist()), *_origin(pose), mesh_files[mesh], color)
    if kind == kinds.mjGEOM_SPHERE:
        return Shape("sphere", (float(half_size[0]),), *_origin(pose), None, color)
    if kind in (kinds.mjGEOM_CYLINDER, kinds.mjGEOM_CAPSULE):
        return Shape("cylinder", (float(half_size[0]), float(2 * half_size[2])), *_origin(pose), None, color)
    return Shape("box", tuple((2 * half_size).tolist()), *_origin(pose @ rigid(position=centre)), None, color)


def _with_couplings(model: mujoco.MjModel, joints: dict[str, UrdfJoint]) -> dict[str, UrdfJoint]:
    """Finds which joints tendons and equalities tie together, by driving each actuator to both ends of its range."""
    model.opt.gravity[:] = 0
    model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONTACT)
    numbers = {_joint_name(model, joint): joint for joint in range(model.njnt)}
    numbers = {name: joint for name, joint in numbers.items() if name in joints}
    coupled = dict(joints)
    for actuator in np.flatnonzero(model.actuator_ctrllimited).tolist():
        settled = np.array([_settled(model, actuator, control) for control in model.actuator_ctrlrange[actuator]])
        driven, passive = {}, {}
        for name, joint in numbers.items():
            ends = settled[:, model.jnt_qposadr[joint]]
            actuators = _actuators_of(model, joint)
            if np.ptp(ends) < LEAST_MOTION * (joints[name].upper - joints[name].lower):
                continue
            if actuator in actuators:
                driven[name] = ends
            elif not len(actuators):
                passive[name] = ends
        if not passive:
            continue
        (leader, leader_ends), *followers = (driven | passive).items()
        lower = max(float(leader_ends.min()), joints[leader].lower)
        upper = min(float(leader_ends.max()), joints[leader].upper)
        coupled[leader] = replace(joints[leader], lower=lower, upper=upper)
        for name, ends in followers:
            multiplier, offset = np.polyfit(leader_ends, ends, 1).tolist()
            coupled[name] = replace(joints[name], mimic=Mimic(leader, multiplier, offset))
    return coupled


def _settled(model: mujoco.MjModel, actuator: int, control: float) -> np.ndarray:
    """Every joint's position once one actuator has been held at a control value."""
    data = mujoco.MjData(model)
    data.ctrl[actuator] = control
    mujoco.mj_step(model, data, round(SETTLING_SECONDS / model.opt.timestep))
    return data.qpos.copy()


def _includes(path: Path, model_folder: Path) -> Iterator[Path]:
    """MuJoCo seeks an included file beside the model's file, and then beside the file that includes it."""
    for element in read_xml(path).iter("include"):
        included = model_folder / element.attrib["file"]
        if not included.is_file():
            included = path.parent / element.attrib["file"]
        yield included
        yield from _includes(included, model_folder)
