"""Ghosh's tests of relaxed overlap, on convex hulls."""

import numpy as np

from pycausalmargin.core.arrays import Matrix, Vector, take_rows
from pycausalmargin.core.errors import OverlapError
from pycausalmargin.core.study import Study


def arm_hull_distance(sample: Study, x: Matrix, first: int = 0, second: int = 1) -> float:
    """The distance between the convex hulls of two arms; 0 if they meet (Ghosh, Eq. 3)."""
    from pycausalmargin.solvers.hulls import hull_distance

    return hull_distance(*(take_rows(x, np.flatnonzero(sample.in_arm[arm])) for arm in (first, second)))


def has_hard_tube(x: Matrix, dose: Vector, epsilon: float) -> bool:
    """Whether a plane passes within ``epsilon`` of every dose: the shifted hulls are then apart (Ghosh, 3.5)."""
    from pycausalmargin.solvers.hulls import hull_distance

    return hull_distance(np.column_stack([x, dose + epsilon]), np.column_stack([x, dose - epsilon])) > 0


def refuse_separated(sample: Study, x: Matrix) -> None:
    """Refuse two arms whose convex hulls do not meet."""
    if distance := arm_hull_distance(sample, x):
        gaps = np.abs(x[sample.in_arm[0]].mean(axis=0) - x[sample.in_arm[1]].mean(axis=0))
        raise OverlapError(
            f"The arms of {sample.treatment_name} do not overlap: their convex hulls are {distance:.3g} standard "
            f"deviations apart, and they differ most in {sample.covariates.columns[gaps.argmax()].term}. This is "
            "separation, and no margin exists. Check for a covariate that decides the treatment."
        )
