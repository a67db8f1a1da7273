"""Readers for every capture format, into one Capture."""
