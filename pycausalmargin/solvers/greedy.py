"""Greedy matching: rows of one group, in a given order, each take the nearest permitted row of the other."""

from dataclasses import replace

import numpy as np

from pycausalmargin.core.arrays import Index, Mask, Matrix, Vector, rank_rows, stable_order
from pycausalmargin.solvers.calipers import Calipers, search_tree
from pycausalmargin.solvers.compiled import compiled


def greedy_match(
    points: Matrix, strata: Index, queue: Index, ratio: int, calipers: Calipers, *, reuse: bool = False
) -> Index:
    """Find up to ``ratio`` partners for each row of ``queue``, among the other rows of its stratum.

    Without ``reuse``, everyone takes a first partner before anyone takes a second. Ties go by row order.

    Returns
    -------
    ndarray of shape (len(queue), ratio)
        The partners' rows, with -1 for a place left unfilled.
    """
    is_free = np.ones(len(points), dtype=bool)
    is_free[queue] = False
    if points.shape[1] == 1:
        order = np.argsort(points[:, 0], kind="stable")
        order = order[stable_order(strata[order])] if strata.any() else order
        place = np.empty_like(order)
        place[order] = np.arange(len(order))
        found = _on_line(points[order, 0], strata[order], is_free[order], place[queue], ratio, calipers.reach, reuse)
        return np.append(order, -1)[found]
    if strata.any():
        points, calipers = np.column_stack([points, strata]), replace(calipers, widths=(*calipers.widths, 0.0))
    tree = calipers.tree(points[is_free])
    if reuse:
        found = search_tree(tree, points[queue], ratio)[0]
    else:
        found = np.hstack([search_tree(tree, points[queue], 1, remove=True)[0] for _ in range(ratio)])
    return np.append(np.flatnonzero(is_free), -1)[found]


def take_turns(partners: Index, keys: list[Vector]) -> Index:
    """Share the uses of reused partners evenly among the rows that equal them in every key."""
    kind, is_filled = rank_rows(keys), partners >= 0
    used, counts = kind[partners[is_filled]], np.bincount(kind)
    uses, order = np.bincount(used, minlength=len(counts)), stable_order(used)
    turn = np.empty_like(used)
    turn[order] = np.arange(len(used)) - (np.cumsum(uses) - uses)[used[order]]
    shared = partners.copy()
    shared[is_filled] = stable_order(kind)[(np.cumsum(counts) - counts)[used] + turn % counts[used]]
    return shared


@compiled()
def _on_line(
    position: Vector, strata: Index, is_free: Mask, queue: Index, ratio: int, reach: float, reuse: bool
) -> Index:
    """Match sorted points. Each place points towards the next free one on either side, so a search is short."""
    n = len(position)
    leftward, rightward = np.empty(n, np.int64), np.empty(n, np.int64)
    for at in range(n):
        leftward[at], rightward[at] = (at, at) if is_free[at] else (at - 1, at + 1)
    found = np.full((len(queue), ratio), -1)
    left_from, right_from = queue.copy(), queue.copy()
    for turn in range(ratio):
        for q, at in enumerate(queue):
            left, right = _next_free(leftward, left_from[q]), _next_free(rightward, right_from[q])
            to_left = position[at] - position[left] if left >= 0 and strata[left] == strata[at] else np.inf
            to_right = position[right] - position[at] if right < n and strata[right] == strata[at] else np.inf
            if min(to_left, to_right) > reach or min(to_left, to_right) == np.inf:
                continue
            if (to_left, at - left) <= (to_right, right - at):
                found[q, turn], left_from[q] = left, left - 1
            else:
                found[q, turn], right_from[q] = right, right + 1
            if not reuse:
                taken = found[q, turn]
                leftward[taken], rightward[taken] = taken - 1, taken + 1
    return found


@compiled()
def _next_free(pointers: Index, start: int) -> int:
    """Follow the pointers to a free place or off the end, and shorten the path behind."""
    end = start
    while 0 <= end < len(pointers) and pointers[end] != end:
        end = pointers[end]
    while start != end:
        pointers[start], start = end, pointers[start]
    return end
