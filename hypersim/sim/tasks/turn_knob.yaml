instruction: Turn the knob a quarter turn clockwise, to the red mark
objects:
  knob: {model: knob, fixed: true, joints: {knob: [0, 0.3]}}
  clutter: {tag: clutter, count: 3}
layout:
  - pose2D: {object: knob, x: [-0.08, 0.1], y: [-0.15, 0.15], yaw: [-0.5, 0.5]}
  - with_obstacles: {object: knob, obstacles: clutter, reference: table, clearance: 0.03}
subtasks:
  - {do: turn, target: knob, joint_position: 1.57, moved_within: table, moved_turn: 0.5}
