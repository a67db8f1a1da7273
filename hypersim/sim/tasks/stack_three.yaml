instruction: Stack the green block on the blue block, and the red block on top
objects:
  blue_block: {model: block, size: [0.05, 0.05, 0.04]}
  green_block: {model: block, size: [0.045, 0.045, 0.035], color: [0.15, 0.65, 0.25]}
  red_block: {model: block, size: [0.04, 0.04, 0.035], color: [0.85, 0.1, 0.08]}
  clutter: {tag: clutter, count: 2}
layout:
  - pose2D: {object: blue_block, x: [-0.03, 0.1], y: [-0.03, 0.03]}
  - pose2D: {object: green_block, x: [-0.05, 0.1], y: [0.1, 0.16]}
  - pose2D: {object: red_block, x: [-0.05, 0.1], y: [-0.16, -0.1]}
  - no_overlapping: {objects: [blue_block, green_block, red_block, clutter], clearance: 0.03}
subtasks:
  - {do: pick, target: green_block, moved_within: table}
  - {do: place_on, target: blue_block, moved_within: table}
  - {do: pick, target: red_block, moved_within: table}
  - {do: place_on, target: green_block, moved_within: table}
