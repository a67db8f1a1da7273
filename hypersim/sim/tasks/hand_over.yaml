instruction: Pass the baton from the right hand to the left
robot: r1_both
objects:
  baton: {model: block, size: [0.026, 0.2, 0.026], color: [0.85, 0.1, 0.08], mass: 0.04}
layout:
  - pose2D: {object: baton, x: [-0.08, 0.08], y: [-0.24, -0.14], yaw: [-0.6, 0.6]}
subtasks:
  - {do: pick, target: baton, arm: right, moved_within: table, moved_turn: 0.6}
  - {do: hand_over, target: baton, arm: left}
