"""Combining estimates: Rubin's rules over imputations, and heterogeneity across subgroups."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pycausalmargin.core.arrays import Matrix, Vector
from pycausalmargin.core.effect import ChiSquare
from pycausalmargin.inference.intervals import Intervals
from pycausalmargin.inference.proportions import ProportionContrast, Proportions

_NO_SPREAD = 1e-12  # statistics that agree to rounding error


def rubin(estimates: Matrix, covariances: Matrix, complete_df: Vector) -> tuple[Vector, Matrix, Vector, Vector]:
    """Pool (m, k) estimates: their mean, its covariance, degrees of freedom, and the share due to imputation.

    A finite ``complete_df`` gives Barnard and Rubin's degrees of freedom.
    """
    m = len(estimates)
    if m == 1:
        return estimates[0], covariances[0], complete_df, np.zeros(len(complete_df))
    between = (1 + 1 / m) * np.atleast_2d(np.cov(estimates.T))
    within = covariances.mean(axis=0)
    df, share = imputation_df(within.diagonal(), between.diagonal(), m, complete_df)
    return estimates.mean(axis=0), within + between, df, share


def imputation_df(within: Vector, between: Vector, m: int, complete_df: Vector) -> tuple[Vector, Vector]:
    """Degrees of freedom, and the share of the variance due to imputation. ``between`` has its factor 1 + 1 / m."""
    with np.errstate(divide="ignore", invalid="ignore"):
        share = np.where(between > 0, between / (within + between), 0)
        observed_df = (1 - 2 / (complete_df + 3)) * complete_df * (1 - share)
        return 1 / (share**2 / (m - 1) + 1 / observed_df), share


def pool(parts: Sequence[Intervals]) -> tuple[Intervals, Vector]:
    """Pool the estimates of imputed data sets. Also returns the share of each variance that is due to imputation."""
    if len(parts) == 1:
        return parts[0], np.zeros(len(parts[0].params))
    params, covs, dfs = (np.array([getattr(part, name) for part in parts]) for name in ("params", "cov", "df"))
    values, cov, df, share = rubin(params, covs, dfs.min(axis=0))
    few_events = {
        at: _pool_contrasts([part.few_events[at] for part in parts if at in part.few_events], share[at])
        for at in range(len(values))
        if 2 * sum(at in part.few_events for part in parts) > len(parts)
    }
    return Intervals(parts[0].names, values, cov, df, few_events), share


def _pool_contrasts(contrasts: Sequence[ProportionContrast], share: float) -> ProportionContrast:
    """Average the risks, and take the variance due to imputation out of their effective sizes."""
    values, sizes, df = np.mean([[each.pair.values, each.pair.sizes, each.pair.df] for each in contrasts], axis=0)
    correlation = float(np.mean([each.correlation for each in contrasts]))
    return replace(contrasts[0], pair=Proportions(values, sizes * (1 - share), df), correlation=correlation)


def pool_proportions(parts: Sequence[Proportions], errors: Sequence[Vector]) -> tuple[Proportions, Vector]:
    """Pool risks, and their standard errors, on their own scale. Their limits then stay within 0 to 1."""
    values, sizes, dfs = (np.array([getattr(part, name) for part in parts]) for name in ("values", "sizes", "df"))
    pooled, cov, df, share = rubin(values, np.array([np.diag(own**2) for own in errors]), dfs.min(axis=0))
    return Proportions(pooled, sizes.mean(axis=0) * (1 - share), df), np.sqrt(cov.diagonal())


def pool_tests(tests: Sequence[ChiSquare]) -> ChiSquare:
    """Pool chi-squared statistics into an F test, by the rule called D2 (Li, Meng, Raghunathan and Rubin 1991)."""
    from scipy.special import fdtrc

    m, k, statistics = len(tests), tests[0].df, np.array([test.statistic for test in tests])
    increase = 0.0 if m == 1 else (1 + 1 / m) * np.sqrt(statistics).var(ddof=1)
    if increase < _NO_SPREAD or not k:
        return tests[0]
    ratio = float(np.maximum(statistics.mean() / k - increase * (m + 1) / (m - 1), 0) / (1 + increase))
    df = min(k ** (-3 / m) * (m - 1) * (1 + 1 / increase) ** 2, *(test.denominator_df for test in tests))
    return ChiSquare(k * ratio, k, float(fdtrc(k, df, ratio)), float(df))


def heterogeneity(estimates: Vector, covariance: Matrix, n_groups: int, df: float) -> ChiSquare:
    """Wald's test that the stacked estimates are the same in every group."""
    contrasts = np.kron(np.eye(n_groups)[1:] - np.eye(n_groups)[0], np.eye(len(estimates) // n_groups))
    return ChiSquare.of(contrasts @ estimates, contrasts @ covariance @ contrasts.T, df)
