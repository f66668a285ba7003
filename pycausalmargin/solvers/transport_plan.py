"""Plans, step lengths and the stopping certificate, shared by the sparse and dense transport solvers."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import xlogy

from pycausalmargin.core.arrays import Index, Vector, sorted_distinct


@dataclass(frozen=True)
class Transport:
    """A plan, with ``gap`` bounding how far the linearised objective is above its minimum."""

    plan: sparse.csr_array
    objective: float
    gap: float
    n_iter: int
    converged: bool


@dataclass(frozen=True)
class PairList:
    """A sparse plan, with room for pairs that carry no mass yet."""

    rows: Index
    columns: Index  # sorted
    mass: Vector

    def starts(self) -> Index:
        """Where each column's pairs begin."""
        return np.concatenate([[0], np.cumsum(np.bincount(self.columns))])

    def extended(self, rows: Index, columns: Index, n_rows: int) -> "PairList":
        """Keep the pairs that carry mass and add new ones."""
        used = self.mass > 0
        held = self.columns[used] * n_rows + self.rows[used]
        keys = sorted_distinct(np.concatenate([held, columns * n_rows + rows]))
        mass = np.zeros(len(keys))
        mass[np.searchsorted(keys, held)] = self.mass[used]
        return PairList(keys % n_rows, keys // n_rows, mass)

    def matrix(self, shape: tuple[int, int]) -> sparse.csr_array:
        """The plan as a sparse matrix."""
        used = self.mass > 0
        return sparse.csr_array((self.mass[used], (self.rows[used], self.columns[used])), shape)


def entropy_term(weights: Vector, sizes: Vector) -> float:
    """The paper's Omega (Eq. 10), for rows that each stand for ``sizes`` identical ones."""
    return float(xlogy(weights, weights / sizes).sum() - weights.sum())


def duality_gap(bids: Vector, sizes: Vector, gamma: float, mean_rise: float = 0.0) -> float:
    """Bound how far the linearised objective is above its minimum.

    A column's price is the mean of ``gradient + gamma log(w / size)`` over its mass, and a row's bid is its
    largest ``price - gradient``. ``mean_rise`` is how much the prices can then rise on average.
    """
    if gamma == 0:
        return -mean_rise
    top = bids.max()
    return float(top + gamma * np.log(sizes @ np.exp((bids - top) / gamma)) - mean_rise)


def step_length(slope: float, curvature: float) -> float:
    """Minimise ``slope * s + curvature * s^2``, an upper bound on the objective, over (0, 1]."""
    return -slope / (2 * curvature) if 0 < -slope < 2 * curvature else 1.0
