"""Several fits read as one: subgroups, and imputed data sets."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from pycausalmargin.core.arrays import Matrix
from pycausalmargin.core.effect import ChiSquare
from pycausalmargin.core.errors import DataError, InputError, listing, suggestion
from pycausalmargin.core.options import check_choice
from pycausalmargin.inference.intervals import Intervals
from pycausalmargin.inference.pooling import heterogeneity, pool
from pycausalmargin.pipeline.variance import joint_covariance
from pycausalmargin.report import wording
from pycausalmargin.report.document import Document, Facts, Table, Text
from pycausalmargin.report.summary import effects_table, setting_facts, warning_blocks
from pycausalmargin.results.estimates import Estimates
from pycausalmargin.results.fit import Fit


class SeveralFits(Estimates):
    """``members`` holds the fits by name, and ``first`` the first single one."""

    members: Mapping[str, Any]
    first: Fit
    nobs: int

    def _adopt(self, members: Mapping[str, Any]) -> None:
        first = next(iter(members.values()))
        self.members, self.first = members, first if isinstance(first, Fit) else first.first
        self.scale = first.scale
        for name, fit in members.items():
            if list(fit.params.index) != list(first.params.index):
                raise DataError(
                    f"{name} has the effects {listing(fit.params.index)}, unlike {next(iter(members))}. "
                    "The arms must agree."
                )

    @property
    def warnings(self) -> list[Warning]:
        """The warnings of all fits. One that they all share is given once."""
        texts = [{str(warning) for warning in fit.warnings} for fit in self.members.values()]
        shared = set.intersection(*texts)
        own = [
            type(w)(f"{name}: {w}") for name, fit in self.members.items() for w in fit.warnings if str(w) not in shared
        ]
        return [w for w in next(iter(self.members.values())).warnings if str(w) in shared] + own

    def glance(self) -> Table:
        """One row for each fit."""
        return Table.of(
            pd.concat([fit.glance().iloc[:1] for fit in self.members.values()]).set_axis(list(self.members))
        )

    def _stacked(self, method: str, **options: Any) -> Table:
        tables = {name: getattr(fit, method)(**options) for name, fit in self.members.items()}
        first = next(iter(tables.values()))
        return Table.of(pd.concat(tables, names=["fit"]), note=first.note, decimals=first.decimals)

    def balance(self, **options: Any) -> Table:
        """Each fit's balance table."""
        return self._stacked("balance", **options)

    def plot(self, kind: str = "forest", ax: Any = None) -> Any:
        """A forest plot. For other plots take one of the fits."""
        check_choice("kind", kind, ("forest",))
        return self._forest(ax)

    def _summary(self, title: str, alpha: float, facts: Facts, population: str) -> Document:
        plan, record = self.first.design.plan, self.first.record
        glance = self.glance()[["nobs", "n_missing", "ess", "worst_imbalance"]]
        lines = [(key, population if key == "Population" else text) for key, text in setting_facts(plan, record).lines]
        heading = Text(f"{wording.estimand(plan, record)}, {title}", "title")
        effects = effects_table(self.intervals, self.scale, alpha)
        return Document([heading, Facts(lines), glance, effects, facts, *warning_blocks(self.warnings)])  # type: ignore[arg-type]


class PooledFit(SeveralFits):
    """Fits to imputed data sets, pooled by Rubin's rules. ``fits`` holds each of them."""

    def __init__(self, fits: Sequence[Fit]) -> None:
        self.fits = list(fits)
        self.nobs = round(float(np.mean([fit.nobs for fit in fits])))
        self._adopt({f"Imputation {at}": fit for at, fit in enumerate(fits, 1)})
        self.intervals, self._share = pool([fit.intervals for fit in fits])

    def __len__(self) -> int:
        return len(self.fits)

    def __getitem__(self, at: int) -> Fit:
        return self.fits[at]

    def summary(self, alpha: float = 0.05) -> Document:
        """The pooled effects, and each imputation's counts and balance."""
        facts = Facts([("Share of variance from imputation", ", ".join(f"{share:.0%}" for share in self._share))])
        population = wording.population(self.first.design.plan)
        return self._summary(f"pooled over {len(self.fits)} imputations", alpha, facts, population)


class SubgroupFits(SeveralFits):
    """One fit for each subgroup, each designed afresh. Index it by the subgroup's label or level."""

    def __init__(self, fits: Mapping[str, Fit | PooledFit]) -> None:
        self.fits, self.nobs = dict(fits), sum(fit.nobs for fit in fits.values())
        self._adopt(fits)
        by_imputation = zip(*([fit] if isinstance(fit, Fit) else fit.fits for fit in fits.values()), strict=True)
        joined = [Intervals.joined([fit.intervals for fit in own], _covariance(own)) for own in by_imputation]
        names = [f"{group}: {name}" for group, fit in fits.items() for name in fit.intervals.names]
        self.intervals = replace(joined[0] if len(joined) == 1 else pool(joined)[0], names=names)
        self._complete_df = float(min(each.df.min() for each in joined))

    def __len__(self) -> int:
        return len(self.fits)

    def __iter__(self) -> Iterator[str]:
        return iter(self.fits)

    def __getitem__(self, group: Any) -> Fit | PooledFit:
        for name, fit in self.fits.items():
            if str(group) in (name, name.split(" = ", 1)[-1]):
                return fit
        raise InputError(
            f"There is no subgroup {group!r}.{suggestion(group, self.fits)} Choose from {listing(self.fits)}."
        )

    @property
    def heterogeneity(self) -> ChiSquare:
        """Wald's test that the effects are the same in all subgroups."""
        return heterogeneity(self.intervals.params, self.intervals.cov, len(self.fits), self._complete_df)

    def summary(self, alpha: float = 0.05) -> Document:
        """Each subgroup's effects, and the test of heterogeneity."""
        plan = self.first.design.plan
        population = wording.population(plan).replace(f"where {plan.provenance.subset}", "within each subgroup")
        return self._summary("by subgroup", alpha, Facts([("Heterogeneity", str(self.heterogeneity))]), population)


def _covariance(subgroups: Sequence[Fit]) -> Matrix:
    """The covariance of the subgroups' effects, which are related through any clusters or strata that span them."""
    own = block_diag(*(fit.intervals.cov for fit in subgroups))
    if subgroups[0].design.plan.study.sampling_design.is_simple:
        return own
    parts = [(part, fit.design.dataset.rows[part.comparison.rows]) for fit in subgroups for part in fit.record.parts]
    return np.where(own != 0, own, joint_covariance(*zip(*parts, strict=True)))
