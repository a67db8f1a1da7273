"""Gaussian splats: their files, rendering (`raster` holds the kernels) and fitting (`fit`)."""
