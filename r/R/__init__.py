"""Lets the Python package ship handover.R, which it runs through rpy2."""
