"""Regions of one covariate from which an arm is absent."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pycausalmargin.core.arrays import Index, Vector
from pycausalmargin.core.study import Study, Target

_BY_CHANCE = 1e-4
_FIRST_LOOK = 2_000


@dataclass(frozen=True, eq=False)
class Region:
    """Rows that meet a condition, none of which is in the arm ``absent``.

    Under weights, ``share`` is the larger of their share of the target population and of any arm's weight.
    """

    condition: str
    absent: int
    rows: Index
    share: float


def one_arm_regions(sample: Study, target: Target, weights: Vector) -> list[Region]:
    """Find levels that an arm lacks, and tails that it lacks by more than chance would explain."""
    covariates, regions = sample.covariates, []
    found = list(_gaps(sample, any_level=True)) if sample.arms else []
    if not found:
        return []
    population, full = target.weights(sample), weights * sample.sampling
    arm_totals = np.bincount(sample.treatment, full)
    for arm, column, above, threshold, rows in sorted(found, key=lambda gap: gap[0]):
        share = (np.bincount(sample.treatment[rows], full[rows], len(arm_totals)) / arm_totals).max()
        if target.estimand != "ATO":
            share = max(share, population[rows].sum() / population.sum())
        regions.append(Region(covariates.condition(column, threshold, above=above), arm, rows, float(share)))
    return sorted(regions, key=lambda region: -region.share)


def structural_gaps(sample: Study) -> list[Region]:
    """The levels and tails that an arm lacks by more than chance would explain, with their share of the rows."""
    return [
        Region(sample.covariates.condition(column, threshold, above=above), arm, rows, len(rows) / len(sample))
        for arm, column, above, threshold, rows in _gaps(sample, any_level=False)
    ]


def _gaps(sample: Study, *, any_level: bool) -> Iterator[tuple[int, int, bool, float, Index]]:
    """Yield the absent arm, the column, the side, the threshold and the rows of each region."""
    covariates, arms = sample.covariates, sample.treatment
    counts = np.count_nonzero(sample.in_arm, axis=1)
    fewest = np.log(_BY_CHANCE / max(len(covariates.columns), 1)) / np.log1p(-counts / len(sample))
    # A few rows of each arm show a range that all arms reach, so only the rows outside it need a second look.
    few = [rows[:: 1 + len(rows) // _FIRST_LOOK] for rows in map(np.flatnonzero, sample.in_arm)]
    for column in covariates.shown:
        x = covariates.values[:, column]
        low = max(x[rows].min() for rows in few)
        high = min(x[rows].max() for rows in few)
        outside = np.flatnonzero((x < low) | (x > high))
        for arm, rows in enumerate(few):
            own = x[np.append(rows, outside[arms[outside] == arm])]
            for above, edge in ((False, own.min()), (True, own.max())):
                beyond = outside[x[outside] > edge if above else x[outside] < edge]
                if len(beyond) >= (1 if any_level and covariates.is_binary[column] else max(fewest[arm], 1)):
                    yield arm, column, above, edge if above else x[beyond].max(), beyond
