"""Limits on the libraries' own threads.

NumPy, SciPy and scikit-learn each keep a pool of spinning threads. Our matrices are thin and the libraries take
turns, so the pools mostly fight for cores. One thread also makes sums repeat exactly, whatever ``n_jobs`` is.
"""

import importlib
from contextlib import nullcontext
from functools import cache
from typing import Any

_ROWS_FOR_THREADS = 10_000


@cache
def _pools(last_to_load: str) -> Any:
    from threadpoolctl import ThreadpoolController

    importlib.import_module(last_to_load)  # a controller sees only the pools that are already loaded
    return ThreadpoolController()


def one_blas_thread() -> Any:
    """A context in which linear algebra runs on one thread."""
    return _pools("scipy.linalg").limit(limits=1, user_api="blas")


def tree_threads(n_rows: int) -> Any:
    """A context in which boosted trees run on one thread, unless there are many rows."""
    return (
        _pools("sklearn.ensemble").limit(limits=1, user_api="openmp") if n_rows < _ROWS_FOR_THREADS else nullcontext()
    )
