"""Several fits read as one: subgroups, and imputed data sets."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from pycausalmargin.core.effect import ChiSquare
from pycausalmargin.core.errors import DataError, InputError, listing, suggestion
from pycausalmargin.core.options import check_choice
from pycausalmargin.inference.pooling import heterogeneity, rubin
from pycausalmargin.inference.wald import Wald
from pycausalmargin.pipeline.variance import joint_covariance
from pycausalmargin.report import wording
from pycausalmargin.report.document import Document, Facts, Table, Text
from pycausalmargin.report.summary import effects_table, setting_facts, warning_blocks
from pycausalmargin.results.estimates import Estimates
from pycausalmargin.results.fit import Fit


class _Several(Estimates):
    _named: Mapping[str, Any]
    nobs: int

    def _adopt(self, named: Mapping[str, Any]) -> None:
        first = next(iter(named.values()))
        self._named, self._label, self.measure = named, first._label, first.measure
        self._first: Fit = first if isinstance(first, Fit) else first._first
        for name, fit in named.items():
            if list(fit.params.index) != list(first.params.index):
                raise DataError(
                    f"{name} has the effects {listing(fit.params.index)}, unlike {next(iter(named))}. "
                    "The arms must agree."
                )

    @property
    def warnings(self) -> list[Warning]:
        """The warnings of all fits. One that they all share is given once."""
        texts = [{str(warning) for warning in fit.warnings} for fit in self._named.values()]
        shared = set.intersection(*texts)
        own = [
            type(w)(f"{name}: {w}") for name, fit in self._named.items() for w in fit.warnings if str(w) not in shared
        ]
        return [w for w in next(iter(self._named.values())).warnings if str(w) in shared] + own

    def glance(self) -> Table:
        """One row for each fit."""
        return Table.of(pd.concat([fit.glance().iloc[:1] for fit in self._named.values()]).set_axis(list(self._named)))

    def _stacked(self, method: str, **options: Any) -> Table:
        tables = {name: getattr(fit, method)(**options) for name, fit in self._named.items()}
        first = next(iter(tables.values()))
        return Table.of(pd.concat(tables, names=["fit"]), note=first.note, decimals=first.decimals)

    def balance(self, **options: Any) -> Table:
        """Each fit's balance table."""
        return self._stacked("balance", **options)

    def plot(self, kind: str = "forest", ax: Any = None) -> Any:
        """A forest plot. For other plots take one of the fits."""
        check_choice("kind", kind, ("forest",))
        return self._forest(ax)

    def _summary(self, title: str, effects: Table, facts: Facts, population: str) -> Document:
        plan = self._first._plan
        glance = self.glance()[["nobs", "n_missing", "ess", "worst_imbalance"]]
        lines = [
            (key, population if key == "Population" else text)
            for key, text in setting_facts(plan, self._first._results).lines
        ]
        heading = Text(f"{wording.estimand(plan)}, {title}", "title")
        return Document([heading, Facts(lines), glance, effects, facts, *warning_blocks(self.warnings)])  # type: ignore[arg-type]


class PooledFit(_Several):
    """Fits to imputed data sets, pooled by Rubin's rules. ``fits`` holds each of them."""

    def __init__(self, fits: Sequence[Fit]) -> None:
        self.fits = list(fits)
        self.nobs = round(float(np.mean([fit.nobs for fit in fits])))
        self._adopt({f"Imputation {at}": fit for at, fit in enumerate(fits, 1)})
        walds = [fit._wald for fit in fits]
        complete_df = float(min(np.min(wald.df) for wald in walds))
        params, cov, df, self._share = rubin(
            np.array([w.params for w in walds]), np.array([w.cov for w in walds]), complete_df
        )
        self._wald = Wald(walds[0].names, params, cov, df)

    def __len__(self) -> int:
        return len(self.fits)

    def __getitem__(self, at: int) -> Fit:
        return self.fits[at]

    @property
    def df(self) -> pd.Series:
        """Each effect's degrees of freedom."""
        return self._series(self._wald.df)

    def summary(self, alpha: float = 0.05) -> Document:
        """The pooled effects, and each imputation's counts and balance."""
        facts = Facts([("Share of variance from imputation", ", ".join(f"{share:.0%}" for share in self._share))])
        effects = effects_table(self._wald, self.measure, alpha)
        return self._summary(
            f"pooled over {len(self.fits)} imputations", effects, facts, wording.population(self._first._plan)
        )


class SubgroupFits(_Several):
    """One fit for each subgroup, each designed afresh. Index it by the subgroup's label or level."""

    def __init__(self, fits: Mapping[str, Fit | PooledFit]) -> None:
        self.fits, self.nobs = dict(fits), sum(fit.nobs for fit in fits.values())
        self._adopt(fits)
        walds = [fit._wald for fit in fits.values()]
        cov = block_diag(*(wald.cov for wald in walds))
        plain = [fit for fit in fits.values() if isinstance(fit, Fit)]
        if plain and plain[0]._plan.study.clusters is not None:  # a cluster may span subgroups
            cov = np.where(cov != 0, cov, joint_covariance(tuple(part for fit in plain for part in fit._results.parts)))
        names = [f"{group}: {name}" for group, wald in zip(fits, walds, strict=True) for name in wald.names]
        df = np.concatenate([np.broadcast_to(wald.df, len(wald.names)) for wald in walds])
        self._wald = Wald(names, np.concatenate([wald.params for wald in walds]), cov, df)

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
        return heterogeneity(self._wald.params, self._wald.cov, len(self.fits))

    def summary(self, alpha: float = 0.05) -> Document:
        """Each subgroup's effects, and the test of heterogeneity."""
        plan = self._first._plan
        population = wording.population(plan).replace(f"where {plan.provenance.subset}", "within each subgroup")
        facts = Facts([("Heterogeneity", str(self.heterogeneity))])
        return self._summary("by subgroup", effects_table(self._wald, self.measure, alpha), facts, population)
