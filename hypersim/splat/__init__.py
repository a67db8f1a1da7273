"""Gaussians, their rasterisers and their fitting."""
