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
    relative, at_entry : ndarray of shape (rows,)
        Each row's relative hazard, and the baseline's cumulative hazard when it enters.
    cumulative, typical : ndarray of shape (intervals,)
        That cumulative hazard at the events of each interval, and the same with no regard to covariates.
    """

    relative: Vector
    at_entry: Vector
    cumulative: Vector
    typical: Vector

    @classmethod
    def of(cls, outcome: TimeToEvent, sampling: Vector, relative: Vector, timeline: Timeline) -> "CensoringWeights":
        """Estimate the baseline hazard from the arm's rows. ``timeline`` is that of the events."""
        exit_, censored = censoring_process(outcome, timeline.times[-1])
        at_entry, none = np.zeros(len(exit_)), np.zeros(len(timeline))
        if not censored.any():
            return cls(relative, at_entry, none, none)
        own = Timeline.of(exit_, censored, outcome.entry, INTERVALS)
        exposure, knots = Exposure.on(own, exit_, censored, outcome.entry), np.arange(len(own) + 1)
        counts, before_events = exposure.counts(sampling * censored), own.position(timeline.times, just_before=True)
        totals = [np.append(0, np.cumsum(counts / exposure.at_risk(sampling * r))) for r in (relative, 1.0)]
        by_interval = [
            np.bincount(timeline.intervals, timeline.steps * np.interp(before_events, knots, t)) for t in totals
        ]
        if outcome.entry is not None:
            at_entry = np.interp(own.position(outcome.entry), knots, totals[0])
        return cls(relative, at_entry, *by_interval)

    def __call__(self, rows: Index | slice) -> Matrix:
        """An (intervals, rows) table of one over the probability of being uncensored, relative to a typical row."""
        logs = np.maximum(self.cumulative[:, None] - self.at_entry[rows], 0) * self.relative[rows]
        return np.exp(np.minimum(logs - self.typical[:, None], _LARGEST_LOG_RATIO))
