"""Plots of a design. Each takes a comparison and axes, and returns the axes."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pycausalmargin.core.arrays import Vector
from pycausalmargin.core.errors import InputError, UnsupportedError, collect, listing, suggestion
from pycausalmargin.core.weighting import mean_one
from pycausalmargin.diagnostics.alerts import MOST_IMBALANCE
from pycausalmargin.models.dose_density import fitted_dose, linear_residuals, standard_dose
from pycausalmargin.models.glm import expit
from pycausalmargin.models.propensity import fit_propensity
from pycausalmargin.pipeline.design import Comparison
from pycausalmargin.report.canvas import (
    BLUE,
    GREY,
    ORANGE,
    colour,
    label_rows,
    legend,
    list_height,
    literal,
    new_axes,
    thinned,
    title,
)
from pycausalmargin.report.tables import balance_table

MOST_LOVE_ROWS = 80
_MOST_POINTS = 1_500


def balance(comparison: Comparison, ax: Any = None, *, interactions: bool = False) -> Any:
    """The Love plot, worst imbalance before adjustment first."""
    table = balance_table(comparison, interactions=interactions, ks=False).iloc[:, :2].abs()
    shown = table.iloc[np.argsort(-table.max(axis=1).to_numpy(), kind="stable")[:MOST_LOVE_ROWS]]
    shown = shown.sort_values(shown.columns[0], ascending=False)
    ax = new_axes(ax, list_height(len(shown)))
    rows = label_rows(ax, list(shown.index))
    before, after = shown.to_numpy().T
    ax.hlines(rows, before, after, color="0.85", zorder=1)
    ax.scatter(before, rows, facecolors="white", edgecolors=ORANGE, label="Before", zorder=2, clip_on=False)
    ax.scatter(after, rows, color=BLUE, label="After", zorder=3, clip_on=False)
    ax.axvline(MOST_IMBALANCE, color=GREY, linestyle=":")
    what = (
        f"correlation with {literal(comparison.whole.treatment_name)}"
        if comparison.whole.kind == "dose"
        else "standardised difference"
    )
    cut = f" (worst {len(shown)} of {len(table):,})" if len(shown) < len(table) else ""
    ax.set(xlabel=f"Absolute {what}{cut}", xlim=(0, None))
    legend(ax, loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderaxespad=0)
    return ax


def _column(comparison: Comparison, name: str) -> int:
    names = comparison.whole.covariates.names
    if name not in names:
        raise InputError(
            f"There is no covariate column {name!r}.{suggestion(name, names)} Choose from {listing(names, 20)}."
        )
    return names.index(name)


def _most_imbalanced(comparison: Comparison, count: int) -> list[int]:
    """The columns that differed most before adjustment, preferring those with more than two values."""
    covariates = comparison.whole.covariates
    before = comparison.balance.initial
    if len(covariates.shown) < count:
        raise UnsupportedError(f"This plot needs {count} covariate columns.")
    return sorted(covariates.shown, key=lambda column: (covariates.is_binary[column], -before[column]))[:count]


def _groups(comparison: Comparison) -> list[tuple[str, Any]]:
    """The arms; for a dose, its two halves."""
    whole = comparison.whole
    if whole.arms:
        return [(literal(whole.arm_label(arm)), own) for arm, own in enumerate(whole.in_arm)]
    middle = min(np.median(whole.treatment), whole.treatment[whole.treatment < whole.treatment.max()].max())
    name = literal(whole.treatment_name)
    return [
        (f"{name} <= {middle:.4g}", whole.treatment <= middle),
        (f"{name} > {middle:.4g}", whole.treatment > middle),
    ]


def distribution(comparison: Comparison, ax: Any = None, *, covariate: str | None = None) -> Any:
    """A covariate in each arm before and after: distribution functions, or shares of a factor's levels."""
    covariates = comparison.whole.covariates
    is_level = [about.term == covariate and about.level is not None for about in covariates.columns]
    columns = [column for column in covariates.shown if is_level[column]]
    if not columns:
        columns = _most_imbalanced(comparison, 1) if covariate is None else [_column(comparison, covariate)]
    ax = new_axes(ax)
    if covariates.is_binary[columns[0]]:
        _share_bars(comparison, ax, columns)
    else:
        _distribution_functions(comparison, ax, columns[0])
    return ax


