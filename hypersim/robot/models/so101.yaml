# The SO-101. It has no cameras of its own: these are one on a post across the table, and one beside the jaws.
name: so101
urdf: python://hypersim/robot/models/so101.urdf
joints: [shoulder_pan, shoulder_lift, elbow_flex, wrist_flex, wrist_roll]
home: [0.043, -0.311, 0.298, 1.584, -1.479]
gripper:
  joints:
    gripper: [-0.17453, 1.74533]
  width: 0.1095
  force: 0.56
tool: {link: gripper_link, position: [-0.007, 0, -0.0964], rpy: [0, 1.570796, -1.570796]}
stand: [-0.196, 0]
mount: surface
task_scale: 0.45
cameras:
  head: {link: base_link, position: [0.3985, 0, 0.27], rpy: [-2.4981, 0, 1.5708]}
  wrist: {link: gripper_link, position: [-0.007, 0.0592, -0.0064], rpy: [2.6833, 0, 0]}
