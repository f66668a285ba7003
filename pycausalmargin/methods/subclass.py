"""Subclassification on the propensity score."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pycausalmargin.core.errors import InputError, OverlapError
from pycausalmargin.core.options import check_column, check_count, option
from pycausalmargin.core.study import Study, Target
from pycausalmargin.core.weighting import Weighting
from pycausalmargin.methods.matching import ScoreMethod, quantile_cuts, warn_of_score_gap, weigh_sets


@dataclass(frozen=True, kw_only=True)
class Subclass(ScoreMethod):
    """Strata between quantiles of the score in the target population.

    Parameters
    ----------
    distance : str
        "probability" or "logit" (a logistic model's score on that scale), or a column of scores.
    n_subclasses : int
        Tied scores can leave fewer.
    """

    name: ClassVar = "subclass"
    title: ClassVar = "subclassification on the score"
    reference: ClassVar = "Rosenbaum and Rubin (1984)"

    distance: str = option("probability", check_column)
    n_subclasses: int = option(6, check_count, 2)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.distance == "mahalanobis":
            raise InputError('Subclasses need a score: distance is "probability", "logit" or a column.')

    def weigh(self, sample: Study, target: Target) -> Weighting:
        """Cut the score. A subclass with part of the target population must hold both arms."""
        position, score = self.scores(sample)
        in_target = target.weights(sample) > 0
        if self.n_subclasses > (size := int(in_target.sum())):
            raise OverlapError(f"n_subclasses={self.n_subclasses:,} exceeds the target population's {size:,} rows.")
        cuts = quantile_cuts(position[in_target], self.n_subclasses)
        subclass = np.searchsorted(cuts, position, side="right")
        is_needed = np.bincount(subclass, in_target) > 0
        for arm, own in enumerate(sample.in_arm):
            if len(empty := np.flatnonzero(is_needed & (np.bincount(subclass, own) == 0))):
                inside = score[subclass == empty[0]]
                raise OverlapError(
                    f"Subclass {empty[0] + 1} of {self.n_subclasses} ({len(inside):,} rows, scores {inside.min():.3g} "
                    f"to {inside.max():.3g}) has no row{sample.with_arm(arm)}. Lower n_subclasses, or restrict the "
                    'study to rows that overlap (overlap="crump").'
                )
        weighting = weigh_sets(np.where(is_needed[subclass], subclass, -1), sample, target, score, cuts=cuts.tolist())
        warn_of_score_gap(position, weighting.weights, sample, "Raise n_subclasses")
        return weighting