def _stages(comparison: Comparison) -> Iterator[tuple[int, bool, str, Vector]]:
    """Yield each group's number, whether it is adjusted, its label and its shares."""
    for at, (name, own) in enumerate(_groups(comparison)):
        before = comparison.whole.sampling * own
        after = before * comparison.balance.weights
        yield at, False, f"{name}, before", before / before.sum()
        yield at, True, f"{name}, after", after / after.sum()


def _share_bars(comparison: Comparison, ax: Any, columns: list[int]) -> None:
    covariates = comparison.whole.covariates
    n_groups = len(_groups(comparison))
    is_high = covariates.values[:, columns] == covariates.range[1][columns]
    for at, is_after, label, shares in _stages(comparison):
        left = np.arange(len(columns)) + 0.8 * (is_after * n_groups + at) / (2 * n_groups) - 0.4
        fill = colour(at) if is_after else "white"
        ax.bar(left, shares @ is_high, 0.36 / n_groups, align="edge", color=fill, edgecolor=colour(at), label=label)
    names = [literal(covariates.condition(column, 0, above=True), 24) for column in columns]
    ax.set_xticks(range(len(columns)), names, rotation=30 * (len(columns) > 4))
    ax.set(ylabel="Share", ymargin=0.3)
    legend(ax, ncols=min(n_groups, 3))


