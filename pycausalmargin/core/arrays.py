"""Array aliases and the small array operations that every layer needs."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pycausalmargin.core.threads import thread_map

Vector: TypeAlias = NDArray[Any]
Matrix: TypeAlias = NDArray[Any]
Index: TypeAlias = NDArray[Any]
Mask: TypeAlias = NDArray[Any]

_CACHE_CELLS = 1 << 16
_PRODUCT_CELLS = 1 << 18
_WIDTH_FOR_THREADS = 24
_GRID = 2.0**34


def chunks(n_rows: int, width: int, cells: int = _CACHE_CELLS) -> Iterator[slice]:
    """Cut rows into slices whose temporaries stay in cache."""
    step = max(cells // max(width, 1), 512)
    return (slice(start, start + step) for start in range(0, n_rows, step))


def map_chunks(task: Callable[[slice], Any], n_rows: int, width: int) -> Iterator[Any]:
    """Apply a task of about ``width^2`` operations a row to each chunk, in order; on threads if that pays."""
    parts = chunks(n_rows, width, _PRODUCT_CELLS)
    is_heavy = width >= _WIDTH_FOR_THREADS and n_rows * width > 4 * _PRODUCT_CELLS
    return thread_map(task, parts) if is_heavy else map(task, parts)


def weighted_square(x: Matrix, weights: Vector) -> Matrix:
    """Return ``x' diag(weights) x`` for one chunk. BLAS halves the work of an array times its own transpose."""
    if weights.min(initial=0) < 0:
        return (x.T * weights) @ x
    rooted = x.T * np.sqrt(weights)
    return rooted @ rooted.T


def gram(x: Matrix, weights: Vector) -> Matrix:
    """Return ``x' diag(weights) x`` without an n-by-p temporary."""
    squares = map_chunks(lambda part: weighted_square(x[part], weights[part]), *x.shape)
    return sum(squares, np.zeros((x.shape[1], x.shape[1])))


def take_rows(x: Matrix, rows: Index) -> Matrix:
    """Select rows of a column-major matrix, keeping it column-major."""
    return x.T.take(rows, axis=1).T


def snap(x: Matrix, out: Matrix | None = None) -> Matrix:
    """Round standardised values to about 1e-10.

    A change of units moves them by rounding error, which would otherwise decide ties.
    """
    steps = np.multiply(x, _GRID, out=out)
    np.rint(steps, out=steps)
    steps /= _GRID
    return steps


def sum_by(groups: Index, values: Matrix, n_groups: int = 0) -> Matrix:
    """Sum each column of ``values`` within groups numbered from zero."""
    return np.column_stack([np.bincount(groups, column, n_groups) for column in values.T])


def renumber(labels: Index) -> Index:
    """Number non-negative integer labels 0, 1, ... in order of size."""
    return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]


def cross(first: Index, second: Index) -> Index:
    """Number the combinations of two groupings."""
    return np.unique(first * (int(second.max()) + 1) + second, return_inverse=True)[1]


def sorted_distinct(keys: Index) -> Index:
    """``np.unique`` for integers, whose hashing in recent NumPy is far slower than this sort."""
    keys = np.sort(keys)
    return keys[np.append(True, keys[1:] != keys[:-1])]


def stable_order(labels: Index) -> Index:
    """A stable argsort of non-negative labels below the row count or so, by NumPy's much faster plain sort."""
    return np.sort(labels * len(labels) + np.arange(len(labels))) % len(labels)


def members(groups: Index) -> list[Index]:
    """List the rows of each group, in their given order."""
    order = stable_order(groups)
    return np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)


def rank_rows(keys: Iterable[Vector]) -> Index:
    """Rank rows by the keys in turn; identical rows share a rank, and ranks have no gaps.

    Later keys are read only where earlier ones tie, so continuous data cost one sort.
    """
    columns = iter(keys)
    rank = np.unique(next(columns), return_inverse=True)[1]
    for key in columns:
        tied = np.flatnonzero(np.bincount(rank)[rank] > 1)
        if not len(tied):
            break
        levels, codes = np.unique(key[tied], return_inverse=True)
        refined = rank * len(levels)
        refined[tied] += codes
        is_dense = (int(rank.max()) + 1) * len(levels) <= 8 * len(rank)
        rank = renumber(refined) if is_dense else np.unique(refined, return_inverse=True)[1]
    return rank


def order_by(keys: Iterable[Vector]) -> Index:
    """Order rows by the keys in turn. Identical rows keep their given order."""
    return stable_order(rank_rows(keys))


def distinct_rows(x: Matrix) -> tuple[Matrix, Index]:
    """Return the sorted distinct rows, and for each given row its place among them."""
    rank = rank_rows(x.T)
    example = np.empty(rank.max() + 1, dtype=np.int64)
    example[rank] = np.arange(len(rank))
    return np.ascontiguousarray(x[example]), rank


def effective_size(weights: Vector) -> float:
    """Kish's effective sample size."""
    return float(weights.sum() ** 2 / (weights @ weights))
