preset: smoke

tasks:
  topple:
    instruction: Knock the tall block over
    objects:
      tower: {model: block, size: [0.03, 0.03, 0.1]}
    layout:
      - pose2D: {object: tower, x: [-0.08, 0.02], y: [-0.1, 0.1], yaw: 0}
    subtasks:
      - {do: "my_skill:Topple", target: tower, moved_within: table, moved_turn: 0.3, options: {stroke: 0.09}}
    success:
      - {test: "my_skill:has_fallen", object: tower, options: {degrees: 80}}
      - {test: at_rest, object: tower}
