"""`GripperCommand`'s messages for ROS 1, which Debian does not package, built by genpy from their fields."""

from genpy.dynamic import generate_dynamic

_HEADER = "std_msgs/Header header\n"
_OUTCOME = "float64 position\nfloat64 effort\nbool stalled\nbool reached_goal"
_PARTS = {
    "std_msgs/Header": "uint32 seq\ntime stamp\nstring frame_id",
    "actionlib_msgs/GoalID": "time stamp\nstring id",
    "actionlib_msgs/GoalStatus": "actionlib_msgs/GoalID goal_id\nuint8 status\nstring text",
    "control_msgs/GripperCommand": "float64 position\nfloat64 max_effort",
    "control_msgs/GripperCommandGoal": "GripperCommand command",
    "control_msgs/GripperCommandResult": _OUTCOME,
    "control_msgs/GripperCommandFeedback": _OUTCOME,
    "control_msgs/GripperCommandActionGoal": _HEADER + "actionlib_msgs/GoalID goal_id\nGripperCommandGoal goal",
    "control_msgs/GripperCommandActionResult": _HEADER
    + "actionlib_msgs/GoalStatus status\nGripperCommandResult result",
    "control_msgs/GripperCommandActionFeedback": (
        _HEADER + "actionlib_msgs/GoalStatus status\nGripperCommandFeedback feedback"
    ),
}
_ACTION = "\n".join(f"GripperCommandAction{part} action_{part.lower()}" for part in ("Goal", "Result", "Feedback"))
_TYPES = generate_dynamic(
    "control_msgs/GripperCommandAction",
    ("\n" + "=" * 80 + "\n").join([_ACTION, *(f"MSG: {name}\n{fields}" for name, fields in _PARTS.items())]),
)
GripperCommandAction = _TYPES["control_msgs/GripperCommandAction"]
GripperCommandGoal = _TYPES["control_msgs/GripperCommandGoal"]
