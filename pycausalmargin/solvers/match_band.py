"""Optimal pairs on one score within a caliper, as the alignment of two sorted lists.

Uncrossing two pairs neither lengthens them nor breaks the caliper, so some optimum keeps both lists in order.
"""

import numpy as np

from pycausalmargin.core.arrays import Index, Vector
from pycausalmargin.core.errors import SizeLimitError
from pycausalmargin.solvers.compiled import compiled

MOST_CANDIDATES = 10**9  # each takes a byte
_SKIP_SLOT, _SKIP_CONTROL, _MATCH = 0, 1, 2


def align(slots: Vector, priority: Index, controls: Vector, caliper: float) -> Index:
    """Give sorted slots distinct sorted controls: the most total priority, and then the least total distance.

    Returns each slot's control, or -1.
    """
    # No pair passes over a free control, so a slot is pushed no further than if all its neighbours were matched.
    rank = np.arange(len(slots))
    lead = np.searchsorted(controls, slots) - rank
    low = np.maximum(np.minimum.accumulate(lead[::-1])[::-1] + rank - 1, np.searchsorted(controls, slots - caliper))
    high = np.minimum(np.maximum.accumulate(lead) + rank + 1, np.searchsorted(controls, slots + caliper, side="right"))
    starts = np.append(0, np.cumsum(high - low))
    if starts[-1] > MOST_CANDIDATES:
        raise SizeLimitError(
            f"Optimal matching within a caliper is limited to {MOST_CANDIDATES:,} candidate pairs, and this has "
            f'{starts[-1]:,}. Narrow the caliper, add exact=, or use method="nearest".'
        )
    return _align(slots, priority, controls, low, high, starts)


@compiled()
def _align(slots: Vector, priority: Index, controls: Vector, low: Index, high: Index, starts: Index) -> Index:
    # loss[j], total[j]: minus the priority, and the distance, of the best matching so far with the first j controls.
    loss, total = np.zeros(len(controls) + 1, np.int64), np.zeros(len(controls) + 1)
    moves, filled = np.empty(starts[-1], np.int8), 0
    for i in range(len(slots)):
        for j in range(filled, high[i]):
            loss[j + 1], total[j + 1] = loss[j], total[j]
        filled, before = high[i], (loss[low[i]], total[low[i]])
        for j in range(low[i], high[i]):
            matched = (before[0] - priority[i], before[1] + abs(slots[i] - controls[j]))
            before = (loss[j + 1], total[j + 1])
            best, move = before, _SKIP_SLOT
            if (loss[j], total[j]) < best:
                best, move = (loss[j], total[j]), _SKIP_CONTROL
            if matched < best:
                best, move = matched, _MATCH
            loss[j + 1], total[j + 1] = best
            moves[starts[i] + j - low[i]] = move
    found, j = np.full(len(slots), -1), len(controls) - 1
    for i in range(len(slots) - 1, -1, -1):
        j = min(j, high[i] - 1)
        while j >= low[i] and moves[starts[i] + j - low[i]] == _SKIP_CONTROL:
            j -= 1
        if j >= low[i] and moves[starts[i] + j - low[i]] == _MATCH:
            found[i], j = j, j - 1
    return found
