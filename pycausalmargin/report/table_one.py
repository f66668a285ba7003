"""Table 1: the user's variables in each arm, before and after adjustment."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pycausalmargin.core.arrays import Matrix, Vector
from pycausalmargin.diagnostics.balance import moments
from pycausalmargin.pipeline.design import Comparison
from pycausalmargin.report.account import Account
from pycausalmargin.report.document import INDENT, Table
from pycausalmargin.report.figures import decimals_for, fixed
from pycausalmargin.report.layout import Layout
from pycausalmargin.report.tables import convention

_SKEWED = 2.0  # the skewness of an exponential distribution
_ROWS_FOR_SHAPE = 20_000
_STAGES = ("before", "after")


@dataclass(frozen=True, eq=False)
class Characteristic:
    """A variable on the study's rows, NaN where it is missing. With ``levels``, its values are codes into them.

    ``n_missing`` counts among all rows of the data, and ``n_imputed`` the values that differ between imputations.
    """

    name: str
    values: Vector
    levels: tuple[str, ...] = ()
    is_flag: bool = False
    n_missing: int = 0
    n_imputed: int = 0

    @property
    def is_skewed(self) -> bool:
        """Whether a mean and an SD would describe it poorly."""
        x = self.values[:: 1 + len(self.values) // _ROWS_FOR_SHAPE]
        x = x[~np.isnan(x)]
        return bool(len(x) and abs(np.mean((x - x.mean()) ** 3)) > _SKEWED * x.std() ** 3)


def table_one(
    account: Account, at: int, variables: Sequence[Sequence[Characteristic]], medians: Collection[str]
) -> Table:
    """``variables`` holds each variable in each data set, and ``medians`` names those that get quartiles."""
    comparisons, names = account.comparisons(at), account.names
    sizes = np.mean([[(stage > 0).sum(axis=1) for stage in own.balance.stages] for own in comparisons], axis=0)
    effective = np.mean([own.balance.effective_sizes for own in comparisons], axis=0)
    blank = [""] * len(effective)
    rows = [
        _row("Rows, n", [f"{size:,.0f}" for size in sizes.ravel()]),
        _row("Effective sample size", [*blank, *(f"{size:,.0f}" for size in effective)]),
    ]
    for each in variables:
        own = _rows(names.variable(each[0].name), each, comparisons, sizes.ravel(), by_median=each[0].name in medians)
        counts = round(np.mean([one.n_missing for one in each])), each[0].n_imputed
        own[0][-2:] = [f"{count:,}" if count else "" for count in counts]
        rows += own
    whole = comparisons[0].whole
    arms = ["Reference", "Compared"] if len(account.places) > 1 else list(map(names.arm, whole.arms)) or ["All"]
    gap = "SMD" if whole.arms else "Correlation"
    headings = [f"{name}, {stage}" for stage in _STAGES for name in (*arms, gap)]
    frame = pd.DataFrame(rows, columns=["characteristic", *headings, "Missing", "Imputed"]).set_index("characteristic")
    frame = frame.drop(columns=[name for name in ("Missing", "Imputed") if not frame[name].any()])
    layout = Layout({name: name for name in frame})
    return Table.of(frame, note=_note(account, comparisons[0], frame), decimals=2, layout=layout)


def _row(name: str, cells: Sequence[str], gaps: Any = (np.nan, np.nan)) -> list[Any]:
    half = len(cells) // 2
    return [name, *cells[:half], gaps[0], *cells[half:], gaps[1], "", ""]


def _rows(
    label: str, each: Sequence[Characteristic], comparisons: Sequence[Comparison], sizes: Vector, *, by_median: bool
) -> list[list[Any]]:
    """One variable's rows, from its figures averaged over the data sets."""
    first, levels = each[0], tuple(dict.fromkeys(level for own in each for level in own.levels))
    found = [_figures(*pair, levels, by_median=by_median) for pair in zip(each, comparisons, strict=True)]
    figures = {key: np.mean([own[key] for own in found], axis=0) for key in found[0]}
    means, gaps = figures["means"], figures["gaps"].T
    if levels or first.is_flag:
        cells = [
            [f"{size * share:,.0f} ({fixed(100 * share, 1)})" if share >= 0 else "" for size, share in pairs]
            for pairs in (zip(sizes * figures["known"], shares, strict=True) for shares in means.T.clip(0))
        ]
        if not levels:
            return [_row(f"{label}, n (%)", cells[0], gaps[0])]
        indented = [_row(INDENT + level, *own) for level, *own in zip(levels, cells, gaps, strict=True)]
        return [_row(f"{label}, n (%)", [""] * len(sizes)), *indented]
    spreads = figures["spreads"][:, 0]
    widest = float(np.nanmax([0, *spreads]))
    decimals = max(decimals_for(widest), int(widest < 100))
    if not by_median:
        texts = [[fixed(value, decimals) for value in pair] for pair in zip(means[:, 0], spreads, strict=True)]
        return [_row(f"{label}, mean (SD)", [m and f"{m} ({sd})" for m, sd in texts], gaps[0])]
    is_whole = not np.nansum(first.values[:_ROWS_FOR_SHAPE] % 1)
    typical = np.nanmax([0, *np.ptp(figures["quartiles"], axis=1)])
    decimals = 0 if is_whole else max(decimals_for(typical), decimals)
    texts = [[fixed(value, decimals) for value in own] for own in figures["quartiles"]]
    return [_row(f"{label}, median (IQR)", [m and f"{m} ({low} to {high})" for low, m, high in texts], gaps[0])]


