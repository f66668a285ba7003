"""The weighted Kaplan-Meier curve, with influence values by the infinitesimal jackknife."""

import numpy as np

from pycausalmargin.core.arrays import Vector
from pycausalmargin.core.study import Outcome
from pycausalmargin.models.cox import risk_sets


class KaplanMeier:
    """One group's curve: ``survival`` holds its value at each of the event ``times``."""

    def __init__(self, outcome: Outcome, weights: Vector) -> None:
        self.outcome = outcome
        self.weights = weights
        self.sets = risk_sets(outcome)
        self.times = self.sets.times
        at_risk = self.sets.at_risk(weights[:, None])[:, 0]
        deaths = np.bincount(self.sets.slot, weights[self.sets.events], len(self.times))
        self.hazard = np.minimum(deaths / np.maximum(at_risk, 1e-300), 1) * (deaths > 0)
        self.survival = np.cumprod(1 - self.hazard)
        left = at_risk - deaths
        self._per_survivor = (left > 1e-12 * weights.sum()) / np.maximum(left, 1e-300)

    @property
    def horizon(self) -> float:
        """The last time at which the curve is known."""
        is_over = len(self.times) and self.survival[-1] < 1e-12
        return np.inf if is_over else float(self.outcome.values[self.weights > 0].max())

    def at(self, times: Vector) -> Vector:
        """The chance of surviving past each time."""
        return np.append(1.0, self.survival)[np.searchsorted(self.times, times, "right")]

    def summary(self, measure: str, time: float) -> tuple[float, Vector]:
        """Return the "survival" at a time or the "rmst" up to it, and its derivative in each row's weight."""
        if measure == "survival":
            value = float(self.at(np.array(time)))
            exposed = value * (self.times <= time)
        else:
            areas = np.append(1.0, self.survival) * np.diff(np.minimum(self.times, time), prepend=0, append=time)
            value, exposed = float(areas.sum()), np.cumsum(areas[::-1])[::-1][1:]
        loss = exposed * self._per_survivor
        slopes = self.sets.exposure((loss * self.hazard)[:, None])[:, 0]
        slopes[self.sets.events] -= loss[self.sets.slot]
        return value, slopes
