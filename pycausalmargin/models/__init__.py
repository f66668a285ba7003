"""Regression and survival models that several stages share."""
