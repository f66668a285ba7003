"""Ridge regression with a penalty for each block of features, chosen by marginal likelihood (MacKay 1992)."""

from collections.abc import Callable, Sequence

import numpy as np

from pycausalmargin.core.arrays import Index, Matrix, Vector, chunks, weighted_square
from pycausalmargin.models.likelihoods import Likelihood
from pycausalmargin.models.regression import Regression

_STEPS, _STEPS_OF_A_REFIT = 10, 4
_STEPS_BEFORE_CAUCHY = 3  # until the blocks' penalties settle, no term can be said to stand out
_FIRST_PENALTY, _PENALTY_RANGE = 3.0, (1e-9, 4.0)  # times a block's variance, and times its sum of squares
_WIDEST_FOR_LAPACK = 64  # its triangular inverse is slower than matrix products beyond this


class BlockRidge:
    """Keeps the penalties from one fit to the next, so that a refit with more features starts near its answer.

    The first block starts with the intercept and is not penalised. In ``sparse_blocks`` a few terms may dominate.
    The fitted values leave out one row at a time, or one fold at a time if ``folds`` is given.
    """

    def __init__(self, likelihood: Likelihood, folds: Index | None, sparse_blocks: Sequence[int]) -> None:
        self._likelihood, self._folds, self._sparse_blocks = likelihood, folds, sparse_blocks
        self._block_penalties, self._scales = np.zeros(0), np.zeros(0)
        self.freedom = np.zeros(0)  # each block's effective number of parameters

    def fit(self, features: Callable[[Matrix], Matrix], training: Matrix, widths: list[int]) -> Regression:
        """Fit the features ``training``, in blocks of the given ``widths``. Those of the last fit come first."""
        from scipy.linalg.blas import dtrmm

        likelihood, folds = self._likelihood, self._folds
        likelihood.start(training)
        coef, root, penalties, noise = self._maximise_evidence(widths)
        scores, weights = training @ coef, likelihood.weights
        misfit, leverage = likelihood.residuals(scores), np.empty(len(scores))
        for part in chunks(len(scores), len(coef)):
            whitened = dtrmm(1.0, root.T, training[part].T, lower=True)
            leverage[part] = np.minimum(weights[part] * np.einsum("ci,ci->i", whitened, whitened), 0.999)
        residual = misfit / (1 - leverage)
        if folds is not None:
            for rows in folds == np.unique(folds)[:, None]:
                held = training[rows]
                others = likelihood.information - weighted_square(held, weights[rows]) + np.diag(penalties)
                residual[rows] = misfit[rows] + held @ np.linalg.solve(others, (weights * misfit)[rows] @ held)
        coef[0] += likelihood.intercept
        fitted, inverse = scores + likelihood.intercept + misfit - residual, root @ root.T
        return Regression(features, training, weights, fitted, residual, coef, inverse, noise * penalties, leverage)

    def _maximise_evidence(self, widths: list[int]) -> tuple[Vector, Matrix, Vector, float]:
        """Return the coefficients, a root of the penalised inverse, each column's penalty and the noise variance."""
        likelihood, is_refit = self._likelihood, len(self._scales) > 0
        block, information = np.repeat(np.arange(len(widths)), widths), likelihood.information
        n, is_sparse = information[0, 0], np.isin(block, self._sparse_blocks)
        sizes = np.bincount(block, np.diag(information) - information[0] ** 2 / n, len(widths)) + 1e-3 * n
        proposed = np.append(self._block_penalties, _FIRST_PENALTY * sizes[len(self._block_penalties) :] / n)
        scales = np.append(self._scales, np.ones(len(block) - len(self._scales)))
        for step in range(_STEPS_OF_A_REFIT if is_refit else _STEPS):
            likelihood.refresh(step)
            penalties = np.append(1e-10 * n, proposed[1:])[block] / scales
            root = inverse_root(likelihood.information, penalties)
            coef, variances = likelihood.maximise(root, penalties), np.einsum("ab,ab->a", root, root)
            self.freedom = np.bincount(block, 1 - penalties * variances, len(widths)).clip(1e-12)
            noise = likelihood.noise(coef, self.freedom.sum())
            if is_refit or step >= _STEPS_BEFORE_CAUCHY:
                # A Cauchy prior within the block: a term that stands out is shrunk less, and so is less biased.
                standing = (coef**2 / noise + variances) * penalties * scales
                scales = np.where(is_sparse, (1 + standing) / 2, 1.0)
            # MacKay's update. The upper bound keeps some posterior variance in blocks that the data do not call for.
            squares = np.bincount(block, coef**2 / scales, len(widths))
            proposed = (noise * self.freedom / (squares + 1e-300)).clip(*np.outer(_PENALTY_RANGE, sizes))
        self._block_penalties, self._scales = proposed, scales
        return coef.copy(), root, penalties, noise


def fit_block_ridge(
    features: Callable[[Matrix], Matrix],
    training: Matrix,
    widths: list[int],
    likelihood: Likelihood,
    folds: Index | None,
    sparse_blocks: Sequence[int],
) -> Regression:
    """One fit of a `BlockRidge`."""
    return BlockRidge(likelihood, folds, sparse_blocks).fit(features, training, widths)


def inverse_root(information: Matrix, penalties: Vector) -> Matrix:
    """Return the upper triangular ``R`` with ``R R'`` the inverse of the penalised information."""
    from scipy.linalg import cholesky

    penalised = information.copy().T
    penalised[np.diag_indices(len(penalties))] += penalties
    root = cholesky(penalised, lower=True, overwrite_a=True, check_finite=False).T
    _invert_triangle(root)
    return root


def _invert_triangle(upper: Matrix) -> None:
    """Invert in place, by halves."""
    from scipy.linalg.lapack import dtrtri

    if len(upper) <= _WIDEST_FOR_LAPACK:
        upper[:] = dtrtri(upper)[0]
        return
    half = len(upper) // 2
    _invert_triangle(upper[:half, :half])
    _invert_triangle(upper[half:, half:])
    upper[:half, half:] = -upper[:half, :half] @ upper[:half, half:] @ upper[half:, half:]
