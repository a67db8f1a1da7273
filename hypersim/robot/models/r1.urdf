<?xml version="1.0"?>
<!--
  The Galaxea R1, with the maker's joint origins, limits and masses, and boxes and cylinders in place of its meshes.
  The wheels are fixed. Only the parts that can meet the work have collision shapes.
-->
<robot name="galaxea_r1">
  <material name="shell"><color rgba="0.9 0.9 0.91 1"/></material>
  <material name="joint"><color rgba="0.16 0.16 0.17 1"/></material>
  <material name="metal"><color rgba="0.62 0.63 0.66 1"/></material>
  <material name="glass"><color rgba="0.03 0.04 0.07 1"/></material>
  <material name="pad"><color rgba="0.08 0.08 0.08 1"/></material>
  <link name="base_link">
    <inertial><origin xyz="0 0 0.11"/><mass value="66.23"/></inertial>
    <visual><origin xyz="0 0 0.218"/><geometry><box size="0.445 0.476 0.19"/></geometry><material name="shell"/></visual>
    <visual><origin xyz="-0.03 0 0.125"/><geometry><box size="0.6 0.62 0.05"/></geometry><material name="joint"/></visual>
    <visual><origin xyz="0.215 0.28 0.07" rpy="1.5708 0 0"/><geometry><cylinder radius="0.07" length="0.07"/></geometry><material name="pad"/></visual>
    <visual><origin xyz="0.215 -0.28 0.07" rpy="1.5708 0 0"/><geometry><cylinder radius="0.07" length="0.07"/></geometry><material name="pad"/></visual>
    <visual><origin xyz="-0.281 0 0.07" rpy="1.5708 0 0"/><geometry><cylinder radius="0.07" length="0.07"/></geometry><material name="pad"/></visual>
    <collision><origin xyz="-0.03 0 0.1565"/><geometry><box size="0.64 0.64 0.313"/></geometry></collision>
  </link>
  <joint name="torso_joint1" type="revolute">
    <parent link="base_link"/><child link="torso_link1"/><origin xyz="-0.032845 0 0.301"/>
    <axis xyz="0 1 0"/><limit lower="-1.1345" upper="1.8326" effort="100" velocity="2.5"/>
  </joint>
  <link name="torso_link1">
    <inertial><origin xyz="0 0 0.231"/><mass value="5.72"/></inertial>
    <visual><origin xyz="0 0 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.0625" length="0.177"/></geometry><material name="joint"/></visual>
    <visual><origin xyz="0 0 0.2"/><geometry><box size="0.11 0.165 0.4"/></geometry><material name="shell"/></visual>
    <collision><origin xyz="0 0 0.2"/><geometry><box size="0.125 0.177 0.525"/></geometry></collision>
  </link>
  <joint name="torso_joint2" type="revolute">
    <parent link="torso_link1"/><child link="torso_link2"/><origin xyz="0 0 0.4"/>
    <axis xyz="0 1 0"/><limit lower="-2.7925" upper="2.5307" effort="100" velocity="2.5"/>
  </joint>
  <link name="torso_link2">
    <inertial><origin xyz="0 0 0.157"/><mass value="3.5"/></inertial>
    <visual><origin xyz="0 0 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.0625" length="0.183"/></geometry><material name="joint"/></visual>
    <visual><origin xyz="0 0 0.15"/><geometry><box size="0.11 0.165 0.3"/></geometry><material name="shell"/></visual>
    <collision><origin xyz="0 0 0.15"/><geometry><box size="0.125 0.183 0.425"/></geometry></collision>
  </link>
  <joint name="torso_joint3" type="revolute">
    <parent link="torso_link2"/><child link="torso_link3"/><origin xyz="0 0 0.3"/>
    <axis xyz="0 -1 0"/><limit lower="-1.8326" upper="1.5708" effort="100" velocity="2.5"/>
  </joint>
  <link name="torso_link3">
    <inertial><origin xyz="0 0 0"/><mass value="3.4"/></inertial>
    <visual><origin xyz="0 0 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.0625" length="0.183"/></geometry><material name="joint"/></visual>
    <visual><origin xyz="0 0 0.05"/><geometry><cylinder radius="0.055" length="0.08"/></geometry><material name="joint"/></visual>
  </link>
  <joint name="torso_joint4" type="revolute">
    <parent link="torso_link3"/><child link="torso_link4"/><origin xyz="0 0 0.09962"/>
    <axis xyz="0 0 1"/><limit lower="-3.0543" upper="3.0543" effort="100" velocity="2.5"/>
  </joint>
  <link name="torso_link4">
    <inertial><origin xyz="0 0 0.019"/><mass value="7.4"/></inertial>
    <visual><origin xyz="0.005 0 0.07"/><geometry><box size="0.15 0.18 0.2"/></geometry><material name="shell"/></visual>
    <visual><origin xyz="0.005 0 0.27"/><geometry><box size="0.19 0.25 0.22"/></geometry><material name="shell"/></visual>
    <visual><origin xyz="0.102 0 0.29"/><geometry><box size="0.006 0.13 0.08"/></geometry><material name="glass"/></visual>
    <visual><origin xyz="0 0 0.4"/><geometry><cylinder radius="0.04" length="0.06"/></geometry><material name="joint"/></visual>
    <collision><origin xyz="0.005 0 0.18"/><geometry><box size="0.2 0.25 0.42"/></geometry></collision>
  </link>
  <joint name="zed_joint" type="fixed">
    <parent link="torso_link4"/><child link="zed_link"/><origin xyz="0.065512 0.060005 0.47598" rpy="-1.9199 0 -1.5708"/>
  </joint>
  <link name="zed_link">
    <inertial><origin xyz="0.06 0.016 -0.068"/><mass value="2.05"/></inertial>
    <visual><origin xyz="0.06 0.005 -0.081"/><geometry><box size="0.2 0.125 0.15"/></geometry><material name="shell"/></visual>
    <visual><origin xyz="0.06 0 -0.004"/><geometry><box size="0.18 0.07 0.006"/></geometry><material name="glass"/></visual>
    <collision><origin xyz="0.06 0.005 -0.08"/><geometry><box size="0.2 0.125 0.16"/></geometry></collision>
  </link>
  <joint name="left_arm_base_joint" type="fixed">
    <parent link="torso_link4"/><child link="left_arm_base_link"/><origin xyz="0.00077694 0.097234 0.30285"/>
  </joint>
  <link name="left_arm_base_link">
    <inertial><origin xyz="0 0.039 0"/><mass value="1.658"/></inertial>
    <visual><origin xyz="0 0.0445 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.062" length="0.089"/></geometry><material name="shell"/></visual>
  </link>
  <joint name="left_arm_joint1" type="revolute">
    <parent link="left_arm_base_link"/><child link="left_arm_link1"/><origin xyz="-0.0011145 0.0446 0"/>
    <axis xyz="0 1 0"/><limit lower="-2.8798" upper="2.8798" effort="40" velocity="20.944"/>
  </joint>
  <link name="left_arm_link1">
    <inertial><origin xyz="0 0.105 0"/><mass value="1.164"/></inertial>
    <visual><origin xyz="0 0.068 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.036" length="0.07"/></geometry><material name="metal"/></visual>
    <visual><origin xyz="0 0.1061 0"/><geometry><cylinder radius="0.05" length="0.094"/></geometry><material name="joint"/></visual>
  </link>
  <joint name="left_arm_joint2" type="revolute">
    <parent link="left_arm_link1"/><child link="left_arm_link2"/><origin xyz="0 0.1061 0"/>
    <axis xyz="0 0 -1"/><limit lower="0" upper="3.2289" effort="40" velocity="20.944"/>
  </joint>
  <link name="left_arm_link2">
    <inertial><origin xyz="-0.236 0.016 0"/><mass value="1.3"/></inertial>
    <visual><origin xyz="-0.175 0.01 0" rpy="0 0 -0.057"/><geometry><box size="0.33 0.066 0.076"/></geometry><material name="shell"/></visual>
    <collision><origin xyz="-0.205 0.012 0" rpy="0 0 -0.057"/><geometry><box size="0.36 0.075 0.088"/></geometry></collision>
  </link>
  <joint name="left_arm_joint3" type="revolute">
    <parent link="left_arm_link2"/><child link="left_arm_link3"/><origin xyz="-0.34928 0.02 0"/>
    <axis xyz="0 0 -1"/><limit lower="-3.3161" upper="0" effort="27" velocity="7.5398"/>
  </joint>
  <link name="left_arm_link3">
    <inertial><origin xyz="0.045 0.055 0"/><mass value="0.818"/></inertial>
    <visual><origin xyz="0 0 0"/><geometry><cylinder radius="0.036" length="0.094"/></geometry><material name="joint"/></visual>
    <visual><origin xyz="0.012 0.055 0" rpy="0 0 -0.37"/><geometry><box size="0.06 0.075 0.066"/></geometry><material name="shell"/></visual>
    <visual><origin xyz="0.13 0.069767 0" rpy="0 1.5708 0"/><geometry><cylinder radius="0.03" length="0.22"/></geometry><material name="shell"/></visual>
    <collision><origin xyz="0.115 0.069767 0"/><geometry><box size="0.25 0.064 0.064"/></geometry></collision>
  </link>
  <joint name="left_arm_joint4" type="revolute">
    <parent link="left_arm_link3"/><child link="left_arm_link4"/><origin xyz="0.02735 0.069767 0"/>
    <axis xyz="1 0 0"/><limit lower="-2.8798" upper="2.8798" effort="7" velocity="25.133"/>
  </joint>
  <link name="left_arm_link4">
    <inertial><origin xyz="0.243 0 0"/><mass value="0.694"/></inertial>
    <visual><origin xyz="0.2463 0 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.0315" length="0.062"/></geometry><material name="joint"/></visual>
    <collision><origin xyz="0.2463 0 0"/><geometry><box size="0.063 0.063 0.063"/></geometry></collision>
  </link>
  <joint name="left_arm_joint5" type="revolute">
    <parent link="left_arm_link4"/><child link="left_arm_link5"/><origin xyz="0.2463 -0.0005 0"/>
    <axis xyz="0 1 0"/><limit lower="-1.6581" upper="1.6581" effort="7" velocity="25.133"/>
  </joint>
  <link name="left_arm_link5">
    <inertial><origin xyz="0.054 0 0"/><mass value="0.417"/></inertial>
    <visual><origin xyz="0.055 0 0" rpy="0 1.5708 0"/><geometry><cylinder radius="0.03" length="0.06"/></geometry><material name="shell"/></visual>
  </link>
  <joint name="left_arm_joint6" type="revolute">
    <parent link="left_arm_link5"/><child link="left_arm_link6"/><origin xyz="0.058249 0.0005 0"/>
    <axis xyz="1 0 0"/><limit lower="-2.8798" upper="2.8798" effort="7" velocity="25.133"/>
  </joint>
  <link name="left_arm_link6">
    <inertial><origin xyz="0.028 0 0"/><mass value="0.037"/></inertial>
  </link>
  <joint name="left_realsense_joint" type="fixed">
    <parent link="left_arm_link6"/><child link="left_realsense_link"/><origin xyz="0.098765 0.0021071 0.05055" rpy="-2.0071 0.0077831 -1.5708"/>
  </joint>
  <link name="left_realsense_link">
    <inertial><origin xyz="0.022 0.006 -0.017"/><mass value="0.175"/></inertial>
    <visual><origin xyz="0.0325 0 -0.0135"/><geometry><box size="0.09 0.025 0.025"/></geometry><material name="metal"/></visual>
    <visual><origin xyz="0 0.022 -0.022"/><geometry><box size="0.03 0.024 0.012"/></geometry><material name="joint"/></visual>
    <collision><origin xyz="0.0325 0 -0.0135"/><geometry><box size="0.09 0.025 0.025"/></geometry></collision>
  </link>
  <joint name="left_gripper_joint" type="fixed">
    <parent link="left_arm_link6"/><child link="left_gripper_link"/><origin xyz="0.1039 0 0"/>
  </joint>
  <link name="left_gripper_link">
    <inertial><origin xyz="-0.031 0 0"/><mass value="0.604"/></inertial>
    <visual><origin xyz="-0.0105 0 0"/><geometry><box size="0.021 0.108 0.06"/></geometry><material name="joint"/></visual>
    <visual><origin xyz="-0.049 0 0" rpy="0 1.5708 0"/><geometry><cylinder radius="0.03" length="0.056"/></geometry><material name="metal"/></visual>
    <collision><origin xyz="-0.0105 0 0"/><geometry><box size="0.021 0.108 0.06"/></geometry></collision>
    <collision><origin xyz="-0.0785 0 0"/><geometry><box size="0.115 0.056 0.056"/></geometry></collision>
  </link>
  <joint name="left_gripper_finger_joint1" type="prismatic">
    <parent link="left_gripper_link"/><child link="left_gripper_finger_link1"/><origin xyz="0.03689 0.013453 0.00012"/>
    <axis xyz="0 1 0"/><limit lower="0" upper="0.05" effort="100" velocity="0.25"/>
  </joint>
  <link name="left_gripper_finger_link1">
    <inertial><origin xyz="-0.02 0 0"/><mass value="0.027"/></inertial>
    <visual><origin xyz="-0.017 -0.004953 0"/><geometry><box size="0.04 0.015 0.022"/></geometry><material name="joint"/></visual>
    <visual><origin xyz="0.0215 -0.009953 0"/><geometry><box size="0.04 0.007 0.014"/></geometry><material name="pad"/></visual>
    <collision><origin xyz="-0.017 -0.004953 0"/><geometry><box size="0.04 0.015 0.022"/></geometry></collision>
    <collision><origin xyz="0.0215 -0.009953 0"/><geometry><box size="0.04 0.007 0.014"/></geometry></collision>
  </link>
  <joint name="left_gripper_finger_joint2" type="prismatic">
    <parent link="left_gripper_link"/><child link="left_gripper_finger_link2"/><origin xyz="0.03689 -0.013453 -0.00012"/>
    <axis xyz="0 -1 0"/><limit lower="0" upper="0.05" effort="100" velocity="0.25"/>
  </joint>
  <link name="left_gripper_finger_link2">
    <inertial><origin xyz="-0.02 0 0"/><mass value="0.027"/></inertial>
    <visual><origin xyz="-0.017 0.004953 0"/><geometry><box size="0.04 0.015 0.022"/></geometry><material name="joint"/></visual>
    <visual><origin xyz="0.0215 0.009953 0"/><geometry><box size="0.04 0.007 0.014"/></geometry><material name="pad"/></visual>
    <collision><origin xyz="-0.017 0.004953 0"/><geometry><box size="0.04 0.015 0.022"/></geometry></collision>
    <collision><origin xyz="0.0215 0.009953 0"/><geometry><box size="0.04 0.007 0.014"/></geometry></collision>
  </link>
  <joint name="right_arm_base_joint" type="fixed">
    <parent link="torso_link4"/><child link="right_arm_base_link"/><origin xyz="0.00077778 -0.097235 0.30285"/>
  </joint>
  <link name="right_arm_base_link">
    <inertial><origin xyz="0 -0.039 0"/><mass value="1.658"/></inertial>
    <visual><origin xyz="0 -0.0445 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.062" length="0.089"/></geometry><material name="shell"/></visual>
  </link>
  <joint name="right_arm_joint1" type="revolute">
    <parent link="right_arm_base_link"/><child link="right_arm_link1"/><origin xyz="-0.0011145 -0.0446 0"/>
    <axis xyz="0 -1 0"/><limit lower="-2.8798" upper="2.8798" effort="40" velocity="20.944"/>
  </joint>
  <link name="right_arm_link1">
    <inertial><origin xyz="0 -0.105 0"/><mass value="1.164"/></inertial>
    <visual><origin xyz="0 -0.068 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.036" length="0.07"/></geometry><material name="metal"/></visual>
    <visual><origin xyz="0 -0.1061 0"/><geometry><cylinder radius="0.05" length="0.094"/></geometry><material name="joint"/></visual>
  </link>
  <joint name="right_arm_joint2" type="revolute">
    <parent link="right_arm_link1"/><child link="right_arm_link2"/><origin xyz="0 -0.1061 0"/>
    <axis xyz="0 0 1"/><limit lower="0" upper="3.2289" effort="40" velocity="20.944"/>
  </joint>
  <link name="right_arm_link2">
    <inertial><origin xyz="-0.236 -0.016 0"/><mass value="1.3"/></inertial>
    <visual><origin xyz="-0.175 -0.01 0" rpy="0 0 0.057"/><geometry><box size="0.33 0.066 0.076"/></geometry><material name="shell"/></visual>
    <collision><origin xyz="-0.205 -0.012 0" rpy="0 0 0.057"/><geometry><box size="0.36 0.075 0.088"/></geometry></collision>
  </link>
  <joint name="right_arm_joint3" type="revolute">
    <parent link="right_arm_link2"/><child link="right_arm_link3"/><origin xyz="-0.34928 -0.02 0"/>
    <axis xyz="0 0 1"/><limit lower="-3.3161" upper="0" effort="27" velocity="7.5398"/>
  </joint>
  <link name="right_arm_link3">
    <inertial><origin xyz="0.045 -0.055 0"/><mass value="0.818"/></inertial>
    <visual><origin xyz="0 0 0"/><geometry><cylinder radius="0.036" length="0.094"/></geometry><material name="joint"/></visual>
    <visual><origin xyz="0.012 -0.055 0" rpy="0 0 0.37"/><geometry><box size="0.06 0.075 0.066"/></geometry><material name="shell"/></visual>
    <visual><origin xyz="0.13 -0.069767 0" rpy="0 1.5708 0"/><geometry><cylinder radius="0.03" length="0.22"/></geometry><material name="shell"/></visual>
    <collision><origin xyz="0.115 -0.069767 0"/><geometry><box size="0.25 0.064 0.064"/></geometry></collision>
  </link>
  <joint name="right_arm_joint4" type="revolute">
    <parent link="right_arm_link3"/><child link="right_arm_link4"/><origin xyz="0.02735 -0.069767 0"/>
    <axis xyz="1 0 0"/><limit lower="-2.8798" upper="2.8798" effort="7" velocity="25.133"/>
  </joint>
  <link name="right_arm_link4">
    <inertial><origin xyz="0.243 0 0"/><mass value="0.694"/></inertial>
    <visual><origin xyz="0.2463 0 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.0315" length="0.062"/></geometry><material name="joint"/></visual>
    <collision><origin xyz="0.2463 0 0"/><geometry><box size="0.063 0.063 0.063"/></geometry></collision>
  </link>
  <joint name="right_arm_joint5" type="revolute">
    <parent link="right_arm_link4"/><child link="right_arm_link5"/><origin xyz="0.2463 0.0005 0"/>
    <axis xyz="0 -1 0"/><limit lower="-1.6581" upper="1.6581" effort="7" velocity="25.133"/>
  </joint>
  <link name="right_arm_link5">
    <inertial><origin xyz="0.054 0 0"/><mass value="0.417"/></inertial>
    <visual><origin xyz="0.055 0 0" rpy="0 1.5708 0"/><geometry><cylinder radius="0.03" length="0.06"/></geometry><material name="shell"/></visual>
  </link>
  <joint name="right_arm_joint6" type="revolute">
    <parent link="right_arm_link5"/><child link="right_arm_link6"/><origin xyz="0.058249 -0.0005 0"/>
    <axis xyz="1 0 0"/><limit lower="-2.8798" upper="2.8798" effort="7" velocity="25.133"/>
  </joint>
  <link name="right_arm_link6">
    <inertial><origin xyz="0.028 0 0"/><mass value="0.037"/></inertial>
  </link>
  <joint name="right_realsense_joint" type="fixed">
    <parent link="right_arm_link6"/><child link="right_realsense_link"/><origin xyz="0.098765 0.0021071 0.05055" rpy="-2.0071 0.0077831 -1.5708"/>
  </joint>
  <link name="right_realsense_link">
    <inertial><origin xyz="0.022 0.006 -0.017"/><mass value="0.175"/></inertial>
    <visual><origin xyz="0.0325 0 -0.0135"/><geometry><box size="0.09 0.025 0.025"/></geometry><material name="metal"/></visual>
    <visual><origin xyz="0 0.022 -0.022"/><geometry><box size="0.03 0.024 0.012"/></geometry><material name="joint"/></visual>
    <collision><origin xyz="0.0325 0 -0.0135"/><geometry><box size="0.09 0.025 0.025"/></geometry></collision>
  </link>
  <joint name="right_gripper_joint" type="fixed">
    <parent link="right_arm_link6"/><child link="right_gripper_link"/><origin xyz="0.1039 0 0"/>
  </joint>
  <link name="right_gripper_link">
    <inertial><origin xyz="-0.031 0 0"/><mass value="0.604"/></inertial>
    <visual><origin xyz="-0.0105 0 0"/><geometry><box size="0.021 0.108 0.06"/></geometry><material name="joint"/></visual>
    <visual><origin xyz="-0.049 0 0" rpy="0 1.5708 0"/><geometry><cylinder radius="0.03" length="0.056"/></geometry><material name="metal"/></visual>
    <collision><origin xyz="-0.0105 0 0"/><geometry><box size="0.021 0.108 0.06"/></geometry></collision>
    <collision><origin xyz="-0.0785 0 0"/><geometry><box size="0.115 0.056 0.056"/></geometry></collision>
  </link>
  <joint name="right_gripper_finger_joint1" type="prismatic">
    <parent link="right_gripper_link"/><child link="right_gripper_finger_link1"/><origin xyz="0.03689 -0.013453 -0.00012"/>
    <axis xyz="0 -1 0"/><limit lower="0" upper="0.05" effort="100" velocity="0.25"/>
  </joint>
  <link name="right_gripper_finger_link1">
    <inertial><origin xyz="-0.02 0 0"/><mass value="0.027"/></inertial>
    <visual><origin xyz="-0.017 0.004953 0"/><geometry><box size="0.04 0.015 0.022"/></geometry><material name="joint"/></visual>
    <visual><origin xyz="0.0215 0.009953 0"/><geometry><box size="0.04 0.007 0.014"/></geometry><material name="pad"/></visual>
    <collision><origin xyz="-0.017 0.004953 0"/><geometry><box size="0.04 0.015 0.022"/></geometry></collision>
    <collision><origin xyz="0.0215 0.009953 0"/><geometry><box size="0.04 0.007 0.014"/></geometry></collision>
  </link>
  <joint name="right_gripper_finger_joint2" type="prismatic">
    <parent link="right_gripper_link"/><child link="right_gripper_finger_link2"/><origin xyz="0.03689 0.013453 0.00012"/>
    <axis xyz="0 1 0"/><limit lower="0" upper="0.05" effort="100" velocity="0.25"/>
  </joint>
  <link name="right_gripper_finger_link2">
    <inertial><origin xyz="-0.02 0 0"/><mass value="0.027"/></inertial>
    <visual><origin xyz="-0.017 -0.004953 0"/><geometry><box size="0.04 0.015 0.022"/></geometry><material name="joint"/></visual>
    <visual><origin xyz="0.0215 -0.009953 0"/><geometry><box size="0.04 0.007 0.014"/></geometry><material name="pad"/></visual>
    <collision><origin xyz="-0.017 -0.004953 0"/><geometry><box size="0.04 0.015 0.022"/></geometry></collision>
    <collision><origin xyz="0.0215 -0.009953 0"/><geometry><box size="0.04 0.007 0.014"/></geometry></collision>
  </link>
</robot>
