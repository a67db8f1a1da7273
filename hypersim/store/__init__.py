"""Immutable artifacts, their manifests and Delta tables."""
