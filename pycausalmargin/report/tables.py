"""The tables of a design's counts, balance and weights."""

from typing import Any

import numpy as np
import pandas as pd

from pycausalmargin.core.errors import SizeLimitError
from pycausalmargin.diagnostics.balance import Balance, moments, product_name
from pycausalmargin.pipeline.design import Comparison
from pycausalmargin.pipeline.plan import Plan
from pycausalmargin.report.document import Table, number

_MOST_PRODUCTS = 20_000
_DENOMINATORS = {
    "ATT": "the unweighted SD of the treated",
    "ATC": "the unweighted SD of the reference arm",
    "ATE": "the root mean of the arms' unweighted variances",
    "ATO": "the SD under the overlap weights",
}


def stack(plan: Plan, tables: list[Table]) -> Table:
    """Join one table for each comparison; with several, the comparison becomes the outer index."""
    if len(tables) == 1:
        return tables[0]
    joined = pd.concat(tables, keys=[comparison.name for comparison in plan.comparisons], names=["comparison"])
    joined = joined.droplevel(1) if isinstance(tables[0].index, pd.RangeIndex) else joined
    return Table.of(joined, note=tables[0].note, decimals=tables[0].decimals)


def counts_table(plan: Plan, comparison: Comparison) -> Table:
    """Rows in, missing, outside the overlap, unmatched and used, with effective sizes, for each arm."""
    whole, sample = comparison.whole, comparison.sample
    eligible, used = whole.in_arm.sum(axis=1), sample.in_arm.sum(axis=1)
    dropped = plan.provenance.dropped[list(comparison.arms) or [0]]
    inside = eligible if comparison.selection is None else (whole.in_arm & comparison.selection.kept).sum(axis=1)
    columns = {"rows_in": eligible + dropped, "missing": dropped, "outside_overlap": eligible - inside}
    if comparison.weighting.is_matched or (inside > used).any():
        columns["unmatched" if comparison.weighting.is_matched else "no_weight"] = inside - used
    columns["used"] = used
    if sample.outcome is not None and (events := sample.outcome.events) is not None:
        columns["events"] = (sample.in_arm & events).sum(axis=1)
    columns["ess"] = comparison.balance.effective_sizes
    return Table.of(columns, index=pd.Index(whole.arm_names, name=whole.treatment_name), decimals=1)


def balance_table(comparison: Comparison, *, binary: str = "std", interactions: bool = False, ks: bool = True) -> Table:
    """Standardised differences, variance ratios and KS statistics, or correlations with a dose."""
    balance, covariates = comparison.balance, comparison.whole.covariates
    shown, standard, rows = covariates.shown, covariates.standard[:, 1:], {}
    for column in shown:
        row = {key: values[column] for key, values in balance.main.items()}
        if binary == "raw" and covariates.is_binary[column] and "scale" in row:
            to_shares = row["scale"] / (np.ptp(standard[:, column]) or 1)
            row |= {key: row[key] * to_shares for key in ("diff_before", "diff_after")}
        rows[covariates.names[column]] = _with_ks(row, balance, covariates.values[:, column], ks=ks)
    if interactions and len(shown) ** 2 / 2 > _MOST_PRODUCTS:
        raise SizeLimitError(
            f"{len(shown):,} columns have more than {_MOST_PRODUCTS:,} products. Use interactions=False."
        )
    for first, second in zip(*balance.second_order_terms(), strict=True) if interactions else ():
        x = standard[:, first] * standard[:, second]
        row = {key: values[0] for key, values in balance.differences(x[:, None], np.array([False])).items()}
        rows[product_name(covariates.names, first, second)] = _with_ks(row, balance, x, ks=ks)
    table = pd.DataFrame.from_dict(rows, orient="index", columns=None if rows else list(balance.main))
    note = _convention(comparison, binary) + (" Squares and products are of centred columns." if interactions else "")
    return Table.of(table.drop(columns="scale", errors="ignore").rename_axis("covariate"), note=note, decimals=3)


def _with_ks(row: dict[str, Any], balance: Balance, x: Any, *, ks: bool) -> dict[str, Any]:
    if not ks or balance.study.kind == "dose":
        return row
    return row | dict(zip(("ks_before", "ks_after"), balance.kolmogorov_smirnov(x), strict=True))


def _convention(comparison: Comparison, binary: str) -> str:
    whole = comparison.whole
    if whole.kind == "dose":
        return f"Weighted covariances with {whole.treatment_name}, over the unweighted SDs."
    what = f"{whole.arms[1]} minus {whole.arms[0]}" if whole.kind == "binary" else "the largest over pairs of arms"
    binaries = "standardised too" if binary == "std" else "differences in proportions"
    denominator = _DENOMINATORS[comparison.target.estimand]
    return f"Differences are {what}, over {denominator} before and after. Binary columns are {binaries}."


def table_one(comparison: Comparison) -> Table:
    """Mean (SD), or per cent, of each covariate in each arm before and after adjustment."""
    balance, whole = comparison.balance, comparison.whole
    covariates, columns = whole.covariates, dict[str, list[Any]]()
    centre, scale = covariates.moments[0], np.sqrt(covariates.moments[1])
    low, high = covariates.range
    is_share = covariates.is_binary & (low == 0) & (high == 1)
    sizes = whole.in_arm.sum(axis=1), balance.effective_sizes
    gap = balance.statistic
    for stage, weights, size in zip(("before", "after"), balance.stages, sizes, strict=True):
        means, variances = moments(covariates.standard[:, 1:], weights, np.zeros(len(low), dtype=bool))
        for arm, mean, spread, count in zip(
            whole.arm_names, centre + scale * means, scale * np.sqrt(variances), size, strict=True
        ):
            cells = [
                f"{abs(100 * mean[c]):.1f}%" if is_share[c] else f"{number(mean[c])} ({number(spread[c])})"
                for c in covariates.shown
            ]
            columns[f"{arm}, {stage}"] = [f"{count:,.0f}", *cells]
        columns[f"{gap}, {stage}"] = [np.nan, *balance.main[f"{gap}_{stage}"][covariates.shown]]
    index = pd.Index(
        ["n (effective, after)", *(covariates.names[c] for c in covariates.shown)], name=whole.treatment_name
    )
    return Table.of(columns, index=index, note=f"Mean (SD) or per cent. {_convention(comparison, 'std')}", decimals=3)


def weights_table(comparison: Comparison, weights: Any) -> Table:
    """The spread of each arm's weights, which have mean one."""
    rows = []
    for own, size in zip(comparison.sample.in_arm, comparison.balance.effective_sizes, strict=True):
        held = np.sort(weights[own])
        top = held[-max(len(held) // 100, 1) :].sum() / held.sum()
        rows.append(
            {"rows": len(held), "ess": size, "median": np.median(held), "max": held[-1], "share_of_top_1%": top}
        )
    return Table.of(rows, index=pd.Index(comparison.whole.arm_names, name=comparison.whole.treatment_name), decimals=2)