def _figures(variable: Characteristic, comparison: Comparison, levels: Sequence[str], *, by_median: bool) -> Any:
    """Summaries of the known values, with a row for each stage and arm, and a column for each level."""
    balance, values = comparison.balance, variable.values
    values = values if len(values) == len(comparison.whole) else values[comparison.eligible]
    is_known, weights = ~np.isnan(values), balance.stages.reshape(-1, len(values))
    if levels:
        codes = [variable.levels.index(level) if level in variable.levels else -1 for level in levels]
        x, centre, scale = (values == np.array(codes)[:, None]).T.astype(float), 0.0, 1.0
    else:  # standardised for accuracy, and filled as the models have it
        x = values if is_known.all() else np.where(is_known, values, np.nanquantile(values, 0.5, method="lower"))
        centre, scale = x.mean(), x.std() or 1.0
        x = ((x - centre) / scale)[:, None]
    is_binary = np.full(x.shape[1], bool(levels) or variable.is_flag)
    gaps = balance.differences(x, is_binary)
    known = weights if is_known.all() else weights * is_known
    with np.errstate(invalid="ignore", divide="ignore"):
        means, variances = moments(x, known, is_binary)
    found = {"means": centre + scale * means, "spreads": scale * np.sqrt(variances)}
    found["known"] = known.sum(axis=1) / weights.sum(axis=1)
    found["gaps"] = np.array([gaps[f"{balance.statistic}_{stage}"] for stage in _STAGES])
    return found | ({"quartiles": _quartiles(values, known)} if by_median else {})


def _quartiles(values: Vector, weights: Matrix) -> Matrix:
    """Under each row of weights. One that falls between two values is their average, as in R's type 2."""
    order, found = np.argsort(values), np.full((len(weights), 3), np.nan)
    for at, own in enumerate(weights):
        if (totals := own[order].cumsum())[-1] > 0:
            shares = np.add.outer([-1e-10, 1e-10], [0.25, 0.5, 0.75])
            found[at] = values[order[np.searchsorted(totals, totals[-1] * shares)]].mean(axis=0)
    return found


def _note(account: Account, comparison: Comparison, frame: pd.DataFrame) -> str:
    is_weighted = comparison.whole.is_weighted
    sentences = [
        f"Before: all rows with the data needed{', under their sampling weights' * is_weighted}. "
        "After: the rows used, weighted, with counts scaled to the number of rows in the arm.",
        convention(comparison, account.names),
    ]
    if frame.index.str.endswith("(IQR)").any():
        sentences.append("IQR is the interquartile range.")
    if "Missing" in frame:
        sentences.append("Missing counts among all rows of the data; summaries and percentages are of known values.")
    if account.is_pooled:
        sentences.append(f"Figures are averages over {len(account.plans)} imputed data sets.")
    if "Imputed" in frame:
        sentences.append("Imputed counts the values that differ between them.")
    return " ".join(sentences)
