"""Damped Newton for convex losses of a linear score: logit, entropy balancing, squared hinge and the like."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from pycausalmargin.core.arrays import Matrix, Vector, chunks

Loss = Callable[[Matrix, slice], tuple[float, Matrix, Matrix]]
"""Maps the (k, m) scores of a slice of rows to their total loss, (k, m) slopes and (k, k, m) curvatures."""


@dataclass(frozen=True)
class Minimum:
    """Where Newton's method stopped.

    If the infimum lies at infinity, as under separation, the loss converges while ``last_step`` still moves
    the scores of the separated rows by about 1.
    """

    coef: Matrix  # (k, p)
    gradient: Matrix
    hessian: Matrix
    last_step: Matrix
    n_iter: int
    converged: bool


def solve_semidefinite(matrix: Matrix, right: Matrix) -> Matrix:
    """Solve a positive semidefinite system; a slight ridge keeps flat directions finite."""
    return np.linalg.solve(matrix + (1e-15 * np.trace(matrix) + 1e-300) * np.eye(len(matrix)), right)


def minimise(
    basis: Matrix, loss: Loss, start: Matrix,
    *, linear: Matrix | float = 0.0, ridge: Vector | float = 0.0, max_iter: int = 100,
) -> Minimum:  # fmt: skip
    """Minimise ``loss(coef @ basis.T) - sum(linear * coef) + sum(ridge * coef^2) / 2``.

    The loss should be a mean over rows, since the stopping rule is absolute.
    """
    k, p = start.shape
    penalty = np.diag(np.broadcast_to(ridge, (k, p)).ravel())

    def evaluate(coef: Matrix) -> tuple[float, Matrix, Matrix]:
        value, gradient = float(np.sum(ridge * coef**2 / 2 - linear * coef)), ridge * coef - linear
        hessian = np.zeros((k, p, k, p))
        for part in chunks(len(basis), p):
            columns = basis[part].T
            total, slopes, curvatures = loss(coef @ columns, part)
            value, gradient = value + total, gradient + slopes @ columns.T
            for a, b in combinations_with_replacement(range(k), 2):
                hessian[a, :, b] += (columns * curvatures[a, b]) @ columns.T
                hessian[b, :, a] = hessian[a, :, b]
        return value, gradient, hessian.reshape(k * p, k * p) + penalty

    coef, step, converged, n_iter = start, 0 * start, False, 0
    with np.errstate(over="ignore", invalid="ignore"):
        value, gradient, hessian = evaluate(coef)
        while n_iter < max_iter and not converged:
            n_iter += 1
            step = -solve_semidefinite(hessian, gradient.ravel()).reshape(k, p)
            decrement = -float(np.vdot(gradient, step))
            for length in 0.5 ** np.arange(50):
                trial = evaluate(coef + length * step)
                if trial[0] <= value - 1e-4 * length * decrement + 1e-13 * (1 + abs(value)):
                    break
            else:
                break
            coef, (value, gradient, hessian) = coef + length * step, trial
            converged = decrement < 1e-12
    return Minimum(coef, gradient, hessian, step, n_iter, converged)
