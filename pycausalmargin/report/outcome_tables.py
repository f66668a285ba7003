"""The tables that describe a fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pycausalmargin.core.arrays import Vector
from pycausalmargin.core.effect import ChiSquare
from pycausalmargin.core.errors import UnsupportedError
from pycausalmargin.core.options import check_number
from pycausalmargin.inference.wald import Wald
from pycausalmargin.models.glm import inverse_link
from pycausalmargin.pipeline import sensitivity
from pycausalmargin.pipeline.estimate import Results
from pycausalmargin.pipeline.survival_curves import SurvivalCurves
from pycausalmargin.pipeline.variance import Result
from pycausalmargin.report.document import Document, Renders, Table, Text

_NOTES = {
    "E-values": "The least risk ratio with both treatment and outcome at which a hidden confounder could explain "
    "the estimate away, or move its interval to the null. Other measures are first put on a risk-ratio scale.",
    "Rosenbaum bounds": "The largest two-sided p-value for no effect, if a hidden covariate can change the odds of "
    "treatment within a set by the factor gamma. The test uses the sets alone, without any correction.",
    "Marginal sensitivity model": "The range of the estimate (ratios on the log scale), if true and fitted odds of "
    "treatment differ by up to the factor gamma. Sampling error comes on top.",
}


def as_vector(name: str, values: Any) -> Vector:
    """One or several finite numbers."""
    return np.array([check_number(name, value) for value in np.atleast_1d(values).tolist()])


def means_table(result: Result, wald: Wald) -> Table:
    """Each arm's mean with its 95% limits."""
    if "means" not in result.effect.details:
        raise UnsupportedError("A hazard ratio or a dose has no arm means. Use survival() or curve().")
    sample, link = result.comparison.sample, result.analysis.link
    on_scale = Wald(sample.arms, result.effect.estimate.values, result.cov, wald.df)
    means, slopes = inverse_link(on_scale.params, link)
    low, high = inverse_link(on_scale.limits(0.05).T, link)[0]
    columns = {"mean": means, "std_error": on_scale.errors * slopes, "conf_low": low, "conf_high": high}
    return Table.of(columns, index=pd.Index(sample.arms, name=sample.treatment_name))


def survival_table(curves: SurvivalCurves, times: Any, critical: float) -> Table:
    """Each arm's survival at the times, by default the deciles of the event times."""
    outcome, parts = curves.sample.observed, []
    if times is None:
        times = np.unique(np.quantile(outcome.values[outcome.event], np.linspace(0.1, 0.9, 9), method="lower"))
    times = as_vector("times", times)
    for arm, curve in enumerate(curves.curves):
        known = np.where(times <= curve.horizon, 1, np.nan)
        survival = known * curve.at(times)
        errors = known * curves.errors(arm, times)
        spread = np.exp(critical * errors / np.maximum(survival, 1e-300))
        limits = {"conf_low": survival / spread, "conf_high": np.minimum(survival * spread, 1)}
        columns = {"arm": curves.sample.arms[arm], "time": times, "survival": survival, "std_error": errors, **limits}
        parts.append(pd.DataFrame(columns | {"at_risk": curves.at_risk(arm, times)}))
    return Table.of(pd.concat(parts, ignore_index=True))


def tests_table(tests: Mapping[str, ChiSquare]) -> Table:
    """One row for each test."""
    return Table.of(
        [{"statistic": t.statistic, "df": t.df, "p_value": t.pvalue} for t in tests.values()],
        index=pd.Index(list(tests)),
    )


@dataclass(frozen=True, repr=False, eq=False)
class Sensitivity(Renders):
    """Three tables on unmeasured confounding. One that does not apply to the fit is None."""

    e_values: Table
    rosenbaum: Table | None
    marginal: Table | None

    @classmethod
    def of(cls, results: Results, gammas: Sequence[float], critical: float) -> "Sensitivity":
        """Run each analysis on every comparison."""
        parts = results.parts
        weighted = parts if results.recipe.method.has_weights else ()
        found = [
            [row for part in parts for row in sensitivity.e_values(part, critical)],
            [row for part in parts for row in sensitivity.rosenbaum_bounds(part, gammas)],
            [row for part in weighted for row in sensitivity.marginal_bounds(part, gammas)],
        ]
        tables = [Table.of(rows, note=note) for rows, note in zip(found, _NOTES.values(), strict=True)]
        return cls(tables[0], *(table if len(table) else None for table in tables[1:]))

    def render(self, form: str) -> str:
        """Write the tables that apply."""
        tables = zip(_NOTES, (self.e_values, self.rosenbaum, self.marginal), strict=True)
        return Document(
            [block for name, table in tables if table is not None for block in (Text(f"{name}:"), table)]
        ).render(form)
