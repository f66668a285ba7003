"""Ridge regression with a penalty for each block of features, chosen by marginal likelihood."""

from collections.abc import Callable, Sequence

import numpy as np

from pycausalmargin.core.arrays import Index, Matrix, Vector, chunks, weighted_square
from pycausalmargin.models.likelihoods import EVIDENCE_STEPS, Likelihood
from pycausalmargin.models.regression import Regression


def fit_block_ridge(
    features: Callable[[Matrix], Matrix],
    training: Matrix,
    widths: list[int],
    likelihood: Likelihood,
    folds: Index | None,
    sparse_blocks: Sequence[int],
) -> Regression:
    """Fit the features ``training``, which come in blocks of the given ``widths``.

    The first block starts with the intercept and is not penalised. The fitted values leave out one row at a
    time, or one fold at a time if ``folds`` is given. In ``sparse_blocks`` a few terms may dominate.
    """
    likelihood.start(training)
    coef, root, penalties, noise = _maximise_evidence(likelihood, widths, sparse_blocks)
    scores, weights = training @ coef, likelihood.weights
    misfit, leverage = likelihood.residuals(scores), np.empty(len(scores))
    for part in chunks(len(scores), len(coef), 1 << 19):
        whitened = training[part] @ root
        leverage[part] = np.minimum(weights[part] * np.einsum("ic,ic->i", whitened, whitened), 0.999)
    residual = misfit / (1 - leverage)
    if folds is not None:
        for rows in folds == np.unique(folds)[:, None]:
            held = training[rows]
            others = likelihood.information - weighted_square(held, weights[rows]) + np.diag(penalties)
            residual[rows] = misfit[rows] + held @ np.linalg.solve(others, (weights * misfit)[rows] @ held)
    coef[0] += likelihood.intercept
    fitted = scores + likelihood.intercept + misfit - residual
    return Regression(features, training, weights, fitted, residual, coef, root @ root.T, noise * penalties, leverage)


def _maximise_evidence(
    likelihood: Likelihood, widths: list[int], sparse_blocks: Sequence[int]
) -> tuple[Vector, Matrix, Vector, float]:
    """Return the coefficients, a root of the penalised inverse, each column's penalty and the noise variance."""
    block, information = np.repeat(np.arange(len(widths)), widths), likelihood.information
    n = information[0, 0]
    sizes = np.bincount(block, np.diag(information) - information[0] ** 2 / n, len(widths)) + 1e-3 * n
    proposed, scales = 3 * sizes / n, np.ones(len(block))
    for step in range(EVIDENCE_STEPS):
        likelihood.refresh(step)
        penalties = np.append(1e-10 * n, proposed[1:])[block] / scales
        root = _inverse_root(likelihood.information + np.diag(penalties))
        coef, variances = likelihood.maximise(root, penalties), np.einsum("ab,ab->a", root, root)
        freedom = np.bincount(block, 1 - penalties * variances, len(widths)).clip(1e-12)
        noise = likelihood.noise(coef, freedom.sum())
        if step >= EVIDENCE_STEPS // 3:
            # A Cauchy prior within the block: a term that stands out is shrunk less, and so is less biased.
            standing = (coef**2 / noise + variances) * penalties * scales
            scales = np.where(np.isin(block, sparse_blocks), (1 + standing) / 2, 1.0)
        # MacKay's update. The upper bound keeps some posterior variance in blocks that the data do not call for.
        squares = np.bincount(block, coef**2 / scales, len(widths))
        proposed = (noise * freedom / (squares + 1e-300)).clip(1e-9 * sizes, 4 * sizes)

    return coef.copy(), root, penalties, noise


def _inverse_root(matrix: Matrix) -> Matrix:
    """Return ``R`` with ``R R'`` the inverse of a positive definite matrix."""
    from scipy.linalg import cholesky, lapack

    return lapack.dtrtri(cholesky(matrix, check_finite=False))[0]
