"""A user's own weights or matched sets."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pycausalmargin.core.errors import DataError, InputError
from pycausalmargin.core.options import check_column, option
from pycausalmargin.core.study import Study, Target
from pycausalmargin.core.weighting import Weighting
from pycausalmargin.methods.base import ALL_ESTIMANDS, ALL_TREATMENTS, Method
from pycausalmargin.models.matched_weights import set_weights


@dataclass(frozen=True, kw_only=True)
class Given(Method):
    """Weights or sets made elsewhere. Standard errors hold them fixed.

    Parameters
    ----------
    weights : str, optional
        A column of non-negative weights.
    sets : str, optional
        A column of set labels. A row with no label, or whose set lacks an arm, is unmatched.
    """

    name: ClassVar = "given"
    title: ClassVar = "user-supplied weights or sets"
    estimands: ClassVar = ALL_ESTIMANDS
    treatments: ClassVar = ALL_TREATMENTS
    needs_covariates: ClassVar = False
    bootstrap: ClassVar = None

    weights: str | None = option(None, check_column)
    sets: str | None = option(None, check_column)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.weights is None and self.sets is None:
            raise InputError('method="given" needs weights= or sets=, the name of a column.')

    def number_columns(self) -> dict[str, str]:
        """The weights."""
        return {"weights": self.weights} if self.weights else {}

    def group_columns(self) -> dict[str, tuple[str, ...]]:
        """The sets."""
        return {"sets": (self.sets,)} if self.sets else {}

    def weigh(self, sample: Study, target: Target) -> Weighting:
        """Check the weights, or derive them from the sets."""
        sets = None
        if self.sets:
            if sample.kind == "dose" or (target.estimand == "ATO" and not self.weights):
                raise InputError("Matched sets serve the ATT, ATC and ATE of arms. Give weights= instead.")
            codes = sample.groups["sets"].codes + 1
            is_complete = np.all([np.bincount(codes, own) > 0 for own in sample.in_arm], axis=0)
            is_complete[0] = False
            if not is_complete.any():
                raise DataError(f"No set in {self.sets} holds a row of every arm.")
            sets = np.where(is_complete, np.cumsum(is_complete) - 1, -1)[codes]
            if not self.weights:
                return Weighting(set_weights(sets, sample, target), sets)
        weights = sample.numbers["weights"]
        if negative := int((weights < 0).sum()):
            raise DataError(f"{self.weights} has {negative:,} negative values, and weights cannot be negative.")
        if not (sample.in_arm @ weights).all():
            raise DataError(f"{self.weights} is zero for every row of an arm.")
        population = weights if target.estimand == "ATO" else None
        # A row of the target population with no weight, as after a caliper, is no longer part of it.
        excluded = None if population is not None else (weights == 0) & (target.weights(sample) > 0)
        return Weighting(weights, sets, population=population, excluded=excluded)
