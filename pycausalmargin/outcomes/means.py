"""Numeric and binary outcomes: contrasts of the arms' means."""

from collections.abc import Callable

import numpy as np

from pycausalmargin.core.effect import Analysis, Effect, Estimate, against_reference
from pycausalmargin.core.errors import DataError
from pycausalmargin.core.study import Study, Target
from pycausalmargin.core.weighting import Weighting
from pycausalmargin.models.augmentation import corrected_means, weighted_means
from pycausalmargin.models.glm import logit

OwnModel = Callable[[Study, Target, Weighting], Estimate | None]
"""A method's `estimate` hook."""


def mean_effect(sample: Study, target: Target, weighting: Weighting, analysis: Analysis, own_model: OwnModel) -> Effect:
    """Estimate each arm's mean, put it on the measure's scale, and compare it with the first arm's."""
    means = None if analysis.adjust == "none" else own_model(sample, target, weighting)
    if means is None and analysis.adjust == "none":
        means = weighted_means(sample, weighting)
    elif means is None:
        means = corrected_means(sample, target, weighting, str(analysis.adjust))
    names, contrasts = against_reference(sample.arms)
    return Effect(
        names,
        _on_scale(means, sample, str(analysis.measure)),
        contrasts,
        {"means": means.values, "values": sample.observed.values},
    )


def _on_scale(means: Estimate, sample: Study, measure: str) -> Estimate:
    if measure not in ("ratio", "odds_ratio"):
        return means
    values, outcome = means.values, sample.observed
    for arm, own in enumerate(sample.in_arm):
        observed = outcome.values[own]
        if min(values[arm], observed.max()) <= 0 or (measure == "odds_ratio" and max(values[arm], observed.min()) >= 1):
            raise DataError(
                f'measure="{measure}" does not exist: {outcome.name} has mean {min(values[arm], observed.max()):.3g} '
                f'with {sample.arm_label(arm)}. Use measure="difference".'
            )
    if measure == "ratio":
        return means.mapped(np.log(values), np.diag(1 / values))
    return means.mapped(logit(values), np.diag(1 / (values * (1 - values))))
