instruction: Move the red plug into the {goal}
objects:
  bin: {model: bin, size: [0.32, 0.32, 0.135], fixed: true}
  left_bin: {model: bin, size: [0.32, 0.22, 0.135], color: [0.25, 0.55, 0.35], fixed: true}
  right_bin: {model: bin, size: [0.32, 0.22, 0.135], color: [0.85, 0.7, 0.25], fixed: true}
  plug: {model: plug}
  clutter: {tag: clutter, count: 3}
layout:
  - pose2D: {object: bin, x: [-0.01, 0.01], y: [-0.01, 0.01]}
  - place_to_left: {object: left_bin, reference: bin, gap: [0.005, 0.015]}
  - place_to_right: {object: right_bin, reference: bin, gap: [0.005, 0.015]}
  - with_obstacles: {object: plug, obstacles: clutter, reference: bin}
subtasks:
  - {do: pick, target: plug, moved_within: bin}
  - {do: place_in, target: left_bin}
