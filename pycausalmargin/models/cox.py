"""The Cox model with weights, strata, delayed entry, and Efron or Breslow ties."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pycausalmargin.core.arrays import Index, Mask, Matrix, Vector, gram
from pycausalmargin.core.outcome import TimeToEvent
from pycausalmargin.solvers.newton import solve_semidefinite


def risk_sets(outcome: TimeToEvent, strata: Index | None = None, events: Mask | None = None) -> Any:
    """The `RiskSets` of some events, by default those of interest. numba is imported only when first needed."""
    from pycausalmargin.solvers.risk_sets import RiskSets

    return RiskSets.of(outcome.values, outcome.events if events is None else events, outcome.entry, strata)


class PartialLikelihood:
    """The data of one model. Each event is a step; under Efron, tied events leave the risk set by fractions."""

    def __init__(self, sets: Any, x: Matrix, weights: Vector, ties: str, offset: Vector | float = 0.0) -> None:
        self.sets, self.weights, self.offset = sets, weights, offset
        self.with_one = np.ones((len(x), 1 + x.shape[1]))
        self.x = np.subtract(x, x.mean(axis=0), out=self.with_one[:, 1:])
        self.variances = np.einsum("ic,ic->c", self.x, self.x) / len(x)
        counts = np.bincount(sets.slot)
        self.has_fractions = ties == "efron" and counts.max(initial=0) > 1
        self.fraction = (np.arange(len(sets.slot)) - (np.cumsum(counts) - counts)[sets.slot]) / counts[sets.slot]
        self.counts = counts
        self.event_weights = weights[sets.events]
        self.event_x = self.x[sets.events]
        self.step_weights = (np.bincount(sets.slot, self.event_weights) / counts)[sets.slot]


class CoxPoint:
    """The partial likelihood and its derivatives at one value of the coefficients.

    Methods that take ``factor``, a value for each event, describe the covariates multiplied by that function
    of time.
    """

    def __init__(self, data: PartialLikelihood, coef: Vector) -> None:
        self.data, self.coef, sets = data, coef, data.sets
        score = np.clip(data.x @ coef + data.offset, -300, 300)
        self.risk = data.weights * np.exp(score)
        terms = data.with_one * self.risk[:, None]
        sums = sets.at_risk(terms).take(sets.slot, axis=0)
        if data.has_fractions:
            gone = sets.by_slot(terms.take(sets.events, axis=0)).take(sets.slot, axis=0)
            gone *= data.fraction[:, None]
            sums -= gone
        total = np.maximum(sums[:, 0], 1e-300)
        sums /= total[:, None]
        self.means, self.hazard = sums[:, 1:], data.step_weights / total
        self.loglik = float(data.event_weights @ score[sets.events] - data.step_weights @ np.log(total))

    def _cumulate(self, steps: Matrix) -> Matrix:
        """Sum (events, q) values over the steps at which each row is at risk."""
        sets = self.data.sets
        sums = sets.exposure(sets.by_slot(steps))
        if self.data.has_fractions:
            sums[sets.events] -= sets.by_slot(steps * self.data.fraction[:, None]).take(sets.slot, axis=0)
        return sums

    @property
    def expected(self) -> Vector:
        """Each row's weighted expected number of events."""
        return self.risk * self._cumulate(self.hazard[:, None])[:, 0]

    def score(self, factor: Vector | float = 1.0) -> Vector:
        """The gradient."""
        data = self.data
        return (factor * data.event_weights) @ data.event_x - (factor * data.step_weights) @ self.means

    def information(self, factor: Vector | float = 1.0) -> Matrix:
        """Minus the Hessian."""
        expected = self.risk * self._cumulate((factor * self.hazard)[:, None])[:, 0]
        return gram(self.data.x, expected) - gram(self.means, factor * self.data.step_weights)

    def residuals(self, onto: Matrix, factor: Vector | float = 1.0) -> Matrix:
        """Each row's weighted share of ``score @ onto``. Projecting first spares the work for other columns."""
        data, sets, hazard = self.data, self.data.sets, (factor * self.hazard)[:, None]
        x, means = data.x @ onto, self.means @ onto
        sums = self._cumulate(np.hstack([hazard, hazard * means]))
        residuals = self.risk[:, None] * (sums[:, 1:] - x * sums[:, :1])
        centre = (sets.by_slot(means) / data.counts[:, None]).take(sets.slot, axis=0)
        residuals[sets.events] += (factor * data.event_weights)[:, None] * (x[sets.events] - centre)
        return residuals


@dataclass(frozen=True, eq=False)
class CoxFit:
    """A fitted model. ``diverging`` marks coefficients whose likelihood is monotone."""

    point: CoxPoint
    information: Matrix
    loglik_null: float
    diverging: Vector
    n_iter: int
    converged: bool

    @cached_property
    def model_cov(self) -> Matrix:
        """The inverse information."""
        return solve_semidefinite(self.information, np.eye(len(self.information)))

    def influence(self, columns: slice = slice(None)) -> Matrix:
        """The weighted dfbeta residuals of some coefficients."""
        return self.point.residuals(self.model_cov[:, columns])


def fit_cox(data: PartialLikelihood, max_iter: int = 60) -> CoxFit:
    """Maximise by Newton's method with step halving."""
    point = CoxPoint(data, np.zeros(data.x.shape[1]))
    scale = np.maximum(np.sqrt(data.variances), 1e-300)
    null = point.loglik
    size = data.event_weights.sum()
    converged = False
    n_iter = 0
    while not converged and n_iter < max_iter:
        n_iter += 1
        information, score = point.information(), point.score()
        step = solve_semidefinite(information / np.outer(scale, scale), score / scale) / scale
        reach = np.abs(step) @ np.ptp(data.x, axis=0) if n_iter > 12 else 0.0
        if np.abs(step * scale).max() < 1e-9:
            return CoxFit(point, information, null, np.zeros(len(step), dtype=bool), n_iter, True)
        converged = step @ score < 1e-13 * size and reach > 0.1
        for length in min(1.0, 5 / np.abs(step * scale).max()) * 0.5 ** np.arange(30):
            trial = CoxPoint(data, point.coef + length * step)
            if trial.loglik >= point.loglik - 1e-12 * abs(point.loglik):
                break
        point = trial
    diverging = np.abs(step) * np.ptp(data.x, axis=0) > 0.05
    return CoxFit(point, point.information(), null, diverging, n_iter, converged or np.abs(step * scale).max() < 1e-6)
