"""Designs and fits of imputed data sets, read as one."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pycausalmargin.core.errors import InputError, collect, warn
from pycausalmargin.core.progress import progress, running
from pycausalmargin.inference.pooling import pool
from pycausalmargin.report.document import Table
from pycausalmargin.results.design import Design
from pycausalmargin.results.fit import Fit
from pycausalmargin.results.fit_views import FitViews
from pycausalmargin.results.members import glances, merged_warnings, refuse_effect_by, refuse_unlike
from pycausalmargin.results.views import DesignViews


def _numbered(members: Sequence[Any]) -> dict[str, Any]:
    return {f"Imputation {at}": member for at, member in enumerate(members, 1)}


class PooledDesign(DesignViews):
    """The design of each imputed data set. Index it by position for one of them."""

    def __init__(self, designs: Sequence[Design]) -> None:
        self.members = _numbered(designs)
        refuse_unlike({name: [*own.comparisons, *own.plan.study.arms] for name, own in self.members.items()})

    @property
    def designs(self) -> list[Design]:
        """The design of each data set."""
        return list(self.members.values())

    def __len__(self) -> int:
        return len(self.members)

    def __getitem__(self, at: int) -> Design:
        return self.designs[at]

    @property
    def warnings(self) -> list[Warning]:
        """One warning of each kind."""
        return merged_warnings(self.members, by_name=False)

    def estimate(self, outcome: Any, **options: Any) -> "PooledFit":
        """Estimate in each data set as `Design.estimate` does, and pool. A list gives each its own ``outcome``."""
        outcomes = outcome if isinstance(outcome, list) else [outcome] * len(self)
        if len(outcomes) != len(self):
            raise InputError(f"Give one outcome, or one for each of the {len(self)} imputations.")
        fits = []
        with running(self[0].execution.progress, self[0].execution.n_jobs):
            for at, name in enumerate(progress(list(self.members), "Imputations")):
                with collect(relay=False, prefix=f"{name}: "):
                    fits.append(self[at].estimate(outcomes[at], **options))
        pooled, known = PooledFit(fits), list(map(str, self.warnings))
        for warning in pooled.warnings:
            if str(warning) not in known:
                warn(warning)  # type: ignore[arg-type]
        return pooled


class PooledFit(FitViews):
    """Fits to imputed data sets, pooled by Rubin's rules. ``fits`` holds each of them."""

    def __init__(self, fits: Sequence[Fit]) -> None:
        self.fits, self.members = list(fits), _numbered(fits)
        refuse_unlike({name: fit.intervals.names for name, fit in self.members.items()})
        self.nobs = round(float(np.mean([fit.nobs for fit in fits])))
        self.intervals, self.scale = pool([fit.intervals for fit in fits])[0], fits[0].scale

    @property
    def imputations(self) -> list[Fit]:
        """The same as ``fits``."""
        return self.fits

    def __len__(self) -> int:
        return len(self.fits)

    def __getitem__(self, at: int) -> Fit:
        return self.fits[at]

    @property
    def design(self) -> PooledDesign:
        """The designs behind it."""
        return PooledDesign(self.designs)

    @property
    def warnings(self) -> list[Warning]:
        """One warning of each kind."""
        return merged_warnings(self.members, by_name=False)

    effect_by = refuse_effect_by

    def glance(self) -> Table:
        """One row for each fit."""
        return glances(self.members)
