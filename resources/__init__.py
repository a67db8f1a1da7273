"""Dagster resources: the store, MLflow and compute."""
