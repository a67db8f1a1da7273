instruction: Clear the table into the bin
objects:
  bin: {model: bin, size: [0.24, 0.18, 0.07], fixed: true}
  can: {model: can}
  carton: {model: carton}
  plug: {model: plug}
layout:
  - pose2D: {object: bin, x: [0, 0.04], y: [0.17, 0.2]}
  - pose2D: {object: can, x: [-0.1, 0.1], y: [-0.22, 0.02]}
  - pose2D: {object: carton, x: [-0.1, 0.1], y: [-0.22, 0.02]}
  - pose2D: {object: plug, x: [-0.1, 0.1], y: [-0.22, 0.02]}
  - no_overlapping: {objects: [can, carton, plug], clearance: 0.03}
order: any
subtasks:
  - {do: pick, target: can, moved_within: table}
  - {do: place_in, target: bin}
  - {do: pick, target: carton, moved_within: table}
  - {do: place_in, target: bin}
  - {do: pick, target: plug, moved_within: table}
  - {do: place_in, target: bin}
