"""Objects, spatial constraints, layouts, and placing the workcell in a scan."""
