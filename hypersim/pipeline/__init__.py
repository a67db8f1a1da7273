"""A project's graph of assets, their versions and their states, without Dagster."""
