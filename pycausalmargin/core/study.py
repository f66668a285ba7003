"""A study as arrays: what every stage reads."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from pycausalmargin.core.arrays import Index, Mask, Matrix, Vector, order_by, renumber
from pycausalmargin.core.covariates import Covariates


def _take(values: Any, rows: Index) -> Any:
    return None if values is None else values[rows]


@dataclass(frozen=True, eq=False)
class Outcome:
    """An outcome. ``kind`` is "numeric", "binary" or "survival", where ``values`` holds the exit times."""

    name: str
    kind: str
    values: Vector
    event: Mask | None = None
    entry: Vector | None = None
    strata: Index | None = None
    note: str = ""  # how the values were read, where that is not obvious

    @property
    def link(self) -> str:
        """The link of its usual regression."""
        return "logit" if self.kind == "binary" else "identity"

    def take(self, rows: Index) -> "Outcome":
        """The given rows."""
        parts = {name: _take(getattr(self, name), rows) for name in ("values", "event", "entry", "strata")}
        return replace(self, **parts)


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
    origins : ndarray or None
        In a resample, the row that each row copies.
    numbers, groups : mapping
        Columns that a method's options name, by option.
    """

    covariates: Covariates
    treatment: Vector
    treatment_name: str
    arms: tuple[str, ...]
    sampling: Vector
    clusters: Index | None = None
    origins: Index | None = None
    numbers: Mapping[str, Vector] = field(default_factory=dict)
    groups: Mapping[str, Groups] = field(default_factory=dict)
    dose_terms: DoseTerms | None = None
    outcome: Outcome | None = None
    seed: int = 0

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
    def units(self) -> Index | None:
        """Groups of rows that must share a fold, if there are any."""
        return self.origins if self.clusters is None else self.clusters

    def units_of(self, rows: Index) -> Index | None:
        """`units` on some rows."""
        return _take(self.units, rows)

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
            clusters=_take(self.clusters, rows),
            origins=_take(self.origins, rows),
            numbers={name: values[rows] for name, values in self.numbers.items()},
            groups={name: values[rows] for name, values in self.groups.items()},
            outcome=self.outcome and self.outcome.take(rows),
        )

    def canonical_order(self) -> Index:
        """An order that depends on the rows' values alone. The outcome is not among them."""
        keys = [*self.covariates.values.T, *self.numbers.values(), *(g.codes for g in self.groups.values())]
        keys += [self.treatment, self.sampling] + ([] if self.clusters is None else [self.clusters])
        return order_by(keys)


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


def assign_folds(n_rows: int, units: Index | None, n_folds: int, seed: int) -> Index:
    """Deal rows, which should be in a canonical order, into folds. Rows of one unit share a fold."""
    if units is None:
        return np.random.default_rng(seed).permutation(n_rows) % n_folds
    _, first_row, unit = np.unique(units, return_index=True, return_inverse=True)
    return assign_folds(len(first_row), None, n_folds, seed)[renumber(first_row)][unit]
