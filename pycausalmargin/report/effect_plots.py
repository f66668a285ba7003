"""Plots of results. Each returns the axes."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from pycausalmargin.core.arrays import Matrix, Vector
from pycausalmargin.core.effect import RATIO_MEASURES
from pycausalmargin.pipeline.survival_curves import SurvivalCurves
from pycausalmargin.pipeline.variance import Result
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


def forest(
    names: Sequence[str], params: Vector, limits: Matrix, measure: str | None, label: str, ax: Any = None
) -> Any:
    """Estimates and intervals, one to a line, with their figures in the margin."""
    ax = new_axes(ax, list_height(round(1.5 * len(names))))
    is_ratio = measure in RATIO_MEASURES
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
    ax = new_axes(ax, SIZE[1] + 0.2 * len(sample.arms))
    start = 0 if outcome.entry is None else outcome.entry.min()
    grid = np.linspace(start, outcome.values.max(), 600)
    for arm, curve in enumerate(main.curves):
        times, name = grid[grid <= curve.horizon], literal(sample.arm_label(arm))
        # The standard error is found at some times, and between them it steps where the curve does.
        knots = np.linspace(times[0], times[-1], int(np.clip(_BAND_CELLS / len(sample), 5, 60)))
        relative = main.errors(arm, knots) / np.maximum(curve.at(knots), 1e-12)
        spread = 1.96 * np.interp(-curve.at(times), -curve.at(knots), relative)
        ax.step(
            times, curve.at(times), where="post", color=colour(arm), label=name + (", adjusted" if adjusted else "")
        )
        band = (np.minimum(curve.at(times) * np.exp(sign * spread), 1) for sign in (-1, 1))
        ax.fill_between(times, *band, step="post", color=colour(arm), alpha=0.15, linewidth=0)
        if adjusted:
            times = grid[grid <= crude.curves[arm].horizon]
            heights = crude.curves[arm].at(times)
            ax.step(times, heights, where="post", color=colour(arm), linestyle=":", label=f"{name}, crude")
    ax.set(xlim=(grid[0], grid[-1]), ylim=(0, 1.02), ylabel="Survival", xlabel=f"Time, in {literal(outcome.name)}")
    legend(ax, loc="lower left" if min(curve.at(grid[200]) for curve in main.curves) > 0.4 else "upper right")
    _numbers_at_risk(ax, main, grid[0], grid[-1])
    return ax


def _numbers_at_risk(ax: Any, curves: SurvivalCurves, start: float, stop: float) -> None:
    ticks = np.array([tick for tick in ax.get_xticks() if start <= tick <= stop])
    below = {"xycoords": ax.get_xaxis_transform(), "textcoords": "offset points", "annotation_clip": False}
    write = partial(ax.annotate, fontsize=8, va="top", **below)
    write("At risk", (start, 0), (-24, -28), ha="right")
    for arm, name in enumerate(curves.sample.arms):
        write(literal(name, 16), (start, 0), (-24, -40 - 11 * arm), ha="right", color=colour(arm))
        for tick, count in zip(ticks, curves.at_risk(arm, ticks), strict=True):
            write(f"{count:,}", (tick, 0), (0, -40 - 11 * arm), ha="center", color=colour(arm))


def dose(result: Result, curve: Mapping[str, Any], ax: Any = None) -> Any:
    """The dose-response curve with both bands, over a rug of the doses."""
    ax = new_axes(ax)
    sample = result.comparison.sample
    measure = result.analysis.measure
    for limits, alpha, name in (("band", 0.12, "95% simultaneous"), ("conf", 0.28, "95% pointwise")):
        low, high = curve[f"{limits}_low"], curve[f"{limits}_high"]
        ax.fill_between(curve["dose"], low, high, color=BLUE, alpha=alpha, linewidth=0, label=name)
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
