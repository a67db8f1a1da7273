instruction: Open the drawer
objects:
  cabinet: {model: cabinet, fixed: true, joints: {drawer: [0, 0.02]}}
  clutter: {tag: clutter, count: 2}
layout:
  - pose2D: {object: cabinet, x: [0.1, 0.17], y: [-0.12, 0.12], yaw: [-0.3, 0.3]}
  - with_obstacles: {object: cabinet, obstacles: clutter, reference: table, clearance: 0.04}
subtasks:
  - {do: open, target: cabinet, moved_within: table, moved_turn: 0.3}
