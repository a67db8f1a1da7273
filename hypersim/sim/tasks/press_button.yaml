instruction: Press the red button
objects:
  button: {model: button, fixed: true}
  clutter: {tag: clutter, count: 3}
layout:
  - pose2D: {object: button, x: [-0.08, 0.1], y: [-0.15, 0.15], yaw: [-0.8, 0.8]}
  - with_obstacles: {object: button, obstacles: clutter, reference: table, clearance: 0.03}
subtasks:
  - {do: press, target: button, moved_within: table}
