"""The tables that describe a fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pycausalmargin.core.arrays import Matrix, Vector
from pycausalmargin.core.effect import ChiSquare
from pycausalmargin.core.errors import DataError, UnsupportedError
from pycausalmargin.core.options import check_number
from pycausalmargin.outcomes.arm_effect import ArmEffect
from pycausalmargin.pipeline import sensitivity
from pycausalmargin.pipeline.estimate import FitRecord
from pycausalmargin.pipeline.survival_curves import CurveInference
from pycausalmargin.pipeline.variance import ComparisonResult
from pycausalmargin.report.document import Document, Renders, Table, Text
from pycausalmargin.survival.curve import Summary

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


def means_table(result: ComparisonResult) -> Table:
    """Each arm's mean with its 95% limits; at each time, if there are several."""
    effect, sample, times = result.effect, result.comparison.sample, result.measure.analysis.time or ()
    if not isinstance(effect, ArmEffect):
        raise UnsupportedError("A hazard ratio or a dose has no arm means. Use risks(), survival() or curve().")
    low, high = effect.mean_limits(result.cov, result.sandwich, 0.05).T
    columns = {"mean": effect.means, "std_error": effect.mean_errors(result.cov), "conf_low": low, "conf_high": high}
    if len(times) > 1:
        return Table.of(
            columns, index=pd.MultiIndex.from_product([sample.arms, times], names=[sample.treatment_name, "time"])
        )
    return Table.of(columns, index=pd.Index(sample.arms, name=sample.treatment_name))


def _table_times(curves: CurveInference, times: Any) -> Vector:
    """The times asked for, by default the deciles of the event times."""
    outcome = curves.sample.follow_up
    if times is None:
        times = np.unique(np.quantile(outcome.values[outcome.events], np.linspace(0.1, 0.9, 9), method="lower"))
    return as_vector("times", times)


def _by_arm_and_time(curves: CurveInference, times: Vector, columns: dict[str, Matrix], name: str) -> pd.DataFrame:
    arms = curves.sample.arms
    keys = {"arm": np.repeat(arms, len(times)), "time": np.tile(times, len(arms))}
    return pd.DataFrame(keys | {name if key == "estimate" else key: table.ravel() for key, table in columns.items()})


def survival_table(curves: CurveInference, times: Any, alpha: float) -> Table:
    """Each arm's probability of no event by the times."""
    times = _table_times(curves, times)
    columns = curves.table(Summary(times, cause=None, is_complement=True), alpha)
    note = "survival is the probability of no event of any cause." if curves.sample.follow_up.n_causes > 1 else ""
    return Table.of(_by_arm_and_time(curves, times, columns, "survival"), note=note)


def risks_table(curves: CurveInference, times: Any, alpha: float) -> Table:
    """Each arm's risk of each cause by the times, with its difference from the first arm's and its ratio to it."""
    times, outcome, parts = _table_times(curves, times), curves.sample.follow_up, []
    if times.max() > (horizon := curves.curves.horizons.min()):
        where = curves.sample.with_arm(int(curves.curves.horizons.argmin()))
        raise DataError(f"times={times.max():g} is past the end of follow-up{where}, which is {horizon:g}.")
    for cause in range(outcome.n_causes):
        columns = curves.table(Summary(times, cause), alpha, contrasts=True)
        parts.append(_by_arm_and_time(curves, times, columns, "risk").drop(columns=["band_low", "band_high"]))
        if outcome.causes:
            parts[-1].insert(0, "cause", outcome.causes[cause])
    note = f"Differences and ratios are against {curves.sample.arm_label(0)}. Limits are at {100 * (1 - alpha):g}%."
    return Table.of(pd.concat(parts, ignore_index=True), note=note)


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
    def of(cls, record: FitRecord, gammas: Sequence[float], alpha: float) -> "Sensitivity":
        """Run each analysis on every comparison."""
        parts = record.parts
        weighted = parts if record.recipe.method.has_weights else ()
        found = [
            [row for part in parts for row in sensitivity.e_values([part], alpha)],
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
