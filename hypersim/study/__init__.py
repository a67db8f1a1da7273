"""The study file and its presets."""
