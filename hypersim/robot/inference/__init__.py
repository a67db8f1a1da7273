"""Works out a robot's description from its URDF, xacro or MJCF file alone."""
