<?xml version="1.0"?>
<!-- The SO-101 in boxes. Joint names, frames, limits, efforts and masses are those that its maker, TheRobotStudio,
     publishes for the calibration in which zero is the middle of each range. -->
<robot name="so101">
  <material name="printed"><color rgba="1 0.82 0.12 1"/></material>
  <material name="servo"><color rgba="0.1 0.1 0.1 1"/></material>
  <link name="base_link">
    <inertial><origin xyz="0.014 0 0.033"/><mass value="0.147"/></inertial>
    <visual><origin xyz="0.0215 0 0.006"/><geometry><box size="0.087 0.11 0.012"/></geometry><material name="printed"/></visual>
    <visual><origin xyz="-0.0055 0 0.0405"/><geometry><box size="0.051 0.052 0.057"/></geometry><material name="printed"/></visual>
    <visual><origin xyz="0.0345 0 0.044"/><geometry><box size="0.029 0.0248 0.04"/></geometry><material name="servo"/></visual>
  </link>

  <joint name="shoulder_pan" type="revolute">
    <parent link="base_link"/><child link="shoulder_link"/>
    <origin xyz="0.03884 0 0.0624" rpy="3.14159 0 -3.14159"/><axis xyz="0 0 1"/>
    <limit lower="-1.91986" upper="1.91986" effort="2.94" velocity="10"/>
  </joint>
  <link name="shoulder_link">
    <inertial><origin xyz="-0.031 0 -0.025"/><mass value="0.1"/></inertial>
    <visual><origin xyz="-0.018 0 -0.008"/><geometry><box size="0.06 0.046 0.012"/></geometry><material name="printed"/></visual>
    <visual><origin xyz="-0.037 0 0.022"/><geometry><box size="0.022 0.046 0.048"/></geometry><material name="printed"/></visual>
    <visual><origin xyz="-0.0315 0 -0.026"/><geometry><box size="0.039 0.054 0.024"/></geometry><material name="printed"/></visual>
    <visual><origin xyz="-0.0305 0 -0.051"/><geometry><box size="0.025 0.04 0.026"/></geometry><material name="servo"/></visual>
  </link>

  <joint name="shoulder_lift" type="revolute">
    <parent link="shoulder_link"/><child link="upper_arm_link"/>
    <origin xyz="-0.0304 -0.01828 -0.0542" rpy="-1.5708 -1.5708 0"/><axis xyz="0 0 1"/>
    <limit lower="-1.74533" upper="1.74533" effort="2.94" velocity="10"/>
  </joint>
  <link name="upper_arm_link">
    <inertial><origin xyz="-0.09 -0.008 0.018"/><mass value="0.103"/></inertial>
    <visual><origin xyz="-0.059 0 -0.007"/><geometry><box size="0.142 0.024 0.01"/></geometry><material name="printed"/></visual>
    <visual><origin xyz="-0.059 0 0.046"/><geometry><box size="0.142 0.024 0.012"/></geometry><material name="printed"/></visual>
    <visual><origin xyz="-0.0675 0 0.019"/><geometry><box size="0.065 0.024 0.042"/></geometry><material name="printed"/></visual>
    <visual><origin xyz="-0.1125 -0.0155 0.0185"/><geometry><box size="0.025 0.045 0.039"/></geometry><material name="servo"/></visual>
  </link>

  <joint name="elbow_flex" type="revolute">
    <parent link="upper_arm_link"/><child link="lower_arm_link"/>
    <origin xyz="-0.11257 -0.028 0" rpy="0 0 1.5708"/><axis xyz="0 0 1"/>
    <limit lower="-1.69" upper="1.69" effort="2.94" velocity="10"/>
  </joint>
  <link name="lower_arm_link">
    <inertial><origin xyz="-0.098 0.003 0.018"/><mass value="0.104"/></inertial>
    <visual><origin xyz="-0.0535 0 -0.007"/><geometry><box size="0.131 0.024 0.01"/></geometry><material name="printed"/></visual>
    <visual><origin xyz="-0.0535 0 0.046"/><geometry><box size="0.131 0.024 0.012"/></geometry><material name="printed"/></visual>
    <visual><origin xyz="-0.0675 0 0.019"/><geometry><box size="0.065 0.024 0.042"/></geometry><material name="printed"/></visual>
    <visual><origin xyz="-0.1225 0.0055 0.0185"/><geometry><box size="0.045 0.025 0.039"/></geometry><material name="servo"/></visual>
  </link>

  <joint name="wrist_flex" type="revolute">
    <parent link="lower_arm_link"/><child link="wrist_link"/>
    <origin xyz="-0.1349 0.0052 0" rpy="0 0 -1.5708"/><axis xyz="0 0 1"/>
    <limit lower="-1.65806" upper="1.65806" effort="2.94" velocity="10"/>
  </joint>
  <link name="wrist_link">
    <inertial><origin xyz="0 -0.039 0.028"/><mass value="0.079"/></inertial>
    <visual><origin xyz="0 -0.006 -0.0055"/><geometry><box size="0.024 0.036 0.007"/></geometry><material name="printed"/></visual>
    <visual><origin xyz="0 -0.006 0.0465"/><geometry><box size="0.024 0.036 0.013"/></geometry><material name="printed"/></visual>
    <visual><origin xyz="-0.002 -0.032 0.022"/><geometry><box size="0.036 0.016 0.062"/></geometry><material name="printed"/></visual>
    <visual><origin xyz="0 -0.0513 0.0305"/><geometry><box size="0.0248 0.0226 0.045"/></geometry><material name="servo"/></visual>
  </link>

  <joint name="wrist_roll" type="revolute">
    <parent link="wrist_link"/><child link="gripper_link"/>
    <origin xyz="0 -0.0611 0.0181" rpy="1.5708 0.04868 3.14159"/><axis xyz="0 0 1"/>
    <limit lower="-2.74385" upper="2.84121" effort="2.94" velocity="10"/>
  </joint>
  <link name="gripper_link">
    <inertial><origin xyz="0 0 -0.025"/><mass value="0.087"/></inertial>
    <visual><origin xyz="-0.0025 0 -0.0055"/><geometry><box size="0.065 0.048 0.011"/></geometry><material name="printed"/></visual>
    <visual><origin xyz="-0.025 0 -0.0265"/><geometry><box size="0.02 0.048 0.031"/></geometry><material name="printed"/></visual>
    <visual><origin xyz="0.0075 0 -0.0235"/><geometry><box size="0.045 0.038 0.025"/></geometry><material name="servo"/></visual>
    <visual><origin xyz="-0.02265 0 -0.053"/><geometry><box size="0.0187 0.022 0.022"/></geometry><material name="printed"/></visual>
    <visual><origin xyz="-0.01725 0 -0.0745"/><geometry><box size="0.0135 0.016 0.021"/></geometry><material name="printed"/></visual>
    <visual><origin xyz="-0.01195 0 -0.0947"/><geometry><box size="0.0081 0.012 0.0194"/></geometry><material name="printed"/></visual>
  </link>

  <joint name="gripper" type="revolute">
    <parent link="gripper_link"/><child link="moving_jaw_link"/>
    <origin xyz="0.0202 0.0188 -0.0234" rpy="1.5708 0 0"/><axis xyz="0 0 1"/>
    <limit lower="-0.17453" upper="1.74533" effort="2.94" velocity="10"/>
  </joint>
  <link name="moving_jaw_link">
    <inertial><origin xyz="-0.002 -0.03 0.019"/><mass value="0.012"/></inertial>
    <visual><origin xyz="0 -0.009 -0.003"/><geometry><box size="0.02 0.038 0.004"/></geometry><material name="printed"/></visual>
    <visual><origin xyz="0 -0.009 0.041"/><geometry><box size="0.02 0.038 0.004"/></geometry><material name="printed"/></visual>
    <visual><origin xyz="-0.0005 -0.029 0.019"/><geometry><box size="0.017 0.014 0.04"/></geometry><material name="printed"/></visual>
    <visual><origin xyz="-0.0025 -0.05 0.019"/><geometry><box size="0.013 0.028 0.016"/></geometry><material name="printed"/></visual>
    <visual><origin xyz="-0.00815 -0.073 0.0188"/><geometry><box size="0.0083 0.018 0.012"/></geometry><material name="printed"/></visual>
  </link>
</robot>
