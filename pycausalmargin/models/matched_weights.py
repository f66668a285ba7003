"""The weights that matched sets and pairs imply.

A matched row takes on the sampling weight of the rows that it stands for. Dividing that by its own sampling weight
would cancel the latter, so the division is by the expected sampling weight, given what the rows were matched on.
"""

from dataclasses import replace

import numpy as np

from pycausalmargin.core.arrays import Index, Vector, rank_rows
from pycausalmargin.core.covariates import Column, Covariates
from pycausalmargin.core.study import Study, Target
from pycausalmargin.models.expected_sampling import expected_sampling

_LARGE_CELL = 50  # rows of one arm in a set, enough that their total barely depends on any one of them


def set_weights(sets: Index, sample: Study, target: Target, score: Vector | None = None) -> Vector:
    """Within each set, give every arm the set's share of the target population.

    ``sets`` is -1 for an unmatched row. ``score`` is what the rows were matched on, if not the covariates.
    """
    weights, matched = np.zeros(len(sets)), sets >= 0
    population, expected = target.weights(sample), _expected_sampling(sample, score)
    totals = np.bincount(sets[matched], population[matched])
    for arm, own in enumerate(sample.in_arm & matched):
        cell = sets[own]
        sizes = np.bincount(cell, expected[own])
        if sample.is_weighted:
            sizes = np.where(np.bincount(cell) >= _LARGE_CELL, np.bincount(cell, sample.sampling[own]), sizes)
        from_other_arms = totals[cell] - np.bincount(cell, population[own])[cell]
        weights[own] = (target.focal in (None, arm)) + from_other_arms / sizes[cell]
        weights[own] /= weights[own].mean()
    return weights


def pair_weights(pairs: Index, sample: Study, score: Vector | None = None) -> Vector:
    """Share each focal row's weight among its partners. ``pairs`` lists (focal row, partner row)."""
    focal, partners = pairs.T
    sizes = np.bincount(focal, _expected_sampling(sample, score)[partners])
    weights: Vector = np.bincount(partners, sample.sampling[focal] / sizes[focal], len(sample))
    weights /= weights[weights > 0].mean()
    weights[focal] = 1
    return weights


def _expected_sampling(sample: Study, score: Vector | None) -> Vector:
    if score is None or not sample.is_weighted:
        return expected_sampling(sample)
    ranks = rank_rows([score]).astype(float)
    return expected_sampling(replace(sample, covariates=Covariates(ranks[:, None], (Column("score", "score", 0, 0),))))
