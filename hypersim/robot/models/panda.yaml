# The Franka Panda of pybullet's data. It has no cameras of its own: these are one on a post and one on the hand.
name: franka_panda
urdf: python://pybullet_data/franka_panda/panda.urdf
joints: [panda_joint1, panda_joint2, panda_joint3, panda_joint4, panda_joint5, panda_joint6, panda_joint7]
home: [0, 0.05, 0, -2.2, 0, 2.25, 0.785]
gripper:
  joints:
    panda_finger_joint1: [0, 0.04]
    panda_finger_joint2: [0, 0.04]
  width: 0.08
tool: {link: panda_grasptarget, rpy: [0, -1.5707963, 0]}
stand: [-0.5, 0]
mount: surface
cameras:
  head: {link: panda_link0, position: [0.95, 0, 0.6], rpy: [-2.4, 0, 1.5707963], fov_degrees: [87, 58]}
  wrist: {link: panda_hand, position: [0.05, 0, 0.03], rpy: [-0.35, 0, 1.5707963], fov_degrees: [87, 58]}
