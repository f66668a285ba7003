"""Columns of zeros and a few ones, held as the rows that have them."""

from dataclasses import dataclass, replace

import numpy as np

from pycausalmargin.core.arrays import Index, Mask, Vector
from pycausalmargin.core.sparse import RARE
from pycausalmargin.frames.values import Numbers, Value

_FIRST_LOOK = 64  # rows that rule out most columns of measurements


def rare_ones(x: Vector) -> Index | None:
    """The rows in which ``x`` is not zero, if they are few and it is one or missing in all of them."""
    if x.ndim > 1 or ((x[:_FIRST_LOOK] > 0) & (x[:_FIRST_LOOK] != 1)).any():
        return None
    rows = np.flatnonzero(x != 0)
    return rows if len(rows) <= RARE * len(x) and ((x[rows] == 1) | np.isnan(x[rows])).all() else None


@dataclass(frozen=True, eq=False)
class Indicator:
    """A covariate such as a diagnosis code. It is one in the rows ``ones``, missing in ``unknown``, and else zero."""

    n_rows: int
    ones: Index
    unknown: Index
    is_logical: bool

    @classmethod
    def if_rare(cls, value: Value) -> "Indicator | Value":
        """The value in this form, if it suits it."""
        if not isinstance(value, Numbers) or value.labels or value.unit or (rows := rare_ones(value.values)) is None:
            return value
        is_one = value.values[rows] == 1
        return cls(len(value.values), rows[is_one], rows[~is_one], value.is_logical)

    @property
    def values(self) -> Vector:
        """All rows' values, made anew at each call."""
        values = np.zeros(self.n_rows)
        values[self.ones], values[self.unknown] = 1, np.nan
        return values

    @property
    def missing(self) -> Mask:
        """The rows with a missing value."""
        missing = np.zeros(self.n_rows, dtype=bool)
        missing[self.unknown] = True
        return missing

    def expanded(self) -> Numbers:
        """The column in its usual form."""
        return Numbers(self.values, self.is_logical)

    def take(self, rows: Index | slice) -> "Indicator":
        """The given rows."""
        if isinstance(rows, slice) and rows == slice(None):
            return self
        kinds = np.zeros(self.n_rows, dtype=np.int8)
        kinds[self.ones], kinds[self.unknown] = 1, -1
        kinds = kinds[rows]
        return replace(self, n_rows=len(kinds), ones=np.flatnonzero(kinds > 0), unknown=np.flatnonzero(kinds < 0))
