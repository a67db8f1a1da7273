# The Galaxea R1's left arm.
base: r1
name: galaxea_r1_left
joints: [left_arm_joint1, left_arm_joint2, left_arm_joint3, left_arm_joint4, left_arm_joint5, left_arm_joint6]
home: [-0.316, 2.362, -0.948, 0.232, 1.534, 0.153]
gripper:
  joints:
    right_gripper_finger_joint1: null
    right_gripper_finger_joint2: null
    left_gripper_finger_joint1: [0, 0.05]
    left_gripper_finger_joint2: [0, 0.05]
tool: {link: left_gripper_link}
stand: [-0.58, -0.22]
cameras:
  head: {crop: [0.1, 0.08, 0.72, 1]}
  wrist: {link: left_realsense_link}
ros:
  arm:
    topic: /motion_target/target_joint_state_arm_left
    type: JointState
    state: /hdas/feedback_arm_left
    tool_pose: {topic: /motion_control/pose_ee_arm_left, link: left_gripper_link, frame: torso_link4}
  gripper:
    topic: /motion_control/position_control_gripper_left
    type: Float32
    state: /hdas/feedback_gripper_left
    range: [0, 100]
  held:
    /hdas/feedback_arm_left: null
    /hdas/feedback_arm_right:
      [right_arm_joint1, right_arm_joint2, right_arm_joint3, right_arm_joint4, right_arm_joint5, right_arm_joint6]
  images:
    wrist: /hdas/camera_wrist_left/color/image_raw/compressed
