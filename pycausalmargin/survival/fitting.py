"""Fits the models of the event and of censoring in each arm, and makes the doubly robust curves of them."""

from dataclasses import dataclass, replace

import numpy as np

from pycausalmargin.core.arrays import Mask, Matrix, Vector, evenly_spaced
from pycausalmargin.core.weighted_sample import WeightedSample
from pycausalmargin.models.hazards import INTERVALS, HazardFit, HazardLearner, HazardTask, quadratic_hazard
from pycausalmargin.models.timeline import Timeline
from pycausalmargin.models.training_rows import draw_population, training_order
from pycausalmargin.survival.censoring import CensoringWeights, censoring_process
from pycausalmargin.survival.doubly_robust import DoublyRobustCurve, doubly_robust_curve

_ROWS_FOR_SIDE_MODELS = 30_000  # their error enters the estimate only through a product with another


@dataclass(frozen=True, eq=False)
class _ArmModels:
    events: list[HazardFit]
    censoring: HazardFit


class SurvivalModels:
    """The fitted hazards of every arm. A dose counts as one arm, and both models take it as a covariate.

    Parameters
    ----------
    learner : callable or None
        Fits the event model; None for one without covariates.
    models_censoring : bool
        False takes censoring to be independent of the covariates, within an arm or given the dose.
    """

    def __init__(self, weighted: WeightedSample, learner: HazardLearner | None, *, models_censoring: bool) -> None:
        self._weighted, sample, outcome = weighted, weighted.sample, weighted.sample.follow_up
        self._timeline = Timeline.of(outcome.values, outcome.status > 0, outcome.entry, INTERVALS)
        x = sample.covariates.scaled()
        own = outcome.censoring_covariates
        for_events = self._inputs(x, is_used=learner is not None)
        for_censoring = self._inputs(x if own is None else own.scaled(), is_used=models_censoring)
        landmarks = for_events[draw_population(sample, weighted.population)]
        censoring_exit, censored = censoring_process(outcome, self._timeline.times[-1])
        self._arms = []
        for arm, in_arm in enumerate(sample.in_arm):
            # A focal arm stands for itself, so its event model serves only to recover censored rows.
            is_side_model = learner is None or arm == weighted.target.focal or not sample.arms
            rows = training_order(sample, np.flatnonzero(in_arm), weighted.weighting.weights)
            fewer = evenly_spaced(rows, _ROWS_FOR_SIDE_MODELS)
            task = HazardTask(sample, for_events, fewer if is_side_model else rows, outcome.values, censored, landmarks)
            events = [
                HazardFit.of(
                    quadratic_hazard if is_side_model else learner,
                    replace(task, events=outcome.status == cause + 1),
                    in_arm | (weighted.population > 0),
                )
                for cause in range(outcome.n_causes)
            ]
            task = HazardTask(sample, for_censoring, fewer, censoring_exit, censored, landmarks)
            self._arms.append(_ArmModels(events, HazardFit.of(quadratic_hazard, task, in_arm)))

    def _inputs(self, x: Matrix, *, is_used: bool) -> Matrix:
        sample, x = self._weighted.sample, x if is_used else x[:, :0]
        if sample.arms:
            return x
        return np.column_stack([(sample.treatment - sample.treatment.mean()) / sample.treatment.std(), x])

    def curves(self, within: Mask | None = None) -> list[DoublyRobustCurve]:
        """Each arm's curve in the target population, or in the part of it that is ``within`` a stratum."""
        sample, outcome, curves = self._weighted.sample, self._weighted.sample.follow_up, []
        population = _shares(self._weighted.population, within)
        for models, in_arm, all_shares in zip(self._arms, sample.in_arm, self._weighted.shares, strict=True):
            shares, rows = _shares(all_shares, within), np.flatnonzero(in_arm)
            censoring = CensoringWeights.of(
                outcome.take(rows), sample.sampling[rows], models.censoring.relative[rows], self._timeline
            )
            censoring = censoring.take(np.flatnonzero(shares[rows]))
            relative = np.array([fit.relative for fit in models.events])
            curve = doubly_robust_curve(outcome, self._timeline, population, shares, relative, censoring)
            curves.append(curve.with_fitting(models.events))
        return curves


def _shares(weights: Vector, within: Mask | None) -> Vector:
    return weights if within is None else weights * within / (weights @ within)
