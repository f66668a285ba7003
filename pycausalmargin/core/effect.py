"""Estimates with their influence values, and tests."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from pycausalmargin.core.arrays import Matrix, Vector

_BY_ROW = ("influence", "weight_slopes", "population_slopes")
_COVARIANCES = ("extra_cov", "model_cov")


@dataclass(frozen=True, eq=False)
class Estimate:
    """Estimates with what their variance needs.

    Attributes
    ----------
    values : ndarray of shape (k,)
    influence : ndarray of shape (n, k), or None
        Each row's contribution to the error, with the weights held fixed.
    weight_slopes : ndarray of shape (n, k), or None
        Derivatives in the log weights, where they differ from ``influence``.
    extra_cov : ndarray of shape (k, k), or None
        Uncertainty that belongs to no row, such as the posterior variance of an outcome model's bias.
    model_cov : ndarray of shape (k, k), or None
        The classical covariance, where there is one.
    population_slopes : ndarray of shape (n, k), or None
        Derivatives in the log of each row's share of the target population.
    """

    values: Vector
    influence: Matrix | None = None
    weight_slopes: Matrix | None = None
    extra_cov: Matrix | None = None
    model_cov: Matrix | None = None
    population_slopes: Matrix | None = None

    def mapped(self, values: Vector, jacobian: Matrix) -> "Estimate":
        """Carry the estimate through a smooth function, by the delta method."""
        parts = {name: part for name, part in vars(self).items() if part is not None}
        return Estimate(
            values,
            **{name: parts[name] @ jacobian.T for name in _BY_ROW if name in parts},
            **{name: jacobian @ parts[name] @ jacobian.T for name in _COVARIANCES if name in parts},
        )

    @classmethod
    def stacked(cls, estimates: Sequence["Estimate"]) -> "Estimate":
        """Join estimates of one kind. The covariances that belong to no row are taken to be independent."""
        parts = {name: [vars(each)[name] for each in estimates] for name in vars(estimates[0])}
        parts = {name: own for name, own in parts.items() if own[0] is not None}
        return cls(
            **{name: block_diag(*own) if name in _COVARIANCES else np.hstack(own) for name, own in parts.items()}
        )


def against_reference(arms: tuple[str, ...]) -> tuple[tuple[str, ...], Matrix]:
    """Name the contrast of each arm with the first, and give its coefficients."""
    identity = np.eye(len(arms))
    return tuple(f"{arm} vs {arms[0]}" for arm in arms[1:]), identity[1:] - identity[0]


@dataclass(frozen=True)
class ChiSquare:
    """A chi-squared test. With a finite ``denominator_df``, the p-value is that of the matching F test."""

    statistic: float
    df: int
    pvalue: float
    denominator_df: float = np.inf

    @classmethod
    def of(cls, values: Vector, covariance: Matrix, denominator_df: float = np.inf) -> "ChiSquare":
        """Test that normal values have mean zero."""
        from scipy.special import chdtrc, fdtrc

        if not np.isfinite(covariance).all():
            return cls(np.nan, len(values), np.nan)
        statistic = float(values @ np.linalg.pinv(covariance, hermitian=True) @ values)
        df = int(np.linalg.matrix_rank(covariance, hermitian=True))
        if not df:
            return cls(statistic, df, np.nan)
        pvalue = chdtrc(df, statistic) if np.isinf(denominator_df) else fdtrc(df, denominator_df, statistic / df)
        return cls(statistic, df, float(pvalue), denominator_df)

    def __str__(self) -> str:
        if np.isinf(self.denominator_df):
            return f"chi-squared = {self.statistic:.2f} on {self.df} df, p = {self.pvalue:.3g}"
        return (
            f"F = {self.statistic / self.df:.2f} on {self.df} and {self.denominator_df:.3g} df, p = {self.pvalue:.3g}"
        )
