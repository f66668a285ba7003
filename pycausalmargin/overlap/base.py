"""The base class of overlap rules."""

from dataclasses import dataclass
from typing import ClassVar

from pycausalmargin.core.options import Options
from pycausalmargin.core.study import Study, Target
from pycausalmargin.core.weighting import Selection


@dataclass(frozen=True, kw_only=True)
class Overlap(Options):
    """A rule's options. It sees two arms or a dose, and never the outcome.

    Unless it ``takes_sparse`` covariates, it gets a dense copy of them, up to a limit.
    """

    name: ClassVar[str]
    title: ClassVar[str]
    reference: ClassVar[str]
    treatments: ClassVar[frozenset[str]] = frozenset({"binary", "many"})
    takes_sparse: ClassVar[bool] = False

    def select(self, sample: Study, target: Target) -> Selection:
        """Choose the rows to keep."""
        raise NotImplementedError

    def select_for_all_pairs(self, study: Study) -> Selection | None:
        """Choose one set of rows for all pairs of many arms, or return None to let each pair choose."""
        return None
