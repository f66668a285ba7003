"""Indicators of covariates' quantile groups, which let a linear model follow a whole distribution."""

import numpy as np

from pycausalmargin.core.arrays import Index, Matrix
from pycausalmargin.core.covariates import Covariates

_MOST_CUTS = 9  # deciles
_MOST_STEPS = 100  # over all covariates, since a fit costs the square of its width


def quantile_steps(covariates: Covariates, rows: Index, reference: Index) -> Matrix:
    """For ``rows``, whether each column with more than two values exceeds each quantile of the ``reference`` rows.

    The quantiles are deciles, or coarser where there are many columns. Those that coincide count once.
    """
    graded = np.flatnonzero(~covariates.is_binary)
    n_cuts = min(_MOST_CUTS, _MOST_STEPS // max(len(graded), 1))
    places = np.arange(1, n_cuts + 1) * len(reference) // (n_cuts + 1)
    steps = [np.empty((0, len(rows)), dtype=bool)]
    for column in graded if n_cuts else ():
        x = covariates.values[:, column]
        cuts = np.unique(np.sort(x[reference])[places])
        steps.append(x[rows] > cuts[cuts < covariates.range[1][column], None])
    return np.vstack(steps).T
