"""Optimal full matching: chooses the solver, and turns its pairs into sets."""

from dataclasses import dataclass

import numba
import numpy as np

from pycausalmargin.core.arrays import Index, Mask, Matrix, Vector, distinct_rows, order_by, stable_order
from pycausalmargin.solvers.match_flow import cheapest_flow, pair_distances
from pycausalmargin.solvers.match_line import cover_line, line_degrees
from pycausalmargin.solvers.neighbours import nearest, spatial_order


@dataclass(frozen=True)
class Limits:
    """The fewest and most partners of a treated unit, and of a control."""

    treated: tuple[int, float] = (1, np.inf)
    control: tuple[int, float] = (1, np.inf)

    def allow(self, n_treated: int, n_control: int) -> bool:
        """Whether groups of these sizes can be matched when every pair is permitted."""
        fewest = max(n_treated * self.treated[0], n_control * self.control[0])
        return fewest <= min(n_treated * self.treated[1], n_control * self.control[1])


@dataclass(frozen=True)
class Matching:
    """Each row's set label, and the optimal total distance."""

    sets: Index
    total_distance: float


def has_partner(points: Matrix, treated: Mask, caliper: float) -> Mask:
    """Mark the rows with a row of the other group within the caliper."""
    found = np.zeros(len(points), dtype=bool)
    for own in (treated, ~treated):
        if points.shape[1] == 1:
            others = np.concatenate([[-np.inf], np.sort(points[~own, 0]), [np.inf]])
            place = np.searchsorted(others, points[own, 0])
            found[own] = np.minimum(others[place] - points[own, 0], points[own, 0] - others[place - 1]) <= caliper
        else:
            queries, place = _collapse(points[own])
            others = _collapse(points[~own])[0]
            bound = np.full(len(queries), caliper**2 * 1.001 + 1e-30)
            found[own] = (nearest(queries, others, 1, below=bound, reach=caliper)[0][:, 0] >= 0)[place]
    return found


def full_match(points: Matrix, treated: Mask, limits: Limits, caliper: float = np.inf) -> Matching | None:
    """Match every row at the least total Euclidean distance, or return None if that is impossible.

    Every row must have a partner within the caliper. Ties go by row order. Without limits, sets that share
    rows at the same point in the same group are then pooled, so that such rows get equal weight.
    """
    if not limits.allow(int(treated.sum()), int((~treated).sum())):
        return None
    low = np.where(treated, limits.treated[0], limits.control[0])
    node = np.empty(len(points), dtype=np.int64)
    if points.shape[1] == 1 and limits == Limits():
        order = order_by([points[:, 0]])
        position, side = points[order, 0], treated[order]
        first, second = (order[ends] for ends in cover_line(position, side, caliper))
        node[order] = 2 * np.cumsum(np.diff(position, prepend=position[0]) > 0) + side
    else:
        own, node[treated] = _collapse(points[treated])
        other, place = _collapse(points[~treated])
        node[~treated] = place + len(own)
        pairs = _match_nodes(np.vstack([own, other]), len(own), np.bincount(node), limits, caliper)
        if pairs is None:
            return None
        first, second = (_deal(ends, node) for ends in pairs)
    needed = _needed(first, second, low)
    first, second = first[needed], second[needed]
    total = float(pair_distances(points, first, second).sum())
    return Matching(_components(first, second, node if limits == Limits() else np.arange(len(node))), total)


def _collapse(points: Matrix) -> tuple[Matrix, Index]:
    """Distinct rows in spatial order, and each given row's place among them."""
    distinct, place = distinct_rows(points)
    if points.shape[1] == 1:
        return distinct, place
    order = spatial_order(distinct)
    return distinct[order], np.argsort(order)[place]


def _match_nodes(
    nodes: Matrix, n_treated: int, counts: Index, limits: Limits, caliper: float
) -> tuple[Index, Index] | None:
    """Match distinct points that stand for ``counts`` rows; a pair is listed once for each use."""
    side = np.arange(len(nodes)) < n_treated
    low = counts * np.where(side, limits.treated[0], limits.control[0])
    high = np.minimum(counts * np.where(side, limits.treated[1], limits.control[1]), low.sum() + 1).astype(np.int64)
    seeds = (np.empty(0, dtype=np.int64),) * 2
    if limits != Limits():
        # The optimum on a line is the answer for one score, and otherwise a start that meets the limits.
        direction = nodes[side].mean(axis=0) - nodes[~side].mean(axis=0) if nodes.shape[1] > 1 else np.ones(1)
        seeds = _match_on_line(nodes @ direction, side, low, high)
        within = pair_distances(nodes, *seeds) <= caliper
        if nodes.shape[1] == 1 and within.all():
            return seeds[0], seeds[1]
        seeds = seeds[0][within], seeds[1][within]
    flow = cheapest_flow(nodes, n_treated, low, high, caliper, (seeds[0], seeds[1]))
    return None if flow is None else (np.repeat(flow[0], flow[2]), np.repeat(flow[1], flow[2]))


def _match_on_line(position: Vector, side: Mask, low: Index, high: Index) -> tuple[Index, Index]:
    order = order_by([position])
    ends = np.repeat(order, line_degrees(position[order], side[order], low[order], high[order]))
    return ends[side[ends]], ends[~side[ends]]


def _deal(ends: Index, node: Index) -> Index:
    """Share the pairs that end at each node evenly among its rows."""
    counts = np.bincount(node)
    degrees = np.bincount(ends, minlength=node.max() + 1)
    order = stable_order(ends)
    at = ends[order]
    turn = np.arange(len(ends)) - (np.cumsum(degrees) - degrees)[at]
    rows = np.empty_like(ends)
    rows[order] = stable_order(node)[(np.cumsum(counts) - counts)[at] + turn * counts[at] // degrees[at]]
    return rows


@numba.njit(cache=True)
def _needed(first: Index, second: Index, low: Index) -> Mask:
    """Drop pairs that both ends can spare. At an optimum they have length zero; what remains are stars."""
    spare, needed = -low, np.ones(len(first), np.bool_)
    for pair in range(len(first)):
        spare[first[pair]] += 1
        spare[second[pair]] += 1
    for pair in range(len(first)):
        if spare[first[pair]] > 0 and spare[second[pair]] > 0:
            spare[first[pair]] -= 1
            spare[second[pair]] -= 1
            needed[pair] = False
    return needed


def _components(first: Index, second: Index, node: Index) -> Index:
    from scipy.sparse import coo_array, csgraph

    size = int(node.max()) + 1
    graph = coo_array((np.ones(len(first), dtype=bool), (node[first], node[second])), (size, size))
    return csgraph.connected_components(graph, directed=False)[1][node].astype(np.int64)
