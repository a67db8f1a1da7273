"""Dagster assets and checks, their definitions, and the command line."""
