"""Optimal full matching on one score. Points come sorted, and ``side`` says which group each is in."""

import heapq

import numpy as np

from pycausalmargin.core.arrays import Index, Mask, Vector
from pycausalmargin.solvers.compiled import compiled


@compiled()
def cover_line(position: Vector, side: Mask, caliper: float) -> tuple[Index, Index]:
    """Join every point to the other group at the least total distance, in linear time.

    Only neighbouring runs of same-side points are ever joined: the last ``i`` points of one run with the
    first ``j`` of the next. That costs their distances to the runs' facing ends plus ``max(i, j)`` times the
    gap, so running minima over ``i`` give the best cost for every ``j``. Each point must have a partner
    within the caliper.
    """
    n = len(position)
    bounds = [0] + [at for at in range(1, n) if side[at] != side[at - 1]] + [n]
    # best[at]: least cost when the points of at's run up to and including at are joined leftwards.
    best, taken = np.full(n, np.inf), np.zeros(n, np.int64)
    before, alone = np.empty(n + 1), np.zeros(len(bounds))  # alone: none of the run is joined leftwards
    suffix, suffix_at = np.empty(n + 2), np.empty(n + 2, np.int64)
    for run in range(1, len(bounds) - 1):
        start, edge, stop = bounds[run - 1], bounds[run], bounds[run + 1]
        gap, alone[run] = position[edge] - position[edge - 1], best[edge - 1]
        most, spread = 0, 0.0
        while most < edge - start and position[edge] - position[edge - most - 1] <= caliper:
            most += 1
            spread += position[edge - 1] - position[edge - most]
            rest = best[edge - most - 1] if edge - most > start else alone[run - 1]
            before[most] = min(rest, best[edge - most]) + spread  # a point may serve both neighbours
        paired = _most_pairs(position, edge, min(most, stop - edge), caliper)
        suffix[most + 1], suffix_at[most + 1] = np.inf, 0
        for i in range(most, 0, -1):
            suffix[i], suffix_at[i] = _cheaper((before[i] + i * gap, i), (suffix[i + 1], suffix_at[i + 1]))
        prefix, spread = (np.inf, 0), 0.0
        for j in range(1, stop - edge + 1):
            if position[edge + j - 1] - position[edge - 1] > caliper:
                break
            spread += position[edge + j - 1] - position[edge]
            if j <= paired:
                prefix = _cheaper(prefix, (before[j], j))
            choice = (prefix[0] + j * gap, prefix[1])
            if j <= paired:
                choice = _cheaper(choice, (suffix[j], suffix_at[j]))
            best[edge + j - 1], taken[edge + j - 1] = choice[0] + spread, choice[1]
    left = np.empty(2 * n, np.int64)
    right = np.empty(2 * n, np.int64)
    count = 0
    j = n - bounds[-2]
    for run in range(len(bounds) - 2, 0, -1):
        start, edge = bounds[run - 1], bounds[run]
        if j == 0:
            j = edge - start
            continue
        i = taken[edge + j - 1]
        for link in range(max(i, j)):
            left[count] = edge - i + min(link, i - 1)
            right[count] = edge + max(link - max(i - j, 0), 0)
            count += 1
        rest = best[edge - i - 1] if edge - i > start else alone[run - 1]
        j = edge - start - i + (best[edge - i] < rest)
    return left[:count], right[:count]


@compiled()
def _cheaper(one: tuple[float, int], other: tuple[float, int]) -> tuple[float, int]:
    return one if one[0] <= other[0] else other


@compiled()
def _most_pairs(position: Vector, edge: int, high: int, caliper: float) -> int:
    """The most points on each side of ``edge`` that can be paired in order within the caliper."""
    low = high if caliper == np.inf else 0
    while low < high:
        count, fits = (low + high + 1) // 2, True
        for at in range(edge, edge + count):
            fits &= position[at] - position[at - count] <= caliper
        low, high = (count, high) if fits else (low, count - 1)
    return low


@compiled()
def line_degrees(position: Vector, side: Mask, low: Index, high: Index) -> Index:
    """Choose how many partners each point has, between its bounds, at the least total distance.

    This is a minimum-cost flow along the line. The best cost so far is a convex piecewise-linear function
    of the net flow across the current gap, held as two heaps of its kinks on either side of the minimum.
    """
    n = len(position)
    falling, rising = [(0, np.inf)], [(0, np.inf)]  # (distance from the heap's origin, change of slope)
    falling_origin, rising_origin = 0, 0
    least = np.zeros(n, np.int64)
    for at in range(n - 1):
        falling_origin += low[at] if side[at] else -high[at]
        rising_origin += high[at] if side[at] else -low[at]
        gap = position[at + 1] - position[at]
        if gap > 0:
            _add_kink(falling, rising, falling_origin, falling_origin - rising_origin, gap)
            _add_kink(rising, falling, -rising_origin, falling_origin - rising_origin, gap)
        least[at + 1] = min(max(0, falling_origin - falling[0][0]), rising_origin + rising[0][0])
    degrees, flow = np.empty(n, np.int64), 0
    for at in range(n - 1, -1, -1):
        sign = 1 if side[at] else -1
        degrees[at] = min(max(sign * (flow - least[at]), low[at]), high[at])
        flow -= sign * degrees[at]
    return degrees


@compiled()
def _add_kink(
    source: list[tuple[int, float]], other: list[tuple[int, float]], key: int, span: int, slope: float
) -> None:
    """Add a kink at zero flow to one heap, and pass as much slope from its top to the other heap."""
    heapq.heappush(source, (key, slope))
    while slope > 0:
        top, held = heapq.heappop(source)
        while len(source) and source[0][0] == top:
            held += heapq.heappop(source)[1]
        heapq.heappush(other, (span - top, min(held, slope)))
        if held > slope:
            heapq.heappush(source, (top, held - slope))
        slope -= held
