"""Where a study's rows came from, for summaries."""

from collections.abc import Mapping
from dataclasses import dataclass

from pycausalmargin.core.arrays import Vector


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
