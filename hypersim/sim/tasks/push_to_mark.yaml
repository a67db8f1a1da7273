instruction: Push the red block onto the green mark
objects:
  red_block: {model: block, size: [0.05, 0.05, 0.03], color: [0.85, 0.1, 0.08]}
  mark: {model: mark, fixed: true}
layout:
  - pose2D: {object: mark, x: [-0.03, 0.08], y: [0.04, 0.12]}
  - pose2D: {object: red_block, x: [-0.06, 0.06], y: [-0.14, -0.06]}
subtasks:
  - {do: push, target: red_block, to: mark, moved_within: table}
