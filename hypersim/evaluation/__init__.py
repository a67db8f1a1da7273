"""The trial protocol, trial records and metrics."""
