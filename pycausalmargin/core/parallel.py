"""Independent tasks through joblib, so that its configured back end (Dask, for one) applies."""

from collections.abc import Callable, Sequence
from typing import Any

from pycausalmargin.core.progress import call_n_jobs, progress, running
from pycausalmargin.core.threads import thread_map


def parallel_map(
    task: Callable[..., Any], arguments: Sequence[tuple[Any, ...]], n_jobs: int | None, label: str
) -> list[Any]:
    """Return ``task(*each)`` for each tuple of arguments, in order."""
    from joblib import Parallel, delayed
    from joblib.parallel import get_active_backend

    return_as = "generator" if get_active_backend()[0].supports_return_generator else "list"
    results = Parallel(n_jobs, return_as=return_as)(delayed(_quietly)(task, *each) for each in arguments)
    return list(progress(results, label, len(arguments)))


def map_blocks(task: Callable[..., Any], arguments: Sequence[tuple[Any, ...]], label: str) -> list[Any]:
    """`parallel_map` with the call's ``n_jobs``, for tasks that release the GIL. In one process they share threads."""
    if len(arguments) == 1:
        return [task(*arguments[0])]
    from joblib import effective_n_jobs

    if effective_n_jobs(call_n_jobs.get()) > 1:
        return parallel_map(task, arguments, call_n_jobs.get(), label)
    return list(progress(thread_map(lambda each: _quietly(task, *each), arguments), label, len(arguments)))


def _quietly(task: Callable[..., Any], *arguments: Any) -> Any:
    with running(False, 1):
        return task(*arguments)
