instruction: Put the cup on the coaster
objects:
  cup: {model: cup}
  coaster: {model: coaster}
  clutter: {tag: clutter, count: 3}
layout:
  - pose2D: {object: coaster, x: [-0.03, 0.12], y: [0.06, 0.15]}
  - pose2D: {object: cup, x: [-0.03, 0.12], y: [-0.15, -0.06]}
  - with_obstacles: {object: cup, obstacles: clutter, reference: table, clearance: 0.04}
subtasks:
  - {do: pick, target: cup, moved_within: table}
  - {do: place_on, target: coaster, moved_within: table, upright: true}
