instruction: Stack the red block on the blue block
objects:
  red_block: {model: block, color: [0.85, 0.1, 0.08]}
  blue_block: {model: block, size: [0.05, 0.05, 0.04]}
  clutter: {tag: clutter, count: 3}
layout:
  - pose2D: {object: blue_block, x: [-0.03, 0.12], y: [0.05, 0.15]}
  - pose2D: {object: red_block, x: [-0.03, 0.12], y: [-0.15, -0.05]}
  - with_obstacles: {object: red_block, obstacles: clutter, reference: table, clearance: 0.03}
subtasks:
  - {do: pick, target: red_block, moved_within: table}
  - {do: place_on, target: blue_block, moved_within: table}
