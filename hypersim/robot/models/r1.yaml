# The Galaxea R1's right arm. The fields of view are those of the maker's hardware guide.
name: galaxea_r1_right
urdf: python://hypersim/robot/models/r1.urdf
joints: [right_arm_joint1, right_arm_joint2, right_arm_joint3, right_arm_joint4, right_arm_joint5, right_arm_joint6]
home: [0.316, 2.362, -0.948, -0.232, -1.534, -0.153]
posture:
  torso_joint1: 0.4
  torso_joint2: -0.8
  torso_joint3: -0.95
gripper:
  joints:
    right_gripper_finger_joint1: [0, 0.05]
    right_gripper_finger_joint2: [0, 0.05]
  width: 0.1
tool: {link: right_gripper_link, position: [0.07, 0, 0]}
stand: [-0.58, 0.22]
cameras:
  head: {link: zed_link, fov_degrees: [110, 70], crop: [0.34, 0.08, 0.96, 1]}
  wrist: {link: right_realsense_link, fov_degrees: [87, 58]}
# The 2024 R1 under ROS Noetic. The R1 Lite and R1 Pro have some of the same topics, but other arms.
ros:
  version: 1
  arm:
    topic: /motion_target/target_joint_state_arm_right
    type: JointState
    state: /hdas/feedback_arm_right
    tool_pose: {topic: /motion_control/pose_ee_arm_right, link: right_gripper_link, frame: torso_link4}
  gripper:
    topic: /motion_control/position_control_gripper_right
    type: Float32
    state: /hdas/feedback_gripper_right
    range: [0, 100]
  held:
    /hdas/feedback_torso: [torso_joint1, torso_joint2, torso_joint3, torso_joint4]
    /hdas/feedback_arm_left:
      [left_arm_joint1, left_arm_joint2, left_arm_joint3, left_arm_joint4, left_arm_joint5, left_arm_joint6]
  images:
    head: /hdas/camera_head/left_raw/image_raw_color/compressed
    wrist: /hdas/camera_wrist_right/color/image_raw/compressed
