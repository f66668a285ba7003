"""Covariances from influence values: stacked or with fixed weights, by row, cluster or matched set."""

import numpy as np

from pycausalmargin.core.arrays import Index, Matrix, cross, renumber, sum_by
from pycausalmargin.core.effect import Estimate
from pycausalmargin.core.errors import DataError
from pycausalmargin.core.study import Study
from pycausalmargin.core.weighting import Weighting

_FEW_SETS = 10


def check_units(sample: Study) -> None:
    """Refuse a sample whose spread cannot be seen, which would give a standard error near zero."""
    if len(sample) <= max(len(sample.arms), 2):
        raise DataError(f"Only {len(sample)} rows are used, too few for a standard error.")
    for arm, own in enumerate(sample.in_arm):
        if sample.clusters is not None and own.sum() > 1 and np.ptp(sample.clusters[own]) == 0:
            where = sample.with_arm(arm)
            raise DataError(f"The rows used{where} form one cluster, and a standard error needs at least two.")


def total_influence(estimate: Estimate, weighting: Weighting, *, fixed_weights: bool) -> Matrix | None:
    """Each row's influence, including that through the fitted weights unless they are held fixed."""
    if estimate.influence is None or weighting.model is None or fixed_weights:
        return estimate.influence
    slopes = estimate.influence if estimate.weight_slopes is None else estimate.weight_slopes
    return estimate.influence + weighting.model.correction(slopes)


def sandwich(
    influence: Matrix, sample: Study, sets: Index | None, focal: int | None, *, scale_clusters: bool, scale_sets: bool
) -> Matrix:
    """The covariance of sums of influence values.

    The flags apply the usual small-sample factors: G / (G - 1) for clusters, and that times (n - 1) / (n - 2)
    for sets. With both clusters and sets, the two-way estimate is used where it exceeds both one-way ones.
    """
    by_cluster = None
    if sample.clusters is not None:
        by_cluster, count = _by_group(influence, sample.clusters)
        by_cluster *= count / (count - 1) if scale_clusters else 1
    if sets is None:
        return influence.T @ influence if by_cluster is None else by_cluster
    spread, units = _open_large_sets(influence, sample, sets, focal)
    by_set, count = _by_group(spread, units)
    n = len(sets)
    by_set *= count / max(count - 1, 1) * (n - 1) / max(n - 2, 1) if scale_sets else 1
    if count < _FEW_SETS:  # their totals may cancel by chance, and with one set they must
        by_set = _at_least(by_set, influence.T @ influence)
    if sample.clusters is None or by_cluster is None:
        return by_set
    two_way = by_cluster + by_set - _by_group(spread, cross(units, sample.clusters))[0]
    return _at_least(_at_least(two_way, by_cluster), by_set)


def _by_group(influence: Matrix, groups: Index) -> tuple[Matrix, int]:
    sums = sum_by(renumber(groups), influence)
    return sums.T @ sums, len(sums)


def _at_least(covariance: Matrix, floor: Matrix) -> Matrix:
    """Raise a covariance to the floor in every direction where it falls short."""
    scales, axes = np.linalg.eigh(covariance - floor)
    return floor + (axes * np.maximum(scales, 0)) @ axes.T


def _open_large_sets(influence: Matrix, sample: Study, sets: Index, focal: int | None) -> tuple[Matrix, Index]:
    """Give a set with several rows in every arm the influence values of a stratum, with rows as the units.

    Such sets arise from tied rows or from a user's strata, and there may be too few of them to cluster on. Each
    row holds its deviation within the arm, and rows of the target population share the set's total. The
    deviations are scaled so that the sum of squares is unbiased in a set of any size.
    """
    n_arms = len(sample.arms)
    cell = sets * n_arms + sample.treatment
    counts = np.bincount(cell, minlength=(sets.max() + 1) * n_arms).reshape(-1, n_arms)
    rows = np.flatnonzero((counts.min(axis=1) > 1)[sets])
    if not len(rows):
        return influence, sets
    own_set = sets[rows]
    own_cell = cell[rows]
    spread = influence.copy()
    units = sets.copy()
    sharers = (counts.sum(axis=1) if focal is None else counts[:, focal])[own_set]
    size = counts.ravel()[own_cell]
    deviation = influence[rows] - sum_by(cell, influence)[own_cell] / size[:, None]
    is_sharer = True if focal is None else sample.in_arm[focal, rows]
    spread[rows] = deviation * np.sqrt((1 - 1 / sharers) * size / (size - 1))[:, None]
    spread[rows] += sum_by(sets, influence)[own_set] * (is_sharer / sharers)[:, None]
    units[rows] = sets.max() + 1 + np.arange(len(rows))
    return spread, units
