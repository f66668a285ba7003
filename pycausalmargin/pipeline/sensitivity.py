"""Sensitivity analyses of a finished result, each as a list of table rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pycausalmargin.core.arrays import Matrix
from pycausalmargin.core.effect import RATIO_MEASURES
from pycausalmargin.inference.sensitivity import RosenbaumBounds, as_risk_ratio, e_value, mean_ranges
from pycausalmargin.models.cox import risk_sets
from pycausalmargin.models.glm import logit
from pycausalmargin.pipeline.dose_curves import dose_rows
from pycausalmargin.pipeline.variance import Result

Rows = list[dict[str, Any]]
_RARE = 0.15


def e_values(result: Result, critical: float) -> Rows:
    """E-values of each effect and of its interval's nearer limit. For a dose, of the contrast of its quartiles."""
    sample = result.comparison.sample
    effect = result.effect
    measure = str(result.analysis.measure)
    outcome, values, cov = sample.observed, effect.estimate.values, result.cov
    names = effect.names
    contrasts = effect.contrasts
    ends = np.eye(len(values))
    if sample.kind == "dose":
        quartiles = np.quantile(sample.treatment, [0.25, 0.75])
        ends = dose_rows(result, quartiles)
        names = (f"{sample.treatment_name} {quartiles[1]:g} vs {quartiles[0]:g}",)
        contrasts = ends[1:] - ends[:1]
    # A difference in risk, or in time lost, is judged by the ratio of the same two quantities.
    limit = {"survival": 1.0, "rmst": result.analysis.time}.get(measure)
    risks = ends @ values if limit is None else limit - ends @ values
    if measure not in RATIO_MEASURES and outcome.kind != "numeric" and (risks > 0).all():
        pairs = np.eye(len(ends))[1:] - np.eye(len(ends))[0]
        effects = pairs @ np.log(risks)
        contrasts = pairs @ (ends / risks[:, None])
        scale = "ratio"
    elif measure in RATIO_MEASURES:
        effects, scale = contrasts @ values, measure
    else:
        spread = outcome.values.std() if outcome.kind != "survival" else float(limit or 1) / 2
        effects = contrasts @ values / spread
        contrasts = contrasts / spread
        scale = "standardised"
    is_rare = bool((outcome.values if outcome.event is None else outcome.event).mean() < _RARE)
    rows = []
    errors = np.sqrt(np.einsum("ka,ab,kb->k", contrasts, cov, contrasts))
    for name, value, error in zip(names, effects, errors, strict=True):
        ratio = as_risk_ratio(value, scale, is_rare=is_rare)
        nearer = as_risk_ratio(np.maximum(abs(value) - critical * error, 0), scale, is_rare=is_rare)
        rows.append({"term": name, "risk_ratio": ratio, "e_value": e_value(ratio), "e_value_interval": e_value(nearer)})
    return rows


def rosenbaum_bounds(result: Result, gammas: Sequence[float]) -> Rows:
    """Bounds on the two-sided p-value of no effect in matched sets; survival times get log-rank scores."""
    sample, sets = result.comparison.sample, result.comparison.weighting.sets
    if sets is None or sample.kind != "binary":
        return []
    scores = sample.observed.values
    if sample.observed.event is not None:
        risk = risk_sets(sample.observed)
        hazard = np.bincount(risk.slot)[:, None] / risk.at_risk(np.ones((len(sample), 1)))
        scores = sample.observed.event - risk.exposure(hazard)[:, 0]
    sides = [RosenbaumBounds(sign * scores, sample.in_arm[1], sets) for sign in (1, -1)]
    return [
        {"term": result.effect.names[0], "gamma": g, "p_value": min(2 * min(side.pvalue(g) for side in sides), 1)}
        for g in gammas
    ]


def marginal_bounds(result: Result, gammas: Sequence[float]) -> Rows:
    """The range of the estimate when true and fitted odds of treatment differ by up to a factor gamma.

    These are the bounds of Zhao, Small and Bhattacharya (2019) for weighted means, moved by any correction.
    """
    comparison, effect = result.comparison, result.effect
    sample, target = comparison.sample, comparison.target
    if "means" not in effect.details or target.estimand == "ATO":
        return []
    y, means, rows = effect.details["values"], effect.details["means"], []
    link: Any = {"ratio": np.log, "odds_ratio": logit}.get(str(result.analysis.measure), np.asarray)
    limits = (0, 1) if sample.observed.kind == "binary" else (-np.inf, np.inf)

    def reach(arm: int) -> Matrix:
        if arm == target.focal:
            return np.full((len(gammas), 2), means[arm])
        own = np.flatnonzero(sample.in_arm[arm])
        weights, values = (comparison.weighting.weights * sample.sampling)[own], y[own]
        weights *= target.weights(sample).sum() / weights.sum()
        floor = np.minimum(weights, sample.sampling[own]) * (target.focal is None)  # each row stands for itself
        correction = means[arm] - weights @ values / weights.sum()
        return np.clip(mean_ranges(values, floor, weights - floor, gammas) + correction, *limits)

    with np.errstate(divide="ignore", invalid="ignore"):
        reference, *others = (link(reach(arm)) for arm in range(len(sample.arms)))
        for at, gamma in enumerate(gammas):
            for name, ends in zip(effect.names, others, strict=True):
                lower, upper = ends[at] - reference[at, ::-1]
                rows.append({"term": name, "gamma": gamma, "lower": lower, "upper": upper})
    return rows
