"""Exact optimal 1:k matching."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pycausalmargin.core.study import Study, Target
from pycausalmargin.core.weighting import Weighting
from pycausalmargin.methods.pairs import PairMatching, drawn_order


@dataclass(frozen=True, kw_only=True)
class Optimal(PairMatching):
    """Each row of the target arm gets partners of its own from the other arm, at the least total distance.

    Parameters
    ----------
    distance, caliper, exact
        See `DistanceMatching`.
    ratio : int
        The partners of each row. Where calipers or strata allow fewer, as many rows as possible are matched.
    """

    name: ClassVar = "optimal"
    title: ClassVar = "optimal pair matching"
    reference: ClassVar = "Rosenbaum (1989)"

    def weigh(self, sample: Study, target: Target) -> Weighting:
        """Match within each exact stratum."""
        from pycausalmargin.solvers.matching import pair_match

        self.check_supply(sample, target)
        space, is_focal = self.space(sample), sample.treatment == target.focal
        pairs = [np.empty((2, 0), dtype=np.int64)]
        for rows in space.shared_strata(drawn_order(sample, space.points[:, 0]), is_focal):
            pairs.append(rows[np.array(pair_match(space.points[rows], is_focal[rows], self.ratio, space.calipers))])
        first, second = np.hstack(pairs)
        return self.weigh_pairs(first, second, space, sample, target)
