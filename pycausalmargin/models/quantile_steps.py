"""Covariates' quantile groups, which let a linear model follow a whole distribution."""

import numpy as np

from pycausalmargin.core.arrays import Index, Matrix
from pycausalmargin.core.covariates import Covariates

_MOST_CUTS = 9  # deciles
_MOST_STEPS = 100  # over all covariates, since a fit costs the square of its width


def quantile_groups(covariates: Covariates, reference: Index) -> Matrix:
    """For each row and each column with more than two values, how many quantiles of the ``reference`` rows it exceeds.

    The quantiles are deciles, or coarser where there are many columns. Those that coincide count once.
    """
    graded = np.flatnonzero(~covariates.is_binary)
    n_cuts = min(_MOST_CUTS, _MOST_STEPS // max(len(graded), 1))
    places = np.arange(1, n_cuts + 1) * len(reference) // (n_cuts + 1)
    groups = np.zeros((len(graded) if n_cuts else 0, len(covariates.values)), dtype=np.uint8)
    for column, group in zip(graded, groups, strict=False):
        x = covariates.values[:, column]
        for cut in np.unique(np.sort(x[reference])[places]):
            group += x > cut
    return np.ascontiguousarray(groups.T)


def as_steps(groups: Matrix, n_cuts: Index) -> Matrix:
    """Indicators of exceeding each of the first ``n_cuts`` quantiles of each column, side by side."""
    column = np.repeat(np.arange(len(n_cuts)), n_cuts)
    return groups[:, column] > np.arange(len(column)) - np.searchsorted(column, column)
