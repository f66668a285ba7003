"""The best linear projection of the conditional effect on chosen terms (Semenova and Chernozhukov 2021)."""

from dataclasses import dataclass

import numpy as np

from pycausalmargin.core.arrays import Matrix, Vector, gram, sum_by
from pycausalmargin.core.covariates import independent_columns
from pycausalmargin.core.effect import ChiSquare, Estimate
from pycausalmargin.core.errors import DataError
from pycausalmargin.core.weighted_sample import WeightedSample
from pycausalmargin.inference.intervals import Intervals
from pycausalmargin.inference.sandwich import Sandwich

_MOST_LEVERAGE = 1 - 1e-6  # a row with more has a coefficient to itself


@dataclass(frozen=True, eq=False)
class Projection:
    """A regression of the doubly robust scores on terms whose first column is the intercept."""

    estimate: Estimate
    sandwich: Sandwich
    influence: Matrix
    cov: Matrix
    design_df: float

    @classmethod
    def of(cls, means: Estimate, contrast: Vector, terms: Matrix, sandwich: Sandwich) -> "Projection":
        """Project one ``contrast`` of the arms' corrected ``means``. It averages to that contrast."""
        estimate = _regress_scores(
            means.mapped(contrast[None] @ means.values, contrast[None]), terms, sandwich.weighted
        )
        _refuse_unseen(sandwich.weighted, contrast, terms)
        influence = sandwich.influence(estimate)
        assert influence is not None
        df = max(sandwich.df(contrast[None])[0] - (terms.shape[1] - 1), 1)
        return cls(estimate, sandwich, influence, sandwich.covariance(estimate, influence), df)

    def intervals(self, names: list[str], combinations: Matrix) -> Intervals:
        """Linear combinations of the coefficients, one in each row.

        A subgroup's figure may rest on a few large scores, so the degrees of freedom are at most Satterthwaite's
        for the sum of their squares.
        """
        design, df = self.sandwich.weighted.sample.sampling_design, []
        totals = sum_by(design.units, self.influence)
        for combination in combinations:
            squares = (totals @ combination) ** 2
            df.append(2 * squares.sum() ** 2 / max(len(squares) * squares.var(), 1e-300))
        cov = combinations @ self.cov @ combinations.T
        return Intervals(names, combinations @ self.estimate.values, cov, np.clip(df, 1, self.design_df))


def joint_test(slopes: Intervals) -> ChiSquare:
    """Wald's test that all are zero, as an F test on the harmonic mean of their degrees of freedom."""
    df = float(len(slopes.df) / (1 / slopes.df).sum())
    scale = np.maximum(slopes.errors, 1e-300)
    return ChiSquare.of(slopes.params / scale, slopes.cov / np.outer(scale, scale), df)


def _regress_scores(effect: Estimate, terms: Matrix, weighted: WeightedSample) -> Estimate:
    """A row's score is its part in the effect through its weight, plus that through its place in the population."""
    assert effect.influence is not None
    assert effect.weight_slopes is not None
    assert effect.population_slopes is not None
    population, by_weight = weighted.population, effect.weight_slopes[:, 0]
    by_population = effect.population_slopes[:, 0] + population * effect.values[0]
    loadings = terms @ np.linalg.inv(gram(terms, population))
    coef, leverage = (by_weight + by_population) @ loadings, population * np.einsum("ic,ic->i", loadings, terms)
    if leverage.max() > _MOST_LEVERAGE:
        raise DataError("One row of the target population has a term to itself. Merge rare levels, or use fewer terms.")
    by_population -= population * (terms @ coef)
    influence = loadings * ((by_weight + by_population) / (1 - leverage))[:, None]
    # What fitting the outcome model adds is known for the average effect, which only the intercept can carry.
    intercept = np.eye(len(coef))[:1]
    influence += (effect.influence - effect.weight_slopes - effect.population_slopes) @ intercept
    extra_cov = None if effect.extra_cov is None else intercept.T @ effect.extra_cov @ intercept
    return Estimate(
        coef, influence, loadings * by_weight[:, None], extra_cov, population_slopes=loadings * by_population[:, None]
    )


def _refuse_unseen(weighted: WeightedSample, contrast: Vector, terms: Matrix) -> None:
    for arm in np.flatnonzero(contrast):
        if len(independent_columns(gram(terms, weighted.shares[arm]))) < terms.shape[1]:
            raise DataError(
                f"The weighted rows{weighted.sample.with_arm(int(arm))} lack a level or a range of these terms, so "
                "the effect there is unknown. Merge rare levels, or use fewer terms."
            )
