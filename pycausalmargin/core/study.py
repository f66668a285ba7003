"""A study as arrays: what every stage reads."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from pycausalmargin.core.arrays import Index, Mask, Matrix, Vector, order_by
from pycausalmargin.core.covariates import Covariates
from pycausalmargin.core.errors import UnsupportedError
from pycausalmargin.core.outcome import Outcome, TimeToEvent
from pycausalmargin.core.sampling import SamplingDesign


@dataclass(frozen=True, eq=False)
class Groups:
    """A grouping of rows, with a label for each code."""

    codes: Index
    labels: tuple[str, ...]

    def __getitem__(self, rows: Index) -> "Groups":
        return Groups(self.codes[rows], self.labels)


@dataclass(frozen=True, eq=False)
class DoseTerms:
    """The columns of a curved dose-response model, as a function of the dose."""

    names: tuple[str, ...]
    evaluate: Callable[[Vector], Matrix]


@dataclass(frozen=True, eq=False)
class Study:
    """The complete rows of a data set.

    Attributes
    ----------
    treatment : ndarray
        Codes into ``arms``, where 0 is the reference; or the dose, when ``arms`` is empty.
    sampling : ndarray
        Sampling weights with mean one.
    numbers, groups : mapping
        Columns that a method's options name, by option.
    weighs_missing : bool
        Whether rows without an outcome stay in the population, with the others weighted to stand for them.
    row_keys : ndarray or None
        From the rows' labels in the data. They order rows that agree in everything that a design sees.
    """

    covariates: Covariates
    treatment: Vector
    treatment_name: str
    arms: tuple[str, ...]
    sampling: Vector
    sampling_design: SamplingDesign
    numbers: Mapping[str, Vector] = field(default_factory=dict)
    groups: Mapping[str, Groups] = field(default_factory=dict)
    dose_terms: DoseTerms | None = None
    outcome: Outcome | None = None
    seed: int = 0
    weighs_missing: bool = False
    row_keys: Index | None = None

    def __len__(self) -> int:
        return len(self.treatment)

    @property
    def kind(self) -> str:
        """The kind of treatment: "binary", "many" or "dose"."""
        return {0: "dose", 2: "binary"}.get(len(self.arms), "many")

    @cached_property
    def in_arm(self) -> Mask:
        """An (arms, rows) table of membership. A dose counts as one arm."""
        if not self.arms:
            return np.ones((1, len(self)), dtype=bool)
        return self.treatment == np.arange(len(self.arms))[:, None]

    @cached_property
    def shares(self) -> Vector:
        """Sampling weights that sum to one."""
        return self.sampling / self.sampling.sum()

    @cached_property
    def is_weighted(self) -> bool:
        """Whether the sampling weights differ."""
        return bool(np.ptp(self.sampling) > 0)

    @property
    def clusters(self) -> Index | None:
        """Each row's cluster, if there are any."""
        return self.sampling_design.clusters

    @property
    def arm_names(self) -> tuple[str, ...]:
        """A name for each row of `in_arm`."""
        return self.arms or ("all",)

    @property
    def observed(self) -> Outcome:
        """The outcome, for stages that run only once it is known."""
        if self.outcome is None:
            raise RuntimeError("The design has not seen an outcome.")
        return self.outcome

    @property
    def follow_up(self) -> TimeToEvent:
        """The outcome, for stages that need a time to event."""
        if not isinstance(self.outcome, TimeToEvent):
            raise UnsupportedError("This needs a Surv() outcome.")
        return self.outcome

    def arm_label(self, arm: int) -> str:
        """Name an arm as in "treat = 1"."""
        return f"{self.treatment_name} = {self.arms[arm]}"

    def with_arm(self, arm: int) -> str:
        """The phrase " with treat = 1" for a message, or nothing for a dose."""
        return f" with {self.arm_label(arm)}" if self.arms else ""

    def take(self, rows: Index) -> "Study":
        """The given rows."""
        return replace(
            self,
            covariates=self.covariates.take(rows),
            treatment=self.treatment[rows],
            sampling=self.sampling[rows],
            sampling_design=self.sampling_design.take(rows),
            numbers={name: values[rows] for name, values in self.numbers.items()},
            groups={name: values[rows] for name, values in self.groups.items()},
            row_keys=None if self.row_keys is None else self.row_keys[rows],
            outcome=self.outcome and self.outcome.take(rows),
        )

    def densified(self, needed_by: str) -> "Study":
        """The study with `Covariates.densified`."""
        covariates = self.covariates.densified(needed_by)
        return self if covariates is self.covariates else replace(self, covariates=covariates)

    def canonical_order(self) -> Index:
        """An order that depends on the rows' values and labels alone. The outcome is not among them."""
        keys: list[Vector | None] = [*self.covariates.sort_keys, *self.numbers.values()]
        keys += [groups.codes for groups in self.groups.values()]
        keys += [self.treatment, self.sampling, self.clusters, self.sampling_design.strata, self.row_keys]
        return order_by(key for key in keys if key is not None)


@dataclass(frozen=True)
class Target:
    """The estimand, and for "ATT" and "ATC" the arm whose population it describes."""

    estimand: str
    focal: int | None = None

    def weights(self, study: Study) -> Vector:
        """Sampling weights within the target population, and zero outside it."""
        return study.sampling if self.focal is None else study.sampling * study.in_arm[self.focal]

    def reweighted(self, study: Study) -> list[int]:
        """The arms that must be made to resemble the target."""
        return [arm for arm in range(len(study.arms)) if arm != self.focal]
