"""The flexible outcome model: a block ridge regression on smooth terms, joined by the breaks that the data show."""

import numpy as np

from pycausalmargin.core.arrays import Index, Matrix, Vector, chunks
from pycausalmargin.core.study import assign_folds
from pycausalmargin.models.breaks import Axes, BreakSearch, Term, WithBreaks, evaluate
from pycausalmargin.models.features import POLYNOMIAL_BLOCKS, Features
from pycausalmargin.models.regression import Regression, fit_linear
from pycausalmargin.models.ridge import fit_block_ridge

_FOLDS = 5
_FEWEST_FOR_RIDGE = 6
_FEWEST_FOR_BREAKS = 40
_SEARCHES = 2  # the first runs against penalties that the missing terms have distorted


def fit_flexible(
    x: Matrix, y: Vector, population: Matrix, *, units: Index | None, seed: int, n_free: int = 0
) -> Regression:
    """Fit the model to standardised rows in a canonical order.

    Parameters
    ----------
    population : ndarray of shape (m, p)
        A random sample of the rows where predictions matter.
    units : ndarray or None
        Rows of one unit are held out together.
    n_free : int
        How many leading columns enter linearly and without a penalty.
    """
    folds = None if units is None else assign_folds(len(y), units, _FOLDS, seed)
    if len(y) < _FEWEST_FOR_RIDGE or np.ptp(y) == 0 or (folds is not None and folds.max() == 0):
        return fit_linear(x * (np.arange(x.shape[1]) < n_free), y, np.ones(len(y)))
    smooth = Features.on(x, y, n_free, population)
    widths = [block.shape[1] for block in smooth.blocks(x[:1])]
    training = np.empty((len(x), sum(widths)))
    for part in chunks(len(x), sum(widths), 1 << 19):
        training[part] = smooth(x[part])
    ridge = fit_block_ridge(smooth, training, widths, y, folds, POLYNOMIAL_BLOCKS)
    if len(y) < _FEWEST_FOR_BREAKS:
        return ridge

    axes = Axes.on(smooth, x, y)
    search = BreakSearch(axes, x, y, units)
    terms: list[Term] = []
    for _ in range(_SEARCHES):
        known, terms = terms, search.extend(terms, ridge)
        if terms == known:
            break
        training = np.hstack([training, evaluate(terms[len(known) :], search.columns).T])
        sparse_blocks = (*POLYNOMIAL_BLOCKS, len(widths))
        ridge = fit_block_ridge(WithBreaks(axes, terms), training, [*widths, len(terms)], y, folds, sparse_blocks)
    return ridge
