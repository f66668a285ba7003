"""Combining estimates: Rubin's rules over imputations, and heterogeneity across subgroups."""

import numpy as np

from pycausalmargin.core.arrays import Matrix, Vector
from pycausalmargin.core.effect import ChiSquare


def rubin(estimates: Matrix, covariances: Matrix, complete_df: float) -> tuple[Vector, Matrix, Vector, Vector]:
    """Pool (m, k) estimates: their mean, its covariance, degrees of freedom, and the share due to imputation.

    Finite ``complete_df`` gives Barnard and Rubin's degrees of freedom.
    """
    m = len(estimates)
    between = (1 + 1 / m) * np.atleast_2d(np.cov(estimates.T))
    total = covariances.mean(axis=0) + between
    share = between.diagonal() / total.diagonal()
    inverse_df = share**2 / (m - 1)
    if np.isfinite(complete_df):
        inverse_df += (complete_df + 3) / ((complete_df + 1) * complete_df * (1 - share))
    with np.errstate(divide="ignore"):
        return estimates.mean(axis=0), total, 1 / inverse_df, share


def heterogeneity(estimates: Vector, covariance: Matrix, n_groups: int) -> ChiSquare:
    """Wald's test that the stacked estimates are the same in every group."""
    contrasts = np.kron(np.eye(n_groups)[1:] - np.eye(n_groups)[0], np.eye(len(estimates) // n_groups))
    return ChiSquare.of(contrasts @ estimates, contrasts @ covariance @ contrasts.T)
