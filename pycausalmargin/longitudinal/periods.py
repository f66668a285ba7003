"""Which rows belong to which person and period, and the sums along each person's rows."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from pycausalmargin.core.arrays import Index, Mask, Matrix, Vector, renumber


@dataclass(frozen=True, eq=False)
class Periods:
    """Rows lie in order of period, then of person. Everyone has the first period, and nobody skips one.

    Attributes
    ----------
    person : ndarray
        Each row's person, numbered from zero.
    bounds : ndarray
        The first row of each period, and last the number of rows.
    """

    person: Index
    bounds: Index

    @property
    def n_people(self) -> int:
        """The number of people."""
        return int(self.bounds[1])

    @property
    def n_periods(self) -> int:
        """The most periods that anyone has."""
        return len(self.bounds) - 1

    @cached_property
    def slices(self) -> list[slice]:
        """The rows of each period."""
        return [slice(*ends) for ends in pairwise(self.bounds.tolist())]

    @cached_property
    def period(self) -> Index:
        """Each row's period, numbered from zero."""
        return np.repeat(np.arange(self.n_periods), np.diff(self.bounds))

    @cached_property
    def previous(self) -> Index:
        """The person's row in the period before, or -1."""
        previous, latest = np.empty(len(self.person), dtype=np.int64), np.full(self.n_people, -1)
        for own in self.slices:
            previous[own] = latest[self.person[own]]
            latest[self.person[own]] = np.arange(own.start, own.stop)
        return previous

    @cached_property
    def is_last(self) -> Mask:
        """Whether each row is its person's last."""
        is_last = np.ones(len(self.person), dtype=bool)
        is_last[self.previous[self.n_people :]] = False
        return is_last

    def lag(self, values: Matrix, first: float = 0) -> Matrix:
        """The person's value in the period before, and ``first`` in the first period."""
        lagged = values[self.previous]
        lagged[: self.n_people] = first
        return lagged

    def so_far(self, values: Matrix) -> Matrix:
        """The person's sum over this period and the earlier ones."""
        sums = values.astype(float)
        for own in self.slices[1:]:
            sums[own] += sums[self.previous[own]]
        return sums

    def from_here(self, values: Matrix) -> Matrix:
        """The person's sum over this period and the later ones."""
        sums = values.astype(float)
        for own in self.slices[:0:-1]:
            sums[self.previous[own]] += sums[own]
        return sums

    def histories(self, treated: Mask) -> Index:
        """Number the rows so that those with one period and one course of treatment up to it share a number."""
        codes, n_known = np.zeros(len(treated), dtype=np.int64), 0
        for own in self.slices:
            past = renumber(codes[self.previous[own]] - codes[self.previous[own]].min()) if own.start else 0
            codes[own] = n_known + 2 * past + treated[own]
            n_known = codes[own].max() + 1
        return codes


def is_fixed_by(groups: Index, values: Vector) -> bool:
    """Whether the values are the same throughout each group."""
    example = np.empty(groups.max() + 1, dtype=values.dtype)
    example[groups] = values
    return bool((example[groups] == values).all())
