instruction: Open the cupboard's door
objects:
  cupboard: {model: cupboard, fixed: true, joints: {door: [0, 0.1]}}
  clutter: {tag: clutter, count: 2}
layout:
  - pose2D: {object: cupboard, x: [0.1, 0.17], y: [-0.15, 0.05], yaw: [-0.3, 0.3]}
  - with_obstacles: {object: cupboard, obstacles: clutter, reference: table, clearance: 0.04}
subtasks:
  - {do: open, target: cupboard, moved_within: table, moved_turn: 0.3}
