"""Greedy nearest-neighbour matching."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pycausalmargin.core.arrays import Index, Mask, Matrix, snap
from pycausalmargin.core.options import check_choice, check_flag, option
from pycausalmargin.core.study import Study, Target
from pycausalmargin.core.weighting import Weighting
from pycausalmargin.methods.pairs import PairMatching, drawn_order


@dataclass(frozen=True, kw_only=True)
class Nearest(PairMatching):
    """Each row of the target arm in turn takes the nearest permitted row of the other arm.

    Parameters
    ----------
    distance, caliper, exact
        See `DistanceMatching`.
    ratio : int
        The most partners of a row. Everyone takes a first before anyone takes a second.
    replace : bool
        Whether a partner may serve several rows.
    order : {"largest", "smallest", "random", "data"}
        Who chooses first: by the propensity to be in the target arm, by a seeded draw, or by row order. The
        last also breaks ties by row order, where the others use a seeded draw.
    """

    name: ClassVar = "nearest"
    title: ClassVar = "nearest-neighbour matching"
    reference: ClassVar = "Rosenbaum and Rubin (1985)"

    replace: bool = option(False, check_flag)
    order: str = option("largest", check_choice, ("largest", "smallest", "random", "data"))

    def weigh(self, sample: Study, target: Target) -> Weighting:
        """Match greedily. Rows with no permitted partner left are unmatched."""
        from pycausalmargin.solvers.greedy import greedy_match, take_turns

        self.check_supply(sample, target, reuse=self.replace)
        space = self.space(sample)
        if self.order == "data":
            rows = np.arange(len(sample))
        else:
            rows = drawn_order(sample, space.points[:, 0] if space.points.shape[1] == 1 else None)
        points, strata, is_focal = space.points[rows], space.strata[rows], sample.treatment[rows] == target.focal
        queue = self._queue(space.calipers.coordinates(points), is_focal, target, sample.seed)
        partners = greedy_match(points, strata, queue, self.ratio, space.calipers, reuse=self.replace)
        if self.replace and self.order != "data":
            partners = take_turns(partners, [*points.T, strata, is_focal])
        chooser, turn = np.nonzero(partners >= 0)
        first, second = rows[queue[chooser]], rows[partners[chooser, turn]]
        return self.weigh_pairs(first, second, space, sample, target, reuse=self.replace)

    def _queue(self, coordinates: Matrix, is_focal: Mask, target: Target, seed: int) -> Index:
        """The focal rows in the order in which they choose."""
        focal = np.flatnonzero(is_focal)
        if self.order == "data":
            return focal
        if self.order == "random":
            return np.random.default_rng([seed, 1]).permutation(focal)
        if self.distance == "mahalanobis":  # the linear discriminant stands in for a score
            score = snap(coordinates[focal] @ (coordinates[focal].mean(axis=0) - coordinates[~is_focal].mean(axis=0)))
        else:
            score = coordinates[focal, 0] * (1 if target.focal else -1)
        return focal[np.argsort(-score if self.order == "largest" else score, kind="stable")]
