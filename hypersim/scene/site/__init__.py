"""Finding where a workcell stands in a scan."""
