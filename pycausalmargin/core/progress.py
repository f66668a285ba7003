"""Progress bars, switched for a whole call."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_DELAY_SECONDS = 2
_shown: ContextVar[bool | None] = ContextVar("shown", default=False)


@contextmanager
def show_progress(shown: bool | None) -> Iterator[None]:
    """Turn bars on or off. None shows them on a terminal or in a notebook."""
    token = _shown.set(shown)
    try:
        yield
    finally:
        _shown.reset(token)


def progress(steps: Iterable[Any], label: str, total: int | None = None) -> Iterable[Any]:
    """Iterate, with a bar once the work has taken two seconds."""
    shown = _shown.get()
    if shown is False:
        return steps
    from tqdm.auto import tqdm

    return tqdm(steps, label, total, leave=False, delay=_DELAY_SECONDS, disable=None if shown is None else False)
