"""The 3D viewer of `hypersim view`: a workcell in its scan, whose base and cameras can be dragged."""
