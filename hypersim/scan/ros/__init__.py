"""ROS 1 and ROS 2 bags, their messages and their tf trees, without a ROS installation."""
