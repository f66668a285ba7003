"""The distinct points of a group of rows. Registry data have far fewer of them than rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pycausalmargin.core.arrays import Index, Matrix, Vector, distinct_rows


@dataclass(frozen=True, eq=False)
class Support:
    """Some rows of a sample as distinct points, with each point's total sampling weight."""

    rows: Index
    points: Matrix
    place: Index
    sizes: Vector

    @classmethod
    def of(cls, x: Matrix, weights: Vector) -> "Support":
        """Collapse the rows with positive weight."""
        rows = np.flatnonzero(weights)
        points, place = distinct_rows(x[rows])
        return cls(rows, points, place, np.bincount(place, weights[rows]))

    @cached_property
    def counts(self) -> Index:
        """How many rows each point stands for."""
        return np.bincount(self.place)

    @property
    def shares(self) -> Vector:
        """The sizes, summing to one."""
        return self.sizes / self.sizes.sum()

    def resized(self, weights: Vector) -> "Support":
        """The same rows under other positive weights, which are given for the whole sample."""
        return replace(self, sizes=np.bincount(self.place, weights[self.rows]))

    def part(self, chosen: Index) -> tuple[Index, "Support"]:
        """Some of the rows, given by position: the places of their points, and their own support.

        Identical rows share their point's size equally.
        """
        places, place, counts = np.unique(self.place[chosen], return_inverse=True, return_counts=True)
        sizes = self.sizes[places] * (counts / self.counts[places])
        return places, Support(self.rows[chosen], self.points[places], place, sizes)

    def spread(self, mass: Vector) -> Vector:
        """Turn each point's mass into a weight for each of its rows."""
        return (mass / self.sizes)[self.place]
