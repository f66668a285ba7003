"""Variances, resampling, pooling and sensitivity analysis."""
