"""Support vector machines for the treatment."""

from typing import Any

import numpy as np

from pycausalmargin.core.arrays import Matrix, Vector, snap
from pycausalmargin.core.covariates import Covariates
from pycausalmargin.core.errors import ConvergenceError, SizeLimitError
from pycausalmargin.solvers.newton import minimise

KERNEL_LIMIT = 20_000


def squared_loss_scores(x: Matrix, low: Vector, high: Vector, weights: Vector, cost: float) -> Vector:
    """Minimise ``|w|^2 / 2 + cost * sum(weights * e^2)``, with ``e`` how far ``x @ w + b`` is outside [low, high].

    One-sided intervals give the squared-hinge classifier, and a tube gives its regression form. The intercept
    is not penalised, and the solution is unique.
    """
    basis = np.vstack([np.ones(len(x)), x.T]).T
    shares = weights / weights.sum()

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
