"""Inverse probability of censoring weights, which change over follow-up."""

from dataclasses import dataclass

import numpy as np

from pycausalmargin.core.arrays import Index, Mask, Matrix, Vector
from pycausalmargin.core.outcome import TimeToEvent
from pycausalmargin.models.hazards import INTERVALS
from pycausalmargin.models.timeline import Exposure, Timeline

_LARGEST_LOG_RATIO = np.log(25)  # no row counts for more than 25 times a typical row at the same time


def censoring_process(outcome: TimeToEvent, last_time: float) -> tuple[Vector, Mask]:
    """Follow-up with censoring as the event. An event comes before a censoring at the same time.

    Censoring from ``last_time`` on, such as that at the study's end, hides no event and so is not modelled.
    """
    exit_ = np.where(outcome.status > 0, np.nextafter(outcome.values, -np.inf), outcome.values)
    return exit_, (outcome.status == 0) & (outcome.values < last_time)


@dataclass(frozen=True, eq=False)
class CensoringWeights:
    """A proportional-hazards model of censoring in one arm.

    Attributes
    ----------
    relative : ndarray of shape (rows,)
        Each row's relative hazard.
    cumulative, at_entry : ndarray of shape (2, intervals) and (2, rows)
        The cumulative hazard at the events of each interval, and when each row enters: first the baseline's, and then
        that of a model without covariates, which stabilises the weights.
    """

    relative: Vector
    cumulative: Matrix
    at_entry: Matrix

    @classmethod
    def of(cls, outcome: TimeToEvent, sampling: Vector, relative: Vector, timeline: Timeline) -> "CensoringWeights":
        """Estimate the baseline hazard from the arm's rows. ``timeline`` is that of the events."""
        exit_, censored = censoring_process(outcome, timeline.times[-1])
        cumulative, at_entry = np.zeros((2, len(timeline))), np.zeros((2, len(exit_)))
        if not censored.any():
            return cls(relative, cumulative, at_entry)
        own = Timeline.of(exit_, censored, outcome.entry, INTERVALS)
        exposure, knots = Exposure.on(own, exit_, censored, outcome.entry), np.arange(len(own) + 1)
        counts, before_events = exposure.counts(sampling * censored), own.position(timeline.times, just_before=True)
        for model, risks in enumerate((sampling * relative, sampling)):
            totals = np.append(0, np.cumsum(counts / exposure.at_risk(risks)))
            cumulative[model] = np.bincount(
                timeline.intervals, timeline.steps * np.interp(before_events, knots, totals)
            )
            if outcome.entry is not None:
                at_entry[model] = np.interp(own.position(outcome.entry), knots, totals)
        return cls(relative, cumulative, at_entry)

    def take(self, rows: Index) -> "CensoringWeights":
        """The given rows."""
        return CensoringWeights(self.relative[rows], self.cumulative, self.at_entry[:, rows])

    def __call__(self, rows: slice) -> Matrix:
        """An (intervals, rows) table of a typical row's probability of being uncensored over each row's own."""
        hazards = self.cumulative[:, :, None]
        own, typical = (
            np.maximum(hazards - self.at_entry[:, None, rows], 0) if self.at_entry[:, rows].any() else hazards
        )
        return np.exp(np.minimum(own * self.relative[rows] - typical, _LARGEST_LOG_RATIO))
