"""TSDF fusion, simplification and collision geometry."""
