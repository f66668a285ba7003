"""Regions of one covariate from which an arm is absent."""

from dataclasses import dataclass

import numpy as np

from pycausalmargin.core.arrays import Vector
from pycausalmargin.core.study import Study, Target

_BY_CHANCE = 1e-4


@dataclass(frozen=True)
class Region:
    """Rows that meet a condition, none of which is in the arm ``absent``.

    ``share`` is the larger of their share of the target population and of any arm's weight.
    """

    condition: str
    absent: int
    n_rows: int
    share: float


def one_arm_regions(sample: Study, target: Target, weights: Vector) -> list[Region]:
    """Find levels that an arm lacks, and tails that it lacks by more than chance would explain."""
    covariates, regions = sample.covariates, []
    if sample.kind == "dose":
        return []
    population, full = target.weights(sample), weights * sample.sampling
    arm_totals, population_total = sample.in_arm @ full, population.sum()
    for arm, own in enumerate(sample.in_arm):
        rows = np.flatnonzero(own)
        fewest = np.log(_BY_CHANCE / max(len(covariates.columns), 1)) / np.log1p(-len(rows) / len(own))
        for column in covariates.shown:
            x, inside = covariates.values[:, column], covariates.values[:, column].take(rows)
            for above, edge in ((False, inside.min()), (True, inside.max())):
                beyond = np.flatnonzero(x > edge if above else x < edge)
                if not len(beyond) or (len(beyond) < fewest and not covariates.is_binary[column]):
                    continue
                held = np.bincount(sample.treatment[beyond], full[beyond], len(arm_totals)) / arm_totals
                share = (
                    held.max()
                    if target.estimand == "ATO"
                    else max(held.max(), population[beyond].sum() / population_total)
                )
                condition = covariates.condition(column, edge if above else x[beyond].max(), above=above)
                regions.append(Region(condition, arm, len(beyond), float(share)))
    return sorted(regions, key=lambda region: -region.share)
