"""The covariance of sums of influence values when rows were matched."""

import numpy as np

from pycausalmargin.core.arrays import Index, Matrix, cross, renumber, sum_by
from pycausalmargin.core.study import Study
from pycausalmargin.core.weighted_sample import WeightedSample

_FEW_SETS = 10


def matched_covariance(
    influence: Matrix, weighted: WeightedSample, by_design: Matrix | None, *, small_sample: bool
) -> Matrix:
    """Cluster on the matched sets. ``small_sample`` applies the usual factor, G / (G - 1) times (n - 1) / (n - 2).

    ``by_design`` is the covariance under the sampling design, unless the rows are independent. The two-way estimate
    is then used where it exceeds both one-way ones.
    """
    sample, sets = weighted.sample, weighted.weighting.sets
    if sets is None:
        return influence.T @ influence if by_design is None else by_design
    spread, units = _open_large_sets(influence, sample, sets, weighted.target.focal)
    by_set, count = _by_group(spread, units)
    n = len(sets)
    by_set *= count / max(count - 1, 1) * (n - 1) / max(n - 2, 1) if small_sample else 1
    if count < _FEW_SETS:  # their totals may cancel by chance, and with one set they must
        by_set = _at_least(by_set, influence.T @ influence)
    if by_design is None:
        return by_set
    two_way = by_design + by_set - _by_group(spread, cross(units, sample.sampling_design.units))[0]
    return _at_least(_at_least(two_way, by_design), by_set)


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
