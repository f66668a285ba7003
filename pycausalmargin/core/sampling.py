"""Which rows were drawn together, and so the covariances, degrees of freedom, folds and resamples of a study."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pycausalmargin.core.arrays import Index, Matrix, Vector, members, renumber, sum_by


@dataclass(frozen=True, eq=False)
class SamplingDesign:
    """Rows are sampled in units, which are clusters or single rows, and units within strata.

    Attributes
    ----------
    clusters, strata : ndarray or None
        Each row's cluster and survey stratum. A cluster lies in one stratum.
    stratum_sizes : ndarray or None
        The number of units in each stratum of the whole survey. Units with no row in a subset still count.
    origins : ndarray or None
        In a resample, the row that each row copies.
    """

    n_rows: int
    clusters: Index | None = None
    strata: Index | None = None
    stratum_sizes: Index | None = None
    origins: Index | None = None

    @property
    def is_simple(self) -> bool:
        """Whether the rows are independent draws from one population."""
        return self.clusters is None and self.strata is None

    @cached_property
    def units(self) -> Index:
        """Each row's unit, numbered from zero without gaps."""
        return np.arange(self.n_rows) if self.clusters is None else renumber(self.clusters)

    @cached_property
    def n_units(self) -> int:
        """The number of units that have a row."""
        return int(self.units.max()) + 1

    @cached_property
    def unit_strata(self) -> Index:
        """Each unit's stratum."""
        strata = np.zeros(self.n_units, dtype=np.int64)
        strata[self.units] = 0 if self.strata is None else self.strata
        return strata

    @property
    def n_strata(self) -> int:
        """The number of strata that have a row."""
        return 1 if self.strata is None else int(np.count_nonzero(np.bincount(self.strata)))

    @property
    def df(self) -> float:
        """The design's degrees of freedom: units less strata."""
        return np.inf if self.is_simple else float(self.n_units - self.n_strata)

    @property
    def fold_units(self) -> Index | None:
        """Groups of rows that must share a fold, if there are any."""
        return self.origins if self.clusters is None else self.clusters

    def take(self, rows: Index) -> "SamplingDesign":
        """The given rows."""
        parts = {name: getattr(self, name) for name in ("clusters", "strata", "origins")}
        return replace(self, n_rows=len(rows), **{name: v[rows] for name, v in parts.items() if v is not None})

    def centred(self, totals: Matrix) -> Matrix:
        """Centre the (units, k) totals within strata, and scale them by m / (m - 1) for a stratum of m units."""
        if self.stratum_sizes is None:
            return totals
        sizes = self.stratum_sizes[self.unit_strata, None]
        return (totals - sum_by(self.unit_strata, totals)[self.unit_strata] / sizes) * (sizes / (sizes - 1))

    def covariance(self, influence: Matrix) -> Matrix:
        """The covariance of the sums of (rows, k) influence values. Only strata bring a small-sample factor."""
        totals = influence if self.clusters is None else sum_by(self.units, influence)
        return totals.T @ self.centred(totals)

    def folds(self, n_folds: int, seed: int) -> Index:
        """Deal the rows, which should be in a canonical order, into folds."""
        return assign_folds(self.n_rows, self.fold_units, n_folds, seed)

    @cached_property
    def _members(self) -> tuple[list[Index], list[Index]]:
        """The units of each stratum, and the rows of each cluster."""
        return members(self.unit_strata), [] if self.clusters is None else members(self.units)

    def resample(self, rng: np.random.Generator, scheme: str) -> tuple[Index, Vector]:
        """Draw units within strata. Returns their rows, and the factors for those rows' sampling weights.

        "resample" draws with replacement, one unit fewer than a stratum has (Rao and Wu 1988). "half" draws half of
        the units without.
        """
        by_stratum, by_cluster = self._members
        drawn, factors = [], np.ones(self.n_units)
        for units in by_stratum:
            size = len(units) if self.stratum_sizes is None else self.stratum_sizes[self.unit_strata[units[0]]]
            if scheme == "resample":
                picks = rng.integers(size, size=size - (self.strata is not None))
            else:
                picks = rng.permutation(size)[: size // 2]
            drawn.append(units[picks[picks < len(units)]])
            factors[units] = 1 if self.strata is None else size / len(picks)
        units = np.concatenate(drawn)
        rows = units if self.clusters is None else np.concatenate([units[:0], *(by_cluster[unit] for unit in units)])
        return rows, factors[self.units[rows]]


def assign_folds(n_rows: int, units: Index | None, n_folds: int, seed: int) -> Index:
    """Deal rows, which should be in a canonical order, into folds. Rows of one unit share a fold."""
    if units is None:
        return np.random.default_rng(seed).permutation(n_rows) % n_folds
    _, first_row, unit = np.unique(units, return_index=True, return_inverse=True)
    return assign_folds(len(first_row), None, n_folds, seed)[renumber(first_row)][unit]
