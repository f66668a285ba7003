"""Numerical solvers: arrays in, arrays out, no statistics."""
