"""The flexible outcome model: a block ridge regression on smooth terms, joined by the breaks that the data show."""

import numpy as np

from pycausalmargin.core.arrays import Index, Matrix, Vector, chunks
from pycausalmargin.core.sampling import assign_folds
from pycausalmargin.models.breaks import Axes, BreakSearch, Term, WithBreaks, evaluate
from pycausalmargin.models.features import POLYNOMIAL_BLOCKS, Features
from pycausalmargin.models.likelihoods import LeastSquares, Likelihood
from pycausalmargin.models.regression import Regression, fit_linear
from pycausalmargin.models.ridge import BlockRidge

_FOLDS = 5
_FEWEST_FOR_RIDGE = 6
_FEWEST_FOR_BREAKS = 40
_SEARCHES = 2  # the first runs against penalties that the missing terms have distorted


def folds_of_units(units: Index | None, seed: int) -> Index | None:
    """Folds that hold out the rows of one unit together; None to leave out one row at a time."""
    folds = None if units is None else assign_folds(len(units), units, _FOLDS, seed)
    return folds if folds is not None and folds.max() > 0 else None


def fit_flexible(
    x: Matrix, y: Vector, weights: Vector, population: Matrix, *, units: Index | None, seed: int, n_free: int = 0
) -> Regression:
    """Fit the model of a mean. The arguments are those of `fit_flexible_likelihood`."""
    if len(y) < _FEWEST_FOR_RIDGE or np.ptp(y) == 0 or (units is not None and np.ptp(units) == 0):
        return fit_linear(x * (np.arange(x.shape[1]) < n_free), y, weights)
    return fit_flexible_likelihood(x, LeastSquares(y, weights), population, units=units, seed=seed, n_free=n_free)


def fit_flexible_likelihood(
    x: Matrix, likelihood: Likelihood, population: Matrix, *, units: Index | None, seed: int, n_free: int = 0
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
    folds = folds_of_units(units, seed)
    smooth = Features.on(x, likelihood.response, n_free, population)
    widths = [block.shape[1] for block in smooth.blocks(x[:1])]
    training = np.empty((len(x), sum(widths)))
    for part in chunks(len(x), sum(widths)):
        training[part] = smooth(x[part])
    solver = BlockRidge(likelihood, folds, (*POLYNOMIAL_BLOCKS, len(widths)))
    ridge = solver.fit(smooth, training, widths)
    if likelihood.size < _FEWEST_FOR_BREAKS:
        return ridge

    axes = Axes.on(smooth, x, likelihood.response)
    search = BreakSearch(axes, x, likelihood, units)
    terms: list[Term] = []
    for _ in range(_SEARCHES):
        known, terms = terms, search.extend(terms, ridge)
        if terms == known:
            break
        training = np.hstack([training, evaluate(terms[len(known) :], search.columns).T])
        ridge = solver.fit(WithBreaks(axes, terms), training, [*widths, len(terms)])
    return ridge
