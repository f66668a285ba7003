"""Plots of results. Each returns the axes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pycausalmargin.core.arrays import Matrix, Vector
from pycausalmargin.core.effect import RATIO_MEASURES
from pycausalmargin.core.errors import UnsupportedError
from pycausalmargin.core.progress import progress
from pycausalmargin.pipeline.estimate import Result, Results
from pycausalmargin.pipeline.plan import Plan
from pycausalmargin.pipeline.refits import tuning_point
from pycausalmargin.pipeline.survival_curves import SurvivalCurves
from pycausalmargin.report.canvas import (
    BLUE,
    GREY,
    SIZE,
    colour,
    label_rows,
    legend,
    list_height,
    literal,
    new_axes,
    thinned,
)
from pycausalmargin.report.document import number

_BAND_CELLS = 3_000_000
_ALPHAS, _GAMMAS = (0.1, 0.3, 0.5, 0.7, 1.0), (0.001, 0.01, 0.1)


def forest(
    names: Sequence[str], params: Vector, limits: Matrix, measure: str | None, label: str, ax: Any = None
) -> Any:
    """Estimates and intervals, one to a line, with their figures in the margin."""
    ax, is_ratio = new_axes(ax, list_height(round(1.5 * len(names)))), measure in RATIO_MEASURES
    params, limits = (np.exp(params), np.exp(limits)) if is_ratio else (params, limits)
    rows = label_rows(ax, list(names))
    ax.hlines(rows, *limits.T, color=BLUE)
    ax.scatter(params, rows, color=BLUE, marker="s", s=24)
    ax.axvline(float(is_ratio), color=GREY, linestyle=":")
    figures = [
        f"{number(p)} ({number(low)} to {number(high)})".replace(" ( to )", "") or "failed"
        for p, (low, high) in zip(params, limits, strict=True)
    ]
    side = ax.secondary_yaxis("right")
    side.set_yticks(rows, figures, fontsize=8)
    side.tick_params(length=0)
    side.spines["right"].set_visible(False)
    if is_ratio:
        from matplotlib.ticker import LogLocator, NullFormatter

        ax.set_xscale("log")
        spread = np.divide(*ax.get_xlim()[::-1])
        ax.xaxis.set_major_locator(
            LogLocator(subs=(1,) if spread > 200 else (1, 2, 5) if spread > 5 else (1, 1.5, 2, 3, 4, 6, 8))
        )
        ax.xaxis.set_major_formatter("{x:g}")
        ax.xaxis.set_minor_formatter(NullFormatter())
    ax.set_xlabel(literal(label[0].upper() + label[1:], 70))
    return ax


def survival(adjusted: SurvivalCurves | None, crude: SurvivalCurves, ax: Any = None) -> Any:
    """Crude and adjusted curves, with 95% bands and numbers at risk (Ghosh, Figure 2)."""
    main = adjusted or crude
    sample, outcome = main.sample, main.sample.observed
    ax, start = new_axes(ax, SIZE[1] + 0.2 * len(sample.arms)), 0 if outcome.entry is None else outcome.entry.min()
    grid = np.linspace(start, outcome.values.max(), 600)
    for arm, curve in enumerate(main.curves):
        times, name = grid[grid <= curve.horizon], literal(sample.arm_label(arm))
        # The standard error changes slowly, so on large data it is found at a few times and interpolated.
        knots = np.linspace(times[0], times[-1], int(np.clip(_BAND_CELLS / len(sample), 5, 60)))
        spread = 1.96 * np.interp(times, knots, main.errors(arm, knots) / np.maximum(curve.at(knots), 1e-12))
        ax.step(
            times, curve.at(times), where="post", color=colour(arm), label=name + (", adjusted" if adjusted else "")
        )
        band = (np.minimum(curve.at(times) * np.exp(sign * spread), 1) for sign in (-1, 1))
        ax.fill_between(times, *band, step="post", color=colour(arm), alpha=0.15, linewidth=0)
        if adjusted:
            times = grid[grid <= crude.curves[arm].horizon]
            ax.step(
                times,
                crude.curves[arm].at(times),
                where="post",
                color=colour(arm),
                linestyle=":",
                label=f"{name}, crude",
            )
    ax.set(xlim=(grid[0], grid[-1]), ylim=(0, 1.02), ylabel="Survival", xlabel=f"Time, in {literal(outcome.name)}")
    legend(ax, loc="lower left" if min(curve.at(grid[200]) for curve in main.curves) > 0.4 else "upper right")
    ticks = np.array([tick for tick in ax.get_xticks() if grid[0] <= tick <= grid[-1]])
    below = {
        "xycoords": ax.get_xaxis_transform(),
        "textcoords": "offset points",
        "fontsize": 8,
        "va": "top",
        "annotation_clip": False,
    }
    ax.annotate("At risk", (grid[0], 0), (-24, -28), ha="right", **below)
    for arm, name in enumerate(sample.arms):
        ax.annotate(literal(name, 16), (grid[0], 0), (-24, -40 - 11 * arm), ha="right", color=colour(arm), **below)
        for tick, count in zip(ticks, main.at_risk(arm, ticks), strict=True):
            ax.annotate(f"{count:,}", (tick, 0), (0, -40 - 11 * arm), ha="center", color=colour(arm), **below)
    return ax


def dose(result: Result, curve: Mapping[str, Any], ax: Any = None) -> Any:
    """The dose-response curve with both bands, over a rug of the doses."""
    ax, sample, measure = new_axes(ax), result.comparison.sample, result.analysis.measure
    ax.fill_between(
        curve["dose"],
        curve["band_low"],
        curve["band_high"],
        color=BLUE,
        alpha=0.12,
        linewidth=0,
        label="95% simultaneous",
    )
    ax.fill_between(
        curve["dose"], curve["conf_low"], curve["conf_high"], color=BLUE, alpha=0.28, linewidth=0, label="95% pointwise"
    )
    ax.plot(curve["dose"], curve["estimate"], color=BLUE)
    doses = sample.treatment[thinned(np.arange(len(sample)), 500)]
    ax.plot(doses, np.full(len(doses), 0.02), "|", color=GREY, alpha=0.4, transform=ax.get_xaxis_transform())
    what = {
        "hazard_ratio": "Hazard ratio against the median dose",
        "rmst": "Restricted mean survival time",
        "survival": "Survival",
    }
    label = what.get(str(measure), f"Average {literal(sample.observed.name)}")
    ax.set(
        xlabel=literal(sample.treatment_name), ylabel=label, xlim=(min(curve["dose"]), max(curve["dose"])), ymargin=0.12
    )
    legend(ax)
    return ax


def tuning(plan: Plan, results: Results | None, ax: Any = None) -> Any:
    """The estimate, balance and effective size over alpha and gamma, or over the number of trees.

    Draws one panel for each inside ``ax``. Estimates are for the first effect, from refits.
    """
    method, analysis = plan.recipe.method, results.analysis if results else None
    labels = ["Estimate", "Worst imbalance", "Least effective size"]
    if method.name == "otci":
        grid = [(gamma, alpha) for gamma in _GAMMAS for alpha in _ALPHAS]
        points = np.array([tuning_point(plan, analysis, alpha=a, gamma=g) for g, a in progress(grid, "Refits")])
        lines = [
            (f"gamma = {g:g}", np.array(_ALPHAS), part)
            for g, part in zip(_GAMMAS, np.split(points, len(_GAMMAS)), strict=True)
        ]
        chosen = getattr(method, "alpha", None)
    elif method.name == "gbm":
        found = plan.comparisons[0].weighting.diagnostics
        path, chosen, labels[1] = found["path"], found["n_trees"], "Average imbalance"
        counts = np.unique(np.append(np.geomspace(1, path[-1, 0], 8).round(), chosen))
        estimates = [
            tuning_point(plan, analysis, trees=count)[0] if analysis else np.nan for count in progress(counts, "Refits")
        ]
        lines = [
            ("", path[:, 0], np.column_stack([np.interp(np.log(path[:, 0]), np.log(counts), estimates), path[:, 1:]]))
        ]
    else:
        raise UnsupportedError(f"The tuning plot is for otci and gbm, not {plan.recipe.name}.")
    ax, panels = new_axes(ax, 6.0), range(results is None, 3)
    ax.set_axis_off()
    for place, panel in enumerate(reversed(panels)):
        inner = new_axes(ax.inset_axes((0, place / len(panels), 1, 0.9 / len(panels))))
        for at, (label, x, values) in enumerate(lines):
            inner.plot(
                x, values[:, panel], color=colour(at), marker="o^s"[at] if label else None, markersize=4, label=label
            )
        inner.axvline(chosen, color=GREY, linestyle=":")
        inner.set(ylabel=labels[panel], xscale="linear" if method.name == "otci" else "log")
        inner.set_xlabel("" if place else "alpha" if method.name == "otci" else "Trees")
        inner.tick_params(labelbottom=not place)
    if method.name == "otci":
        legend(inner, ncols=3, loc="lower right", bbox_to_anchor=(1, 1))
    return ax
