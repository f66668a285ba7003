"""Transport in time linear in the rows: deal them into blocks that each resemble the whole, and solve each alone."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from pycausalmargin.core.arrays import Index, Matrix, Vector, stable_order
from pycausalmargin.solvers.neighbours import nearest, spatial_order
from pycausalmargin.solvers.transport_plan import Transport

EXACT_UP_TO = 10_000  # distinct points; below this, blocks save under a tenth of a second
_BLOCK_ROWS = 4_000  # smaller blocks are no faster for each row
_FEWEST_ON_A_SIDE = 200  # with fewer, the search of all pairs is already cheap for each row of the other side


def count_blocks(n_source: int, n_target: int) -> int:
    """How many blocks to deal the rows into."""
    return max(min((n_source + n_target) // _BLOCK_ROWS, min(n_source, n_target) // _FEWEST_ON_A_SIDE), 1)


def deal(place: Index, arm: Index, n_blocks: int) -> list[Index]:
    """Deal rows in turn, arm by arm, in the order of their points. Identical rows spread over the blocks.

    A row of the first arm lands in the same block whether or not other arms follow.
    """
    by_point = stable_order(place)
    order = by_point[stable_order(arm[by_point])]
    return [order[block::n_blocks] for block in range(n_blocks)]


@dataclass(frozen=True, eq=False)
class Block:
    """Some points of each side, by their places among all points, with the share of the target that they hold."""

    sources: Index
    targets: Index
    share: float


def merge(blocks: list[Block], solutions: list[Transport], shape: tuple[int, int]) -> Transport:
    """The plan that is the blocks' plans side by side, with their mean objective and their worst gap."""
    plans = [solution.plan.tocoo() for solution in solutions]
    parts = [(b.share * p.data, b.sources[p.row], b.targets[p.col]) for b, p in zip(blocks, plans, strict=True)]
    mass, rows, columns = map(np.concatenate, zip(*parts, strict=True))
    return Transport(
        sparse.csr_array((mass, (rows, columns)), shape),
        sum(block.share * solution.objective for block, solution in zip(blocks, solutions, strict=True)),
        max(solution.gap for solution in solutions),
        max(solution.n_iter for solution in solutions),
        all(solution.converged for solution in solutions),
    )


def neighbour_mass(source: Matrix, target: Matrix, counts: Vector, sizes: Vector, demand: Vector, k: int) -> Vector:
    """Share each target point's demand among its ``k`` nearest source rows, in proportion to their sizes.

    A source point stands for ``counts`` identical rows of total size ``sizes``.
    """
    by_row, by_column = spatial_order(source), spatial_order(target)
    found = by_row[nearest(target[by_column], source[by_row], min(k, len(source)))[0]]
    rows = counts[found]
    taken = np.clip(k - (rows.cumsum(axis=1) - rows), 0, rows) * (sizes / counts)[found]
    taken *= (demand[by_column] / taken.sum(axis=1))[:, None]
    return np.bincount(found.ravel(), taken.ravel(), len(source))
