"""Survival curves and tests of a finished result."""

from dataclasses import replace
from functools import partial

import numpy as np

from pycausalmargin.core.arrays import Matrix, Vector
from pycausalmargin.core.effect import ChiSquare, Estimate
from pycausalmargin.core.errors import UnsupportedError, collect
from pycausalmargin.core.study import Study
from pycausalmargin.core.weighting import Weighting
from pycausalmargin.diagnostics.survival_tests import log_rank, proportional_hazards, robust_log_rank
from pycausalmargin.inference.sandwich import sandwich, total_influence
from pycausalmargin.models.kaplan_meier import KaplanMeier
from pycausalmargin.outcomes.hazards import tilted
from pycausalmargin.pipeline.variance import Result, has_equal_weights


def _covariance(
    influence: Matrix, sample: Study, weighting: Weighting, focal: int | None, *, fixed_weights: bool = False
) -> Matrix:
    """The sandwich as R's survival computes it, with no small-sample factor."""
    total = total_influence(Estimate(influence[0], influence), weighting, fixed_weights=fixed_weights)
    assert total is not None
    return sandwich(total, sample, weighting.sets, focal, scale_clusters=False, scale_sets=False)


class SurvivalCurves:
    """Each arm's Kaplan-Meier curve under some weights."""

    def __init__(self, sample: Study, weighting: Weighting, focal: int | None = None) -> None:
        self.sample, self.weighting, self.focal = sample, weighting, focal
        self.rows = [np.flatnonzero(own) for own in sample.in_arm]
        weights = weighting.weights * sample.sampling
        self.curves = [KaplanMeier(sample.observed.take(rows), weights[rows]) for rows in self.rows]

    def errors(self, arm: int, times: Vector) -> Vector:
        """Standard errors that allow for fitted weights, clusters and matched sets."""
        curve, errors = self.curves[arm], []
        for part in np.array_split(times, 1 + len(times) * len(self.sample) // 4_000_000 if len(times) > 1 else 1):
            influence = np.zeros((len(self.sample), len(part)), order="F")
            for column, time in zip(influence.T, part, strict=True):
                column[self.rows[arm]] = curve.weights * curve.summary("survival", time)[1]
            errors += list(_covariance(influence, self.sample, self.weighting, self.focal).diagonal())
        return np.sqrt(errors)

    def at_risk(self, arm: int, times: Vector) -> Vector:
        """The number of rows with weight that are at risk just before each time."""
        outcome, used = self.curves[arm].outcome, self.curves[arm].weights > 0
        gone = np.searchsorted(np.sort(outcome.values[used]), times)
        return (used.sum() if outcome.entry is None else np.searchsorted(np.sort(outcome.entry[used]), times)) - gone


def survival_curves(result: Result, outcome_study: Study | None = None) -> SurvivalCurves:
    """The adjusted curves, or with ``outcome_study`` the crude ones of all the comparison's rows.

    A corrected estimate gets curves under weights tilted to mean balance, since raw weights would undo it.
    """
    comparison, analysis = result.comparison, result.analysis
    if comparison.sample.observed.kind != "survival" or comparison.sample.kind == "dose":
        raise UnsupportedError("Survival curves need a Surv() outcome and arms.")
    if outcome_study is not None:
        outcome = outcome_study.observed.take(comparison.eligible)
        whole = replace(comparison.whole, outcome=outcome).take(np.flatnonzero(~np.isnan(outcome.values)))
        return SurvivalCurves(whole, Weighting(np.ones(len(whole))))
    weighting = comparison.weighting
    if analysis.adjust != "none" and analysis.hazard != "marginal" and comparison.target.estimand != "ATO":
        with collect(relay=False):
            weighting = tilted(comparison.sample, comparison.target, weighting, "linear")
    return SurvivalCurves(comparison.sample, weighting, comparison.target.focal)


def _score_sandwich(result: Result, rows: Vector, scores: Matrix) -> Matrix:
    sample, weighting = result.comparison.sample, result.comparison.weighting
    influence = np.zeros((len(sample), scores.shape[1]))
    influence[rows] = scores
    is_fixed = result.analysis.hazard == "within_sets"
    return _covariance(influence, sample, weighting, result.comparison.target.focal, fixed_weights=is_fixed)


def log_rank_test(result: Result) -> ChiSquare:
    """Within sets or unweighted, the classical test; otherwise the weighted test with a robust variance."""
    if result.analysis.hazard not in ("marginal", "within_sets") or result.comparison.sample.kind == "dose":
        raise UnsupportedError("The log-rank test goes with a marginal or within-set hazard ratio of arms.")
    model = result.effect.details["cox"]
    in_arm = result.comparison.sample.in_arm[:, model.rows]
    if has_equal_weights(result.comparison, result.analysis):
        return log_rank(model.outcome, in_arm, model.strata)
    return robust_log_rank(
        model.outcome, in_arm, model.strata, model.weights, partial(_score_sandwich, result, model.rows)
    )


def hazards_test(result: Result, transform: str = "km") -> ChiSquare:
    """Test that the treatment's hazard ratio is constant."""
    if result.analysis.measure != "hazard_ratio":
        raise UnsupportedError("The proportional-hazards test needs a hazard ratio.")
    model = result.effect.details["cox"]
    robust = (
        None if has_equal_weights(result.comparison, result.analysis) else partial(_score_sandwich, result, model.rows)
    )
    return proportional_hazards(model.fit, model.outcome, np.arange(model.n_treatment), transform, robust)
