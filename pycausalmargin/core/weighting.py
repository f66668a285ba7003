"""What the overlap and method stages return."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from pycausalmargin.core.arrays import Index, Mask, Matrix, Vector, renumber, row_chunks


@dataclass(frozen=True, eq=False)
class Selection:
    """The rows that an overlap rule keeps, and the score that decided it."""

    kept: Mask
    score: Vector
    score_name: str
    bounds: tuple[float, float] | None = None
    diagnostics: Mapping[str, Any] = field(default_factory=dict)
    leaves: list[Any] | None = None  # where a tree's leaves define the rows


Terms: TypeAlias = list[tuple[Matrix, Vector]]
"""Pairs ``(basis, factor)``, each of which stands for ``basis * factor[:, None]``. Side by side they form a matrix."""


@dataclass(frozen=True, eq=False)
class WeightModel:
    """How weights depend on fitted parameters, for the stacked sandwich.

    Attributes
    ----------
    slopes : Terms
        Each log weight's derivative in the parameters.
    equations : Terms
        Each row's share of the estimating equations.
    response : ndarray
        Maps a change in those equations to the change in the parameters.
    population_slopes : Terms or None
        Like ``slopes``, for the log of `Weighting.population`. None means that it moves with the weights.
    """

    slopes: Terms
    equations: Terms
    response: Matrix
    population_slopes: Terms | None = None

    def correction(self, in_weights: Matrix, in_population: Matrix | None = None) -> Matrix:
        """What fitting adds to an estimate's influence values, from its derivatives in the logs of what was fitted."""
        gradient = _transposed_product(in_weights, self.slopes)
        if in_population is not None:
            gradient += _transposed_product(in_population, self.population_slopes or self.slopes)
        loadings, total = gradient @ self.response, np.zeros(in_weights.T.shape)
        for basis, factor in self.equations:
            own, loadings = np.hsplit(loadings, [basis.shape[1]])
            for part in row_chunks(basis):
                total[:, part] += (own @ basis[part].T) * factor[part]
        return total.T


def _transposed_product(values: Matrix, terms: Terms) -> Matrix:
    return np.hstack(
        [sum((values[part].T * factor[part]) @ basis[part] for part in row_chunks(basis)) for basis, factor in terms]
    )


@dataclass(frozen=True, eq=False)
class Weighting:
    """A method's weights, on any scale and without the sampling weights.

    Attributes
    ----------
    sets : ndarray or None
        Disjoint matched sets numbered from zero, with -1 for an unmatched row.
    score : ndarray or None
        The propensity score, or the fitted dose.
    model : WeightModel or None
        Without it, standard errors hold the weights fixed.
    population : ndarray or None
        Each row's share in the target population, where the method defines it (the ATO).
    plans : mapping
        For transport, each reweighted arm's `TransportPlan`.
    pairs : ndarray of shape (m, 2), or None
        Matches as (focal row, partner row). A partner may serve in several.
    uncalibrated : ndarray or None
        The weights before calibration, if there was one.
    excluded : ndarray of bool, or None
        Rows that the method leaves out of the analysis, besides unmatched ones.
    """

    weights: Vector
    sets: Index | None = None
    score: Vector | None = None
    model: WeightModel | None = None
    population: Vector | None = None
    plans: Mapping[int, Any] = field(default_factory=dict)
    diagnostics: Mapping[str, Any] = field(default_factory=dict)
    pairs: Index | None = None
    uncalibrated: Vector | None = None
    excluded: Mask | None = None

    @property
    def is_matched(self) -> bool:
        """Whether the weights come with matched sets or pairs."""
        return self.sets is not None or self.pairs is not None

    @property
    def included(self) -> Mask:
        """The rows that stay in the analysis."""
        included = np.ones(len(self.weights), dtype=bool) if self.excluded is None else ~self.excluded
        if self.sets is not None:
            return included & (self.sets >= 0)
        if self.pairs is not None:
            return included & (np.bincount(self.pairs.ravel(), minlength=len(included)) > 0)
        return included

    def take(self, rows: Index) -> "Weighting":
        """Keep the given rows, which are in order and hold every pair."""
        place = np.empty(len(self.weights), dtype=np.int64)
        place[rows] = np.arange(len(rows))
        parts = {name: getattr(self, name) for name in ("weights", "score", "population", "uncalibrated")}
        return replace(
            self,
            **{name: values[rows] for name, values in parts.items() if values is not None},
            sets=None if self.sets is None else renumber(self.sets[rows]),
            pairs=None if self.pairs is None else place[self.pairs],
            excluded=None,
        )


def mean_one(weights: Vector, in_arm: Mask) -> Vector:
    """Rescale weights to average one in each arm."""
    return weights * ((in_arm.sum(axis=1) / (in_arm @ weights)) @ in_arm)
