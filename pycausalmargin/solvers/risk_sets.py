"""Sums over risk sets, the two linear operations behind Cox models, Kaplan-Meier curves and log-rank tests.

A slot is a distinct pair of stratum and event time. A row is at risk in the slots ``first:last``.
"""

from dataclasses import dataclass

import numpy as np

from pycausalmargin.core.arrays import Index, Mask, Matrix, Vector
from pycausalmargin.solvers.compiled import compiled

_SAME_TIME = 1.5e-8  # relative; as in R's survival, so that rounding in a subtraction does not break a tie
_MOST_SPREADS = 10  # times whose mean is more interquartile ranges than this have a distant origin
_ROUNDING = 1e-15  # relative; a few units in a double's last place


@dataclass(frozen=True, eq=False)
class RiskSets:
    """The risk sets of right-censored rows, each at risk on (entry, exit].

    Attributes
    ----------
    events : ndarray
        The rows with an event, in slot order.
    slot : ndarray
        The slot of each of those.
    opens : ndarray of bool
        Whether each slot is its stratum's first.
    """

    first: Index
    last: Index
    events: Index
    slot: Index
    opens: Mask
    times: Vector

    @classmethod
    def of(cls, exit: Vector, event: Mask, entry: Vector | None = None, strata: Index | None = None) -> "RiskSets":
        """Sort the rows once."""
        n = len(exit)
        values, rank = np.unique(exit if entry is None else np.concatenate([exit, entry]), return_inverse=True)
        is_new = np.append(True, np.diff(values) > _tie_width(values))
        rank, span = np.cumsum(is_new)[rank], len(values) + 1
        offset = np.zeros(n, dtype=np.int64) if strata is None else strata * span
        keys = offset + rank[:n]
        order = np.argsort(keys)
        events = order[event[order]]
        is_new = np.diff(keys[events], prepend=-1) > 0
        slot_keys = keys[events][is_new]
        last = np.empty(n, np.int64)
        first = np.empty(n, np.int64)
        last[order] = np.searchsorted(slot_keys, keys[order], "right")
        entered = offset if entry is None else offset + np.minimum(rank[n:], rank[:n] - 1)
        first[order] = np.searchsorted(slot_keys, entered[order], "right")
        opens = np.diff(slot_keys // span, prepend=-1) > 0
        return cls(first, last, events, np.cumsum(is_new) - 1, opens, exit[events][is_new])

    def at_risk(self, values: Matrix) -> Matrix:
        """For each slot, sum the (rows, q) values over the rows at risk."""
        return _at_risk(self.first, self.last, self.opens, np.ascontiguousarray(values, dtype=float))

    def exposure(self, values: Matrix) -> Matrix:
        """For each row, sum the (slots, q) values over the slots where it is at risk."""
        return _exposure(self.first, self.last, self.opens, np.ascontiguousarray(values, dtype=float))

    def by_slot(self, values: Matrix) -> Matrix:
        """For each slot, sum the (events, q) values over its events."""
        return _by_slot(self.slot, len(self.opens), np.ascontiguousarray(values, dtype=float))


def _tie_width(times: Vector) -> float:
    """The gap within which sorted, distinct times tie. Their size sets it, unless they are clock readings."""
    size, spread = np.abs(times).mean(), times[3 * len(times) // 4] - times[len(times) // 4]
    return float(max(_SAME_TIME * min(size, _MOST_SPREADS * spread), _ROUNDING * size))


@compiled()
def _at_risk(first: Index, last: Index, opens: Mask, values: Matrix) -> Matrix:
    sums = np.zeros((len(opens), values.shape[1]))
    for row in range(len(first)):
        if last[row] > first[row]:
            enters_late = not opens[first[row]]
            for c in range(values.shape[1]):
                sums[last[row] - 1, c] += values[row, c]
                if enters_late:
                    sums[first[row] - 1, c] -= values[row, c]
    for slot in range(len(opens) - 1, 0, -1):
        for c in range(0 if opens[slot] else values.shape[1]):
            sums[slot - 1, c] += sums[slot, c]
    return sums


@compiled()
def _exposure(first: Index, last: Index, opens: Mask, values: Matrix) -> Matrix:
    running, sums = values.copy(), np.zeros((len(first), values.shape[1]))
    for slot in range(1, len(opens)):
        for c in range(0 if opens[slot] else values.shape[1]):
            running[slot, c] += running[slot - 1, c]
    for row in range(len(first)):
        for c in range(values.shape[1] if last[row] > first[row] else 0):
            sums[row, c] = running[last[row] - 1, c] - (0.0 if opens[first[row]] else running[first[row] - 1, c])
    return sums


@compiled()
def _by_slot(slot: Index, n_slots: int, values: Matrix) -> Matrix:
    sums = np.zeros((n_slots, values.shape[1]))
    for event in range(len(slot)):
        for c in range(values.shape[1]):
            sums[slot[event], c] += values[event, c]
    return sums
