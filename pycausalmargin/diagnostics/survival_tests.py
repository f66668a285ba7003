"""The log-rank test and the test of proportional hazards."""

from collections.abc import Callable

import numpy as np

from pycausalmargin.core.arrays import Index, Mask, Matrix, Vector
from pycausalmargin.core.effect import ChiSquare
from pycausalmargin.core.study import Outcome
from pycausalmargin.models.cox import CoxFit, CoxPoint, PartialLikelihood, risk_sets
from pycausalmargin.models.kaplan_meier import KaplanMeier

Sandwich = Callable[[Matrix], Matrix]
"""Turns each row's share of a score into the score's covariance."""


def log_rank(outcome: Outcome, in_arm: Mask, strata: Index | None) -> ChiSquare:
    """The classical test, with the hypergeometric variance."""
    sets = risk_sets(outcome, strata)
    at_risk, deaths = sets.at_risk(in_arm.T), np.bincount(sets.slot)
    total = at_risk.sum(axis=1)
    shares = at_risk / total[:, None]
    spread = deaths * (total - deaths) / np.maximum(total - 1, 1)
    gaps = in_arm[:, sets.events].sum(axis=1) - deaths @ shares
    return ChiSquare.of(gaps[1:], (np.diag(spread @ shares) - (shares.T * spread) @ shares)[1:, 1:])


def robust_log_rank(
    outcome: Outcome, in_arm: Mask, strata: Index | None, weights: Vector, sandwich: Sandwich
) -> ChiSquare:
    """The weighted test: Cox's score test with a robust variance."""
    data = PartialLikelihood(risk_sets(outcome, strata), in_arm[1:].T.astype(float), weights, "breslow")
    null = CoxPoint(data, np.zeros(len(in_arm) - 1))
    return ChiSquare.of(null.score(), sandwich(null.residuals(np.eye(len(in_arm) - 1))))


def proportional_hazards(
    fit: CoxFit, outcome: Outcome, columns: Index, transform: str = "km", sandwich: Sandwich | None = None
) -> ChiSquare:
    """The score test for adding ``columns`` times a function of time, as in R's cox.zph.

    R uses the model's information even under weights; ``sandwich`` gives the robust version instead.
    """
    point, times = fit.point, outcome.values[fit.point.data.sets.events]
    if transform == "km":
        curve = KaplanMeier(outcome, np.ones(len(outcome.values)))
        factor = 1 - np.append(1.0, curve.survival)[np.searchsorted(curve.times, times * (1 + 1e-12), "right") - 1]
    elif transform == "rank":
        factor = sum(np.searchsorted(np.sort(outcome.values), times, side) for side in ("left", "right")) / 2
    else:
        factor = times
    factor = factor - factor.mean()
    mixed = point.information(factor)[columns]
    projection = mixed @ fit.model_cov
    if sandwich is None:
        covariance = point.information(factor**2)[np.ix_(columns, columns)] - projection @ mixed.T
    else:
        chosen = np.eye(len(point.coef))[:, columns]
        covariance = sandwich(point.residuals(chosen, factor) - point.residuals(projection.T))
    return ChiSquare.of(point.score(factor)[columns], covariance)