def _distribution_functions(comparison: Comparison, ax: Any, column: int) -> None:
    covariates = comparison.whole.covariates
    x = covariates.values[:, column]
    quantiles = np.quantile(x[:: 1 + len(x) // 20_000], np.linspace(0, 1, 400), method="lower")
    grid = np.unique(np.append(quantiles, x.max()))
    place = np.searchsorted(grid, x)
    for at, is_after, label, shares in _stages(comparison):
        curve = np.cumsum(np.bincount(place, shares, len(grid)))
        ax.step(grid, curve, where="post", color=colour(at), linestyle="-" if is_after else ":", label=label)
    ax.set(xlabel=literal(covariates.names[column]), ylabel="Cumulative share")
    legend(ax)


def _score(comparison: Comparison) -> tuple[Vector, str, tuple[float, float] | None]:
    """The overlap rule's score, else the method's, else a logistic or linear model's."""
    whole = comparison.whole
    selection = comparison.selection
    own = comparison.weighting.score
    if selection is not None:
        return selection.score, selection.score_name, selection.bounds
    name = f"fitted {whole.treatment_name}" if whole.kind == "dose" else f"chance of {whole.arm_label(1)}"
    if own is not None and len(own) == len(whole) and (whole.kind == "dose" or 0 <= own.min() <= own.max() <= 1):
        return comparison.on_whole(own), name, None
    if whole.kind == "dose":
        return fitted_dose(whole, standard_dose(whole) - linear_residuals(whole)), name, None
    with collect(relay=False):
        propensity = fit_propensity(whole, ridge=1e-3)
    return expit(propensity.log_odds[0]) if whole.kind == "binary" else propensity.chances[1], name, None


def overlap(comparison: Comparison, ax: Any = None, *, covariates: Any = None) -> Any:
    """Scores by arm with the margin marked; with two ``covariates``, the rows themselves (Ghosh, Figure 1)."""
    ax = new_axes(ax)
    if covariates is not None:
        kept = comparison.on_whole(np.ones(len(comparison.sample), dtype=bool), False)
        return _scatter(comparison, ax, covariates, kept, "kept")
    score, name, bounds = _score(comparison)
    low, high = np.quantile(score[:: 1 + len(score) // 50_000], [0.002, 0.998])
    edges = np.linspace(low - 1e-9, high + 1e-9, 41)
    place = np.clip((score - edges[0]) / (edges[1] - edges[0]), 0, 39).astype(np.int64)
    for at, (label, own) in enumerate(_groups(comparison)):
        shares = np.bincount(place, own, 40) / own.sum()
        ax.stairs(shares, edges, color=colour(at), fill=True, alpha=0.2)
        ax.stairs(shares, edges, color=colour(at), label=label)
    if bounds is not None:
        label = "Tube (dropped)" if name.startswith("SVR") else "Margin"
        ax.axvspan(max(bounds[0], low), min(bounds[1], high), color="0.92", zorder=0, label=label)
    ax.set(xlabel=literal(name[0].upper() + name[1:]), ylabel="Share of the group")
    legend(ax)
    return ax


def _scatter(comparison: Comparison, ax: Any, names: Any, filled: Any, meaning: str) -> Any:
    if names is not None and (isinstance(names, str) or len(names) != 2):
        raise InputError("covariates takes the names of two columns.")
    covariates = comparison.whole.covariates
    across, up = _most_imbalanced(comparison, 2) if names is None else (_column(comparison, name) for name in names)
    x, y = covariates.values[:, across], covariates.values[:, up]
    for at, (label, own) in enumerate(_groups(comparison)):
        rows = thinned(np.flatnonzero(own), _MOST_POINTS)
        style = {"s": 14, "marker": "o^sDvP"[at % 6], "linewidths": 0.6, "edgecolors": colour(at)}
        hollow, solid = rows[~filled[rows]], rows[filled[rows]]
        if filled[own].mean() <= 0.2:  # thinning would lose the few that are marked
            solid = thinned(np.flatnonzero(own & filled), 300)
        if len(hollow):
            ax.scatter(x[hollow], y[hollow], facecolors="none", alpha=0.35, label=label, zorder=2, **style)
        if len(solid):
            text = label if filled[own].all() else f"{label}, {meaning}"
            ax.scatter(x[solid], y[solid], facecolors=colour(at), alpha=0.8, label=text, zorder=3, **style)
    ax.set(xlabel=literal(covariates.names[across]), ylabel=literal(covariates.names[up]))
    legend(ax, loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderaxespad=0)
    return ax


def transport(comparison: Comparison, ax: Any = None, *, covariates: Any = None, top: int = 100) -> Any:
    """The target rows and the ``top`` heaviest rows of each other arm, on two covariates (Yan et al., Figure 2)."""
    weights = comparison.balance.weights
    heavy = np.ones(len(comparison.whole), dtype=bool)
    if comparison.whole.kind == "dose":
        raise UnsupportedError("The transport plot needs arms.")
    for arm in comparison.target.reweighted(comparison.whole):
        rows = np.flatnonzero(comparison.whole.in_arm[arm])
        heavy[rows[np.argsort(-weights[rows])[int(top) :]]] = False
    return _scatter(comparison, new_axes(ax), covariates, heavy, f"{int(top)} largest weights")


def weights(comparison: Comparison, ax: Any = None) -> Any:
    """Histograms of the weights of each reweighted arm, with a logarithmic count so that extremes show."""
    ax, sample = new_axes(ax), comparison.sample
    values = mean_one(comparison.weighting.weights, sample.in_arm)
    for arm in comparison.target.reweighted(sample) or [0]:
        counts, edges = np.histogram(values[sample.in_arm[arm]], 50, (0, values.max()))
        name = literal(sample.arm_label(arm)) if sample.arms else "All rows"
        label = f"{name} (ESS {comparison.balance.effective_sizes[arm]:,.0f})"
        ax.stairs(counts, edges, color=colour(arm), fill=True, alpha=0.55, label=label)
    ax.set(xlabel="Weight (mean 1 in each arm)", ylabel="Rows", yscale="log", ylim=(0.7, None))
    legend(ax)
    return ax


def margin_size(comparison: Comparison, ax: Any, sizes: Vector) -> Any:
    """The bootstrap distribution of the number of rows kept (Ghosh, Figure 3)."""
    assert comparison.selection is not None
    ax, observed = new_axes(ax), comparison.selection.kept.sum()
    ax.hist(sizes, 25, color=BLUE, alpha=0.6, label=f"{len(sizes):,} resamples")
    ax.axvline(observed, ymax=0.88, color=ORANGE, label=f"Observed: {observed:,} of {len(comparison.whole):,}")
    ax.set(xlabel="Rows in the margin", ylabel="Resamples", ymargin=0.2)
    legend(ax, ncols=2, loc="upper center")
    title(ax, comparison.name)
    return ax
