"""R's ``bs`` and ``ns`` bases."""

from typing import Any

import numpy as np

from pycausalmargin.core.arrays import Matrix, Vector


def _knots(x: Vector, df: Any, knots: Any, n_fixed: int, order: int, boundary: Any) -> Vector:
    low, high = (x.min(), x.max()) if boundary is None else boundary
    if knots is None:
        inner = x[(x >= low) & (x <= high)]
        knots = np.quantile(inner, np.linspace(0, 1, max(int(df or 0) - n_fixed, 0) + 2)[1:-1])
    if low == high or not all(low < knot < high for knot in np.atleast_1d(knots)):
        raise ValueError("a knot falls on or outside the ends of the data, as with many tied values; give knots=")
    return np.sort(np.concatenate([[low] * order, np.atleast_1d(knots), [high] * order]))


def b_spline(x: Vector, df: Any = None, knots: Any = None, degree: Any = 3, Boundary_knots: Any = None) -> Matrix:  # noqa: N803
    """B-splines without an intercept, with knots at quantiles."""
    from scipy.interpolate import BSpline

    all_knots = _knots(x, df, knots, int(degree), int(degree) + 1, Boundary_knots)
    return BSpline(all_knots, np.eye(len(all_knots) - int(degree) - 1)[:, 1:], int(degree))(x)


def natural_spline(x: Vector, df: Any = None, knots: Any = None, Boundary_knots: Any = None) -> Matrix:  # noqa: N803
    """Cubic splines that are linear beyond the boundary knots."""
    from scipy.interpolate import BSpline

    all_knots = _knots(x, df, knots, 1, 4, Boundary_knots)
    spline = BSpline(all_knots, np.eye(len(all_knots) - 4)[:, 1:], 3)
    ends = all_knots[[0, -1]]
    inside = np.clip(x, *ends)
    basis = spline(inside) + (x - inside)[:, None] * spline(ends, 1)[(x > ends[1]).astype(int)]
    return basis @ np.linalg.qr(spline(ends, 2).T, "complete")[0][:, 2:]
