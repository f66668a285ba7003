"""What the outcome stage is asked for, and what it returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pycausalmargin.core.arrays import Matrix, Vector
from pycausalmargin.core.options import Options, check_choice, check_columns, check_count, check_number, option

RATIO_MEASURES = ("ratio", "odds_ratio", "hazard_ratio")
MEASURES = {
    "numeric": ("difference", "ratio"),
    "binary": ("difference", "ratio", "odds_ratio"),
    "survival": ("hazard_ratio", "rmst", "survival"),
}


@dataclass(frozen=True, kw_only=True)
class Analysis(Options):
    """The options of the outcome stage. None stands for the default of the method and outcome."""

    adjust: str | None = option(None, check_choice, ("none", "linear", "flexible"))
    measure: str | None = option(None, check_choice, ("difference", *RATIO_MEASURES, "rmst", "survival"))
    time: float | None = option(None, check_number, 0, exclusive=True)
    hazard: str | None = option(None, check_choice, ("marginal", "conditional", "within_sets"))
    ties: str = option("efron", check_choice, ("efron", "breslow"))
    strata: tuple[str, ...] | None = option(None, check_columns)
    cov_type: str | None = option(None, check_choice, ("HC0", "model", "bootstrap"))
    n_boot: int = option(500, check_count, 10)

    @property
    def link(self) -> str:
        """The scale on which the measure is a difference."""
        return {"ratio": "log", "odds_ratio": "logit", "hazard_ratio": "log"}.get(str(self.measure), "identity")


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
        Uncertainty that belongs to no row, such as an outcome model's remaining bias.
    model_cov : ndarray of shape (k, k), or None
        The classical covariance, where there is one.
    """

    values: Vector
    influence: Matrix | None = None
    weight_slopes: Matrix | None = None
    extra_cov: Matrix | None = None
    model_cov: Matrix | None = None

    def mapped(self, values: Vector, jacobian: Matrix) -> "Estimate":
        """Carry the estimate through a smooth function, by the delta method."""
        rows = {name: getattr(self, name) for name in ("influence", "weight_slopes")}
        covs = {name: getattr(self, name) for name in ("extra_cov", "model_cov")}
        return replace(
            self,
            values=values,
            **{name: part @ jacobian.T for name, part in rows.items() if part is not None},
            **{name: jacobian @ part @ jacobian.T for name, part in covs.items() if part is not None},
        )


@dataclass(frozen=True, eq=False)
class Effect:
    """One comparison's effect.

    ``estimate`` holds all of the model's parameters (the arms' means on the measure's scale, or regression
    coefficients), and ``contrasts`` turns them into the reported effects, called ``names``.
    """

    names: tuple[str, ...]
    estimate: Estimate
    contrasts: Matrix
    details: Mapping[str, Any] = field(default_factory=dict)

    @property
    def params(self) -> Vector:
        """The reported effects."""
        return self.contrasts @ self.estimate.values


def against_reference(arms: tuple[str, ...]) -> tuple[tuple[str, ...], Matrix]:
    """Name the contrast of each arm with the first, and give its coefficients."""
    identity = np.eye(len(arms))
    return tuple(f"{arm} vs {arms[0]}" for arm in arms[1:]), identity[1:] - identity[0]


@dataclass(frozen=True)
class ChiSquare:
    """A chi-squared test."""

    statistic: float
    df: int
    pvalue: float

    @classmethod
    def of(cls, values: Vector, covariance: Matrix) -> "ChiSquare":
        """Test that normal values have mean zero."""
        from scipy.special import chdtrc

        if not np.isfinite(covariance).all():
            return cls(np.nan, len(values), np.nan)
        statistic = float(values @ np.linalg.pinv(covariance, hermitian=True) @ values)
        df = int(np.linalg.matrix_rank(covariance, hermitian=True))
        return cls(statistic, df, float(chdtrc(df, statistic)) if df else np.nan)

    def __str__(self) -> str:
        return f"chi-squared = {self.statistic:.2f} on {self.df} df, p = {self.pvalue:.3g}"
