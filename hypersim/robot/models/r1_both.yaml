# Both arms of the Galaxea R1, which stands square to the table.
base: r1
name: galaxea_r1_both
second_arm:
  joints: [left_arm_joint1, left_arm_joint2, left_arm_joint3, left_arm_joint4, left_arm_joint5, left_arm_joint6]
  home: [-0.316, 2.362, -0.948, 0.232, 1.534, 0.153]
  gripper:
    joints:
      left_gripper_finger_joint1: [0, 0.05]
      left_gripper_finger_joint2: [0, 0.05]
    width: 0.1
  tool: {link: left_gripper_link, position: [0.07, 0, 0]}
stand: [-0.58, 0]
cameras:
  head: {crop: [0.22, 0.08, 0.84, 1]}
  left_wrist: {link: left_realsense_link, fov_degrees: [87, 58]}
ros:
  second_arm:
    topic: /motion_target/target_joint_state_arm_left
    type: JointState
    state: /hdas/feedback_arm_left
    tool_pose: {topic: /motion_control/pose_ee_arm_left, link: left_gripper_link, frame: torso_link4}
  second_gripper:
    topic: /motion_control/position_control_gripper_left
    type: Float32
    state: /hdas/feedback_gripper_left
    range: [0, 100]
  held:
    /hdas/feedback_arm_left: null
  images:
    left_wrist: /hdas/camera_wrist_left/color/image_raw/compressed
