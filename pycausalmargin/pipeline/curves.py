"""Survival curves, dose-response curves and the tests that go with them, from a finished result."""

from dataclasses import replace
from functools import partial

import numpy as np

from pycausalmargin.core.arrays import Matrix, Vector, chunks
from pycausalmargin.core.effect import ChiSquare, Estimate
from pycausalmargin.core.errors import InputError, UnsupportedError, collect
from pycausalmargin.core.study import Study
from pycausalmargin.core.weighting import Weighting
from pycausalmargin.diagnostics.survival_tests import log_rank, proportional_hazards, robust_log_rank
from pycausalmargin.inference.sandwich import sandwich, total_influence
from pycausalmargin.models.glm import inverse_link
from pycausalmargin.models.kaplan_meier import KaplanMeier
from pycausalmargin.outcomes.dose import LINKS, dose_columns
from pycausalmargin.outcomes.survival import tilted
from pycausalmargin.pipeline.estimate import Result, has_equal_weights

_BAND_DRAWS = 20_000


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
            total = total_influence(Estimate(part, influence), self.weighting, fixed_weights=False)
            assert total is not None
            errors += list(
                sandwich(
                    total, self.sample, self.weighting.sets, self.focal, scale_clusters=False, scale_sets=False
                ).diagonal()
            )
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
    total = total_influence(
        Estimate(scores[0], influence), weighting, fixed_weights=result.analysis.hazard == "within_sets"
    )
    assert total is not None
    return sandwich(
        total, sample, weighting.sets, result.comparison.target.focal, scale_clusters=False, scale_sets=False
    )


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


def dose_rows(result: Result, doses: Vector) -> Matrix:
    """The model's rows at some doses. A Cox model's are relative to the median dose."""
    sample = result.comparison.sample
    if sample.kind != "dose":
        raise UnsupportedError("This needs a fit from dose_response().")
    low, high = sample.treatment.min(), sample.treatment.max()
    if not ((doses >= low) & (doses <= high)).all():
        raise InputError(f"Doses must lie in the observed range of {sample.treatment_name}, {low:g} to {high:g}.")
    if "basis" in result.effect.details:
        return np.asarray(result.effect.details["basis"](doses))
    return dose_columns(sample, doses) - dose_columns(sample, np.median(sample.treatment)[None])


def dose_curve(result: Result, doses: Vector, alpha: float, critical: float) -> dict[str, Vector]:
    """The curve, with pointwise limits at ``critical`` standard errors and a band that covers all the doses at once."""
    from scipy.special import ndtri

    rows = dose_rows(result, doses)
    score, errors = (
        rows @ result.effect.estimate.values,
        np.sqrt(np.einsum("ga,ab,gb->g", rows, result.cov, rows).clip(0)),
    )
    scales, axes = np.linalg.eigh(result.cov)
    directions = rows @ (axes * np.sqrt(scales.clip(0))) / np.where(errors > 0, errors, 1)[:, None]
    noise = np.random.default_rng(0).standard_normal((len(scales), _BAND_DRAWS))
    largest = np.max([np.abs(directions[part] @ noise).max(axis=0) for part in chunks(len(doses), _BAND_DRAWS)], axis=0)
    widest = critical * max(np.quantile(largest, 1 - alpha) / ndtri(1 - alpha / 2), 1)
    link = LINKS.get(str(result.analysis.measure), "identity")
    steps = {"estimate": 0, "conf_low": -critical, "conf_high": critical, "band_low": -widest, "band_high": widest}
    curve = {name: inverse_link(score + step * errors, link)[0] for name, step in steps.items()}
    return {
        "dose": doses,
        "estimate": curve.pop("estimate"),
        "std_error": errors * inverse_link(score, link)[1],
        **curve,
    }
