"""The types of outcome."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from pycausalmargin.core.arrays import Index, Mask, Vector
from pycausalmargin.core.covariates import Covariates
from pycausalmargin.core.errors import DataError


@dataclass(frozen=True, eq=False)
class Outcome:
    """An outcome's ``values``, with NaN where they are missing. ``note`` says how they were read, if not obvious.

    Attributes
    ----------
    kind : str
        The name by which methods declare that they support the type.
    link : str
        The link of its usual regression.
    limits : pair of float
        The range of its mean.
    """

    kind: ClassVar[str]
    link: ClassVar[str] = "identity"
    limits: ClassVar[tuple[float, float]] = (-np.inf, np.inf)

    name: str
    values: Vector
    note: str = ""

    @property
    def events(self) -> Mask | None:
        """The rows with the event of interest, if the type has events."""
        return None

    @property
    def columns(self) -> dict[str, Vector]:
        """Every field that has a value for each row."""
        parts = {item.name: getattr(self, item.name) for item in fields(self)}
        return {name: part for name, part in parts.items() if isinstance(part, np.ndarray)}

    def take(self, rows: Index) -> Self:
        """The given rows."""
        return replace(self, **{name: part[rows] for name, part in self.columns.items()})  # type: ignore[arg-type]

    def check(self) -> None:
        """Refuse values from which no effect can be estimated."""
        if np.ptp(self.values) == 0:
            raise DataError(f"{self.name} is {self.values[0]:g} in all {len(self.values):,} rows used.")


class Continuous(Outcome):
    """A number."""

    kind = "numeric"


class Binary(Outcome):
    """1 for an event, and 0 for none."""

    kind = "binary"
    link = "logit"
    limits = (0.0, 1.0)

    @property
    def events(self) -> Mask:
        """The rows with the event."""
        return self.values == 1


@dataclass(frozen=True, eq=False, kw_only=True)
class Count(Outcome):
    """A number of events, in some person-time or other ``exposure``."""

    kind: ClassVar = "numeric"
    link: ClassVar = "log"
    limits: ClassVar = (0.0, np.inf)

    exposure: Vector
    exposure_name: str

    def check(self) -> None:
        """Refuse counts without an event."""
        if not self.values.any():
            raise DataError(f"{self.name} has no events among the rows used.")


@dataclass(frozen=True, eq=False, kw_only=True)
class TimeToEvent(Outcome):
    """Follow-up on (entry, exit], where ``values`` holds the exit times.

    Attributes
    ----------
    status : ndarray
        0 for censoring, 1 for the event of interest, and 2 and up for competing causes.
    causes : tuple of str
        The label of each status from 1, or nothing if no cause was named.
    strata : ndarray or None
        The strata of a Cox model.
    censoring_covariates : Covariates or None
        The terms of the censoring model, where they are not the study's covariates.
    """

    kind: ClassVar = "survival"

    status: Index
    causes: tuple[str, ...] = ()
    entry: Vector | None = None
    strata: Index | None = None
    censoring_covariates: Covariates | None = None

    @cached_property
    def events(self) -> Mask:
        """The rows with the event of interest."""
        return self.status == 1

    @property
    def n_causes(self) -> int:
        """The number of causes, of which a plain survival time has one."""
        return max(len(self.causes), 1)

    def take(self, rows: Index) -> Self:
        """The given rows."""
        own = self.censoring_covariates
        return replace(super().take(rows), censoring_covariates=own and own.take(rows))

    def check(self) -> None:
        """Refuse follow-up without an event."""
        if not self.events.any():
            raise DataError(f"{self.name} has no events among the rows used.")
