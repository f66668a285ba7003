"""Independent tasks through joblib, so that its configured back end (Dask, for one) applies."""

from collections.abc import Callable, Sequence
from typing import Any

from pycausalmargin.core.progress import progress, running


def parallel_map(
    task: Callable[..., Any], arguments: Sequence[tuple[Any, ...]], n_jobs: int | None, label: str
) -> list[Any]:
    """Return ``task(*each)`` for each tuple of arguments, in order."""
    from joblib import Parallel, delayed
    from joblib.parallel import get_active_backend

    return_as = "generator" if get_active_backend()[0].supports_return_generator else "list"
    results = Parallel(n_jobs, return_as=return_as)(delayed(_quietly)(task, *each) for each in arguments)
    return list(progress(results, label, len(arguments)))


def _quietly(task: Callable[..., Any], *arguments: Any) -> Any:
    with running(False):
        return task(*arguments)
