"""Fitting Gaussians to a capture. `stage.fit_gaussians` is the entry point."""
