instruction: Lift the pot with both hands
robot: r1_both
objects:
  pot: {model: pot}
layout:
  - pose2D: {object: pot, x: [-0.08, 0.06], y: [-0.06, 0.06], yaw: [-0.4, 0.4]}
subtasks:
  - {do: pick, target: pot, arm: right, moved_within: table, moved_turn: 0.4}
  - {do: pick, target: pot, arm: left, together: true}
  - {do: lift, target: pot, arm: right, upright: true}
  - {do: lift, target: pot, arm: left, upright: true, together: true}
