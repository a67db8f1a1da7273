instruction: Put the nut on the peg
objects:
  nut: {model: ring}
  peg: {model: peg, fixed: true}
  clutter: {tag: clutter, count: 2}
layout:
  - pose2D: {object: peg, x: [-0.03, 0.1], y: [0.06, 0.15], yaw: [-0.8, 0.8]}
  - pose2D: {object: nut, x: [-0.03, 0.12], y: [-0.15, -0.06]}
  - no_overlapping: {objects: [nut, peg, clutter], clearance: 0.03}
subtasks:
  - {do: pick, target: nut, moved_within: table}
  - {do: insert, target: peg, moved_within: table}
