instruction: Put the red block in the drawer and close it
objects:
  cabinet: {model: cabinet, fixed: true, joints: {drawer: [0, 0.02]}}
  red_block: {model: block, size: [0.035, 0.035, 0.035], color: [0.85, 0.1, 0.08]}
layout:
  - pose2D: {object: cabinet, x: [0.1, 0.17], y: [0, 0.12], yaw: [-0.3, 0.3]}
  - pose2D: {object: red_block, x: [-0.08, 0.08], y: [-0.24, -0.16]}
  - no_overlapping: {objects: [cabinet, red_block], clearance: 0.04}
subtasks:
  - {do: open, target: cabinet, joint_position: 0.115, moved_within: table, moved_turn: 0.3}
  - {do: pick, target: red_block, moved_within: table}
  - {do: place_in, target: cabinet}
  - {do: close, target: cabinet}
