"""Runs the stages on arrays."""
