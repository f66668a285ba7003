"""What the overlap and method stages return."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pycausalmargin.core.arrays import Index, Mask, Matrix, Vector, chunks


@dataclass(frozen=True, eq=False)
class Selection:
    """The rows that an overlap rule keeps, and the score that decided it."""

    kept: Mask
    score: Vector
    score_name: str
    bounds: tuple[float, float] | None = None
    diagnostics: Mapping[str, Any] = field(default_factory=dict)
    leaves: list[Any] | None = None  # where a tree's leaves define the rows


@dataclass(frozen=True, eq=False)
class WeightModel:
    """How the weights depend on fitted parameters, for the stacked sandwich.

    Each entry is a pair ``(basis, factor)`` that stands for the matrix ``basis * factor[:, None]``. Side by
    side, ``slopes`` give each log weight's derivative in the parameters, and ``equations`` each row's share
    of the estimating equations. ``response`` maps a change in those equations to the change in the parameters.
    """

    slopes: list[tuple[Matrix, Vector]]
    equations: list[tuple[Matrix, Vector]]
    response: Matrix

    def correction(self, influence: Matrix) -> Matrix:
        """What fitting the weights adds to ``influence``, an estimate's derivatives in the log weights."""
        parts = list(chunks(len(influence), len(self.response)))
        gradient = [
            sum((influence[part].T * factor[part]) @ basis[part] for part in parts) for basis, factor in self.slopes
        ]
        loadings = np.hstack(gradient) @ self.response
        total = np.zeros(influence.T.shape)
        for basis, factor in self.equations:
            own, loadings = np.hsplit(loadings, [basis.shape[1]])
            for part in parts:
                total[:, part] += (own @ basis[part].T) * factor[part]
        return total.T


@dataclass(frozen=True, eq=False)
class Weighting:
    """A method's weights, on any scale and without the sampling weights.

    Attributes
    ----------
    sets : ndarray or None
        Matched sets numbered from zero, with -1 for an unmatched row.
    score : ndarray or None
        The fitted chance of treatment, or the fitted dose.
    model : WeightModel or None
        Without it, standard errors hold the weights fixed.
    population : ndarray or None
        Each row's share in the target population, where the method defines it (the ATO).
    plans : mapping
        For transport, each reweighted arm's `TransportPlan`.
    """

    weights: Vector
    sets: Index | None = None
    score: Vector | None = None
    model: WeightModel | None = None
    population: Vector | None = None
    plans: Mapping[int, Any] = field(default_factory=dict)
    diagnostics: Mapping[str, Any] = field(default_factory=dict)

    def matched(self, rows: Index) -> "Weighting":
        """Keep the given rows of a matching."""
        parts = {name: getattr(self, name) for name in ("weights", "sets", "score")}
        return replace(self, **{name: values[rows] for name, values in parts.items() if values is not None})


def mean_one(weights: Vector, in_arm: Mask) -> Vector:
    """Rescale weights to average one in each arm."""
    return weights * ((in_arm.sum(axis=1) / (in_arm @ weights)) @ in_arm)


def set_weights(sets: Index, in_arm: Mask, sampling: Vector, target: Vector) -> Vector:
    """Within each matched set, give every arm the set's share of the target population."""
    weights, matched = np.zeros(len(sets)), sets >= 0
    totals = np.bincount(sets[matched], target[matched])
    for rows in in_arm & matched:
        own = sets[rows]
        weights[rows] = totals[own] / np.bincount(own, sampling[rows])[own]
        weights[rows] /= weights[rows].mean()
    return weights
