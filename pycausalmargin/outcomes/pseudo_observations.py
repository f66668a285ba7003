"""Survival at a time and restricted means, as numeric outcomes."""

from dataclasses import replace

import numpy as np

from pycausalmargin.core.effect import Analysis
from pycausalmargin.core.errors import DataError
from pycausalmargin.core.study import Outcome, Study
from pycausalmargin.core.weighting import Weighting
from pycausalmargin.models.kaplan_meier import KaplanMeier


def with_pseudo_observations(sample: Study, weighting: Weighting, analysis: Analysis) -> Study:
    """Replace the outcome by values whose weighted mean in each arm is its Kaplan-Meier summary."""
    outcome = sample.observed
    values = np.empty(len(sample))
    time = float(analysis.time or 0)
    for arm, own in enumerate(sample.in_arm):
        rows = np.flatnonzero(own)
        weights = (weighting.weights * sample.sampling)[rows]
        curve = KaplanMeier(outcome.take(rows), weights)
        if time > curve.horizon:
            where = sample.with_arm(arm)
            raise DataError(f"time={time:g} is past the end of follow-up{where}, which is {curve.horizon:g}.")
        if outcome.entry is not None and curve.at(np.array(time)) < 1e-12 < weights @ (outcome.values[rows] > time):
            raise DataError(
                f"With delayed entry in {outcome.name}, everyone at risk at some early time had the event, so the "
                "survival curve falls to zero there. Start the time scale later, when more rows have entered."
            )
        value, slopes = curve.summary(str(analysis.measure), time)
        values[rows] = value + weights.sum() * slopes
    if np.ptp(values) == 0:
        raise DataError(f"{outcome.name} has no events before time={time:g} among the rows used.")
    return replace(sample, outcome=Outcome(outcome.name, "numeric", values))
