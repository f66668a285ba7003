"""Plots of survival and of cumulative incidence. Each returns the axes."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pycausalmargin.core.arrays import Vector
from pycausalmargin.core.options import check_choice
from pycausalmargin.pipeline.survival_curves import CurveInference
from pycausalmargin.report.canvas import SIZE, colour, legend, literal, new_axes
from pycausalmargin.survival.curve import Summary

_BAND_CELLS = 3_000_000
_LIMITS = {"pointwise": "conf", "simultaneous": "band"}


def survival(adjusted: CurveInference | None, crude: CurveInference, ax: Any = None, *, band: str = "pointwise") -> Any:
    """Crude and adjusted curves, with 95% bands and numbers at risk (Ghosh, Figure 2)."""
    outcome = crude.sample.follow_up
    ax = _draw(adjusted, crude, ax, Summary(np.empty(0), cause=None, is_complement=True), band)
    ax.set(ylim=(0, 1.02), ylabel="Survival" if outcome.n_causes == 1 else "Free of any event")
    legend(
        ax,
        loc="lower left"
        if min(line.get_ydata()[len(line.get_ydata()) // 3] for line in ax.lines) > 0.4
        else "upper right",
    )
    return ax


def incidence(
    adjusted: CurveInference | None,
    crude: CurveInference,
    ax: Any = None,
    *,
    cause: Any = None,
    band: str = "pointwise",
) -> Any:
    """The cumulative incidence of one cause, by default that of interest."""
    causes = crude.sample.follow_up.causes
    at = 0 if cause is None else causes.index(check_choice("cause", cause, causes))
    ax = _draw(adjusted, crude, ax, Summary(np.empty(0), at), band)
    ax.set(ylim=(0, None), ylabel="Cumulative incidence" + (f" of {literal(causes[at])}" if causes else ""))
    legend(ax, loc="upper left")
    return ax


def _draw(adjusted: CurveInference | None, crude: CurveInference, ax: Any, summary: Summary, band: str) -> Any:
    main, limits = adjusted or crude, _LIMITS[check_choice("band", band, _LIMITS)]
    sample, outcome = main.sample, main.sample.follow_up
    ax = new_axes(ax, SIZE[1] + 0.2 * len(sample.arms))
    grid = np.linspace(0 if outcome.entry is None else outcome.entry.min(), outcome.values.max(), 600)
    # The limits are found at some times, and between them they step where the curve does.
    knots = np.linspace(grid[0], grid[-1], int(np.clip(_BAND_CELLS / len(sample), 5, 60)))
    table = main.table(replace(summary, times=knots), 0.05)
    for arm, name in enumerate(literal(sample.arm_label(arm)) for arm in range(len(sample.arms))):
        times, heights = _heights(main, arm, summary, grid)
        ax.step(times, heights, where="post", color=colour(arm), label=name + (", adjusted" if adjusted else ""))
        known = np.isfinite(table["estimate"][arm])
        at_knots = table["estimate"][arm, known]
        gaps = (table[f"{limits}_{end}"][arm, known] - at_knots for end in ("low", "high"))
        sign = -1 if summary.is_complement else 1
        ends = [np.clip(heights + np.interp(sign * heights, sign * at_knots, gap), 0, 1) for gap in gaps]
        ax.fill_between(times, *ends, step="post", color=colour(arm), alpha=0.15, linewidth=0)
        if adjusted:
            ax.step(
                *_heights(crude, arm, summary, grid),
                where="post",
                color=colour(arm),
                linestyle=":",
                label=f"{name}, crude",
            )
    ax.set(xlim=(grid[0], grid[-1]), xlabel=f"Time, in {literal(outcome.name)}")
    _numbers_at_risk(ax, main, grid[0], grid[-1])
    return ax


def _heights(curves: CurveInference, arm: int, summary: Summary, grid: Vector) -> tuple[Vector, Vector]:
    times = grid[grid <= curves.curves.horizons[arm]]
    return times, replace(summary, times=times).heights(curves.curves.curves[arm])


def _numbers_at_risk(ax: Any, curves: CurveInference, start: float, stop: float) -> None:
    ticks = np.array([tick for tick in ax.get_xticks() if start <= tick <= stop])
    below = {"xycoords": ax.get_xaxis_transform(), "textcoords": "offset points", "annotation_clip": False}
    write = partial(ax.annotate, fontsize=8, va="top", **below)
    write("At risk", (start, 0), (-24, -28), ha="right")
    for arm, (name, counts) in enumerate(zip(curves.sample.arms, curves.curves.at_risk(ticks), strict=True)):
        write(literal(name, 16), (start, 0), (-24, -40 - 11 * arm), ha="right", color=colour(arm))
        for tick, count in zip(ticks, counts, strict=True):
            write(f"{count:,.0f}", (tick, 0), (0, -40 - 11 * arm), ha="center", color=colour(arm))
