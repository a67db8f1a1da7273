instruction: Put the {goal} in the tray
objects:
  tray: {model: tray, size: [0.2, 0.16, 0.03], fixed: true}
  red_plug: {model: plug}
  blue_block: {model: block}
  yellow_can: {model: can, color: [0.95, 0.8, 0.1]}
layout:
  - pose2D: {object: tray, x: [0, 0.04], y: [0.16, 0.19]}
  - pose2D: {object: red_plug, x: [-0.1, 0.1], y: [-0.22, 0.02]}
  - pose2D: {object: blue_block, x: [-0.1, 0.1], y: [-0.22, 0.02]}
  - pose2D: {object: yellow_can, x: [-0.1, 0.1], y: [-0.22, 0.02]}
  - no_overlapping: {objects: [red_plug, blue_block, yellow_can], clearance: 0.03}
subtasks:
  - {do: pick, target: [red_plug, blue_block, yellow_can], moved_within: table}
  - {do: place_in, target: tray}
