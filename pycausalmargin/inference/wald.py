"""Wald intervals and tests."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pycausalmargin.core.arrays import Matrix, Vector
from pycausalmargin.core.options import check_number

_NEARLY_NORMAL = 1e12


@dataclass(frozen=True, eq=False)
class Wald:
    """Named estimates and their covariance. A finite ``df`` gives Student's t in place of the normal."""

    names: Sequence[str]
    params: Vector
    cov: Matrix
    df: Vector | float = np.inf

    @property
    def errors(self) -> Vector:
        """The standard errors."""
        return np.sqrt(self.cov.diagonal().clip(0))

    @property
    def statistics(self) -> Vector:
        """The estimates in standard errors."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.params / self.errors

    @property
    def pvalues(self) -> Vector:
        """Two-sided p-values."""
        from scipy.special import ndtr, stdtr

        size = -np.abs(self.statistics)
        return 2 * np.where(np.isfinite(self.df), stdtr(np.minimum(self.df, _NEARLY_NORMAL), size), ndtr(size))

    def critical(self, alpha: float) -> Vector:
        """How many standard errors an interval spans on each side."""
        from scipy.special import ndtri, stdtrit

        level = 1 - check_number("alpha", alpha, 0, 1, exclusive=True) / 2
        return np.where(np.isfinite(self.df), stdtrit(np.minimum(self.df, _NEARLY_NORMAL), level), ndtri(level))

    def limits(self, alpha: float) -> Matrix:
        """A row of lower and upper limits for each estimate."""
        return self.params[:, None] + np.outer(self.critical(alpha) * self.errors, [-1, 1])
