"""Ridge regression with a penalty for each block of features, chosen by marginal likelihood."""

from collections.abc import Callable, Sequence

import numpy as np

from pycausalmargin.core.arrays import Index, Matrix, Vector, chunks
from pycausalmargin.models.regression import Regression

_EVIDENCE_STEPS = 10


def fit_block_ridge(
    features: Callable[[Matrix], Matrix],
    training: Matrix,
    widths: list[int],
    y: Vector,
    folds: Index | None,
    sparse_blocks: Sequence[int],
) -> Regression:
    """Fit the features ``training``, which come in blocks of the given ``widths``.

    The first block starts with the intercept and is not penalised. The fitted values leave out one row at a
    time, or one fold at a time if ``folds`` is given. In ``sparse_blocks`` a few terms may dominate.
    """
    response = y - y.mean()
    information, moments = training.T @ training, training.T @ response
    coef, root, penalties, noise = _maximise_evidence(information, moments, response, widths, sparse_blocks)
    leverage = np.empty(len(y))
    for part in chunks(len(y), len(coef), 1 << 19):
        whitened = training[part] @ root
        leverage[part] = np.minimum(np.einsum("ic,ic->i", whitened, whitened), 0.999)
    residual = (response - training @ coef) / (1 - leverage)
    if folds is not None:
        for rows in folds == np.unique(folds)[:, None]:
            held = training[rows]
            others = information - held.T @ held + np.diag(penalties)
            residual[rows] = response[rows] - held @ np.linalg.solve(others, moments - held.T @ response[rows])
    coef[0] += y.mean()
    return Regression(
        features, training, np.ones(len(y)), y - residual, coef, root @ root.T, noise * penalties, leverage
    )


def _maximise_evidence(
    information: Matrix, moments: Vector, y: Vector, widths: list[int], sparse_blocks: Sequence[int]
) -> tuple[Vector, Matrix, Vector, float]:
    """Return the coefficients, a root of the penalised inverse, each column's penalty and the noise variance."""
    block, total = np.repeat(np.arange(len(widths)), widths), y @ y
    sizes = np.bincount(block, np.diag(information) - information[0] ** 2 / len(y), len(widths)) + 1e-3 * len(y)
    proposed, scales = 3 * sizes / len(y), np.ones(len(block))
    for step in range(_EVIDENCE_STEPS):
        penalties = np.append(1e-10 * len(y), proposed[1:])[block] / scales
        root = _inverse_root(information + np.diag(penalties))
        coef, doubt = root @ (moments @ root), np.einsum("ab,ab->a", root, root)
        freedom = np.bincount(block, 1 - penalties * doubt, len(widths)).clip(1e-12)
        left = max(total - coef @ (2 * moments - information @ coef), 1e-12 * total)
        noise = left / max(len(y) - freedom.sum(), 1.0)
        if step >= _EVIDENCE_STEPS // 3:
            # A Cauchy prior within the block: a term that stands out is shrunk less, and so is less biased.
            standing = (coef**2 / noise + doubt) * penalties * scales
            scales = np.where(np.isin(block, sparse_blocks), (1 + standing) / 2, 1.0)
        # MacKay's update. The upper bound keeps some doubt about blocks that the data do not call for.
        squares = np.bincount(block, coef**2 / scales, len(widths))
        proposed = (noise * freedom / (squares + 1e-300)).clip(1e-9 * sizes, 4 * sizes)

    return coef, root, penalties, noise


def _inverse_root(matrix: Matrix) -> Matrix:
    """Return ``R`` with ``R R'`` the inverse of a positive definite matrix."""
    from scipy.linalg import cholesky, lapack

    return lapack.dtrtri(cholesky(matrix, check_finite=False))[0]
