"""Support vector machines for the treatment, and the test of relaxed overlap."""

from typing import Any

import numpy as np

from pycausalmargin.core.arrays import Matrix, Vector, snap
from pycausalmargin.core.covariates import Covariates
from pycausalmargin.core.errors import ConvergenceError, OverlapError, SizeLimitError
from pycausalmargin.core.study import Study
from pycausalmargin.solvers.newton import minimise

KERNEL_LIMIT = 20_000


def squared_loss_scores(x: Matrix, low: Vector, high: Vector, weights: Vector, cost: float) -> Vector:
    """Minimise ``|w|^2 / 2 + cost * sum(weights * e^2)``, with ``e`` how far ``x @ w + b`` is outside [low, high].

    One-sided intervals give the squared-hinge classifier, and a tube gives its regression form. The intercept
    is not penalised, and the solution is unique.
    """
    basis, shares = np.vstack([np.ones(len(x)), x.T]).T, weights / weights.sum()

    def loss(scores: Matrix, part: slice) -> tuple[float, Matrix, Matrix]:
        excess = scores - np.clip(scores, low[part], high[part])
        slopes = shares[part] * excess
        return float(np.vdot(slopes, excess)) / 2, slopes, (shares[part] * (excess != 0))[None]

    ridge = np.append(0, np.full(x.shape[1], 1 / (2 * cost * weights.sum())))
    fit = minimise(basis, loss, np.zeros((1, basis.shape[1])), ridge=ridge, max_iter=300)
    if not fit.converged:
        raise ConvergenceError("The support vector machine did not converge. Lower its cost.")
    return snap(basis @ fit.coef[0])


def libsvm(
    x: Matrix, y: Vector, weights: Vector, *, kernel: str, gamma: float, cost: float, epsilon: float | None, tol: float
) -> Any:
    """Fit the hinge-loss classifier, or with ``epsilon`` the regression."""
    from sklearn.svm import SVC, SVR

    if len(x) > KERNEL_LIMIT:
        raise SizeLimitError(
            f'loss="hinge" is limited to {KERNEL_LIMIT:,} rows, and this has {len(x):,}. Use loss="squared_hinge".'
        )
    options = {"kernel": kernel, "gamma": gamma, "C": cost, "tol": tol}
    return (SVC(**options) if epsilon is None else SVR(epsilon=epsilon, **options)).fit(x, y, sample_weight=weights)


def e1071_matrix(covariates: Covariates) -> Matrix:
    """The matrix that R's e1071 builds: numbers scaled, and every factor but the first without its first level."""
    order = np.argsort([column.position for column in covariates.columns])
    columns, seen = [], list[int]()
    for at in order:
        about, values = covariates.columns[at], covariates.values[:, at]
        if about.level is None:
            columns.append((values - values.mean()) / (values.std(ddof=1) or 1))
        elif about.block in seen or not seen:
            columns.append(values)
        seen += [about.block] if about.level is not None else []
    return np.column_stack(columns)


def arm_hull_distance(sample: Study, x: Matrix, first: int = 0, second: int = 1) -> float:
    """The distance between the convex hulls of two arms; 0 if they meet (Ghosh, Eq. 3)."""
    from pycausalmargin.solvers.hulls import hull_distance

    return hull_distance(x[sample.in_arm[first]], x[sample.in_arm[second]])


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
