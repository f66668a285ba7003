"""A sample with its analysis weights, and the population that they stand for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pycausalmargin.core.arrays import Mask, Matrix, Vector
from pycausalmargin.core.effect import Estimate
from pycausalmargin.core.study import Study, Target
from pycausalmargin.core.weighting import Weighting


@dataclass(frozen=True, eq=False)
class WeightedSample:
    """What every estimator reads. Its weights are the product of the sampling weights and of fitted parts.

    ``weighting`` is the treatment's part, and ``further_parts`` are any others, such as those for missing outcomes.
    """

    sample: Study
    target: Target
    weighting: Weighting
    further_parts: tuple[Weighting, ...] = ()

    @cached_property
    def weights(self) -> Vector:
        """The product of all parts."""
        weights = self.weighting.weights * self.sample.sampling
        for part in self.further_parts:
            weights *= part.weights
        return weights

    @property
    def shares(self) -> Matrix:
        """An (arms, rows) table of the weights, which sum to one in each arm."""
        shares = self.sample.in_arm * self.weights
        shares /= shares.sum(axis=1, keepdims=True)
        return shares

    @cached_property
    def population(self) -> Vector:
        """Each row's share of the target population. A focal arm stands for itself, under its own weights."""
        if self.weighting.population is not None:
            sizes = self.weighting.population * self.sample.sampling
        elif self.target.focal is not None:
            sizes = self.target.weights(self.sample) * self.weighting.weights
        else:
            sizes = self.sample.sampling
        return sizes / sizes.sum()

    @property
    def has_outcome(self) -> Mask:
        """The rows whose outcome is known."""
        return np.all([np.ones(len(self.sample), dtype=bool), *(p.weights > 0 for p in self.further_parts)], axis=0)

    @property
    def modelled_arms(self) -> list[int]:
        """The arms that an outcome model corrects. A focal arm needs one only if it has missing outcomes."""
        return list(range(len(self.sample.arms))) if self.further_parts else self.target.reweighted(self.sample)

    @property
    def is_unweighted(self) -> bool:
        """Whether the rows are independent and count equally, so that classical variances are valid."""
        is_plain = not self.weighting.is_matched and self.sample.sampling_design.is_simple
        return is_plain and bool(np.ptp(self.weights) == 0)

    def total_influence(self, estimate: Estimate) -> Matrix | None:
        """Each row's influence, including that through every part of the weights that was fitted."""
        influence = estimate.influence
        if influence is None:
            return None
        in_weights = influence if estimate.weight_slopes is None else estimate.weight_slopes
        for part in (self.weighting, *self.further_parts):
            if part.model is not None:
                in_population = None if part.population is None else estimate.population_slopes
                influence = influence + part.model.correction(in_weights, in_population)
        return influence
