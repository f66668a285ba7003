"""Where a study's rows came from, for summaries."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from pycausalmargin.core.arrays import Vector

_LIBRARIES = ("pycausalmargin", "numpy", "scipy", "pandas", "scikit-learn", "numba", "formulaic")


@dataclass(frozen=True, eq=False)
class Provenance:
    """The formula, and the rows dropped before the study began.

    ``dropped`` counts them for each arm, and last for rows with no arm. ``reasons`` counts them by column.
    """

    formula: str
    n_rows: int
    dropped: Vector
    reasons: Mapping[str, int]
    options: str
    subset: str = ""
    saved_versions: Mapping[str, str] | None = None

    @property
    def versions(self) -> Mapping[str, str]:
        """The versions of Python and of the libraries that fitted the result, which may have been saved since."""
        return self.saved_versions or _running_versions()


@cache
def _running_versions() -> dict[str, str]:
    from importlib.metadata import version
    from platform import python_version

    return {"Python": python_version(), **{name: version(name) for name in _LIBRARIES}}
