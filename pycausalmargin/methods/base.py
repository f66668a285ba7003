"""The base class of methods."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from pycausalmargin.core.effect import Estimate
from pycausalmargin.core.errors import SizeLimitError, UnsupportedError
from pycausalmargin.core.options import Options
from pycausalmargin.core.study import Study, Target
from pycausalmargin.core.weighting import Weighting
from pycausalmargin.models.corrections import Correction, OwnModel, correction_named

ALL_ESTIMANDS = frozenset({"ATT", "ATC", "ATE", "ATO"})
ALL_TREATMENTS = frozenset({"binary", "many", "dose"})
UNCENSORED = frozenset({"numeric", "binary"})


@dataclass(frozen=True, kw_only=True)
class Method(Options):
    """A method's options, what it supports, and two optional hooks: `weigh` and `estimate`.

    Input checks, the manual's table and the tests that run over every method read the declarations.

    Attributes
    ----------
    estimands, treatments, outcomes : frozenset of str
        What is supported. A dose has the estimand "ATE".
    adjust, dose_adjust, hazard : str
        The default outcome correction, another for a dose if that differs, and the default kind of hazard ratio.
    needs_covariates, has_weights, has_own_model, uses_outcome : bool
        A method with its own outcome model (the `estimate` hook) takes no ``adjust``.
        A method that uses the outcome has no design without one.
    pairwise : bool
        Many arms are compared two at a time.
    breaks_ties : bool
        The method draws folds or breaks ties by row order, so it is given its rows in a canonical order.
    takes_sparse : bool
        The method can weigh covariates that are held sparse. Any other gets a dense copy, up to a limit.
    invariances : frozenset of str
        What leaves the answer unchanged: "order" of rows, "units" of covariates and of the "outcome".
    bootstrap : str or None
        "resample" draws with replacement, and "half" draws half of the rows without.
    """

    name: ClassVar[str] = "custom"
    title: ClassVar[str] = "a user-defined method"
    reference: ClassVar[str] = ""
    estimands: ClassVar[frozenset[str]] = frozenset({"ATT", "ATC", "ATE"})
    treatments: ClassVar[frozenset[str]] = frozenset({"binary", "many"})
    outcomes: ClassVar[frozenset[str]] = frozenset({"numeric", "binary", "survival"})
    adjust: ClassVar[str] = "none"
    dose_adjust: ClassVar[str | None] = None
    hazard: ClassVar[str] = "marginal"
    needs_covariates: ClassVar[bool] = True
    has_weights: ClassVar[bool] = True
    has_own_model: ClassVar[bool] = False
    uses_outcome: ClassVar[bool] = False
    pairwise: ClassVar[bool] = False
    breaks_ties: ClassVar[bool] = False
    takes_sparse: ClassVar[bool] = False
    invariances: ClassVar[frozenset[str]] = frozenset({"order", "units", "outcome"})
    bootstrap: ClassVar[str | None] = "resample"

    def number_columns(self) -> dict[str, str]:
        """The numeric columns that the options name, by option. They arrive in ``sample.numbers``."""
        return {}

    def group_columns(self) -> dict[str, tuple[str, ...]]:
        """The grouping columns that the options name, by option. They arrive in ``sample.groups``."""
        return {}

    def weigh(self, sample: Study, target: Target) -> Weighting:
        """Return a weight for each row. The default weighs all rows equally."""
        return Weighting(np.ones(len(sample)))

    def estimate(self, sample: Study, target: Target, weighting: Weighting) -> Estimate | None:
        """Return each arm's mean outcome in the target population, or None to leave that to ``adjust``."""
        return None

    def correction(self, adjust: Any) -> Correction:
        """The outcome model for a value of ``adjust``. The `estimate` hook replaces any but "none"."""
        named = correction_named(adjust)
        if type(self).estimate is Method.estimate:
            return named
        if self.adjust == "none" and not named.is_applied:
            raise UnsupportedError(f'{self.name} implements estimate(), so its adjust must not be "none".')
        return OwnModel(self.estimate, named) if named.is_applied else named

    def refuse_sampling_weights(self, sample: Study) -> None:
        """For methods whose definition has no place for them."""
        if sample.is_weighted:
            raise UnsupportedError(f'{self.name} does not support sampling_weights. "otci", "ipw" and "ebal" do.')

    def check_size(self, size: int, limit: int, what: str, alternative: str) -> None:
        """Refuse a problem past a stated limit, before anything is allocated."""
        if size > limit:
            raise SizeLimitError(f"{self.name} is limited to {limit:,} {what}, and this has {size:,}. {alternative}")


@dataclass(frozen=True, kw_only=True)
class OutcomeLearner(Method):
    """A method that learns two arms' outcomes directly, and has no weights."""

    treatments: ClassVar = frozenset({"binary"})
    outcomes: ClassVar = UNCENSORED
    adjust: ClassVar = "flexible"
    has_weights: ClassVar = False
    has_own_model: ClassVar = True
    uses_outcome: ClassVar = True
    breaks_ties: ClassVar = True
