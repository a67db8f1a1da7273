instruction: Pour the beads into the bin
objects:
  cup: {model: cup, size: [0.065, 0.065, 0.08]}
  beads: {model: bead, count: 3, friction: 0.3}
  bin: {model: bin, size: [0.16, 0.16, 0.06], fixed: true}
layout:
  - pose2D: {object: bin, x: [0.03, 0.12], y: [0.08, 0.15]}
  - pose2D: {object: cup, x: [0.03, 0.14], y: [-0.2, -0.12]}
  - no_overlapping: {objects: beads, reference: cup, clearance: 0.002}
subtasks:
  - {do: pick, target: cup, moved_within: table}
  - {do: pour, target: bin, moved_within: table}
