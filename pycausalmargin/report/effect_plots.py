"""Plots of results. Each returns the axes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pycausalmargin.core.arrays import Matrix, Vector
from pycausalmargin.pipeline.variance import ComparisonResult
from pycausalmargin.report.canvas import (
    BLUE,
    GREY,
    label_rows,
    legend,
    list_height,
    literal,
    new_axes,
    thinned,
)
from pycausalmargin.report.document import number
from pycausalmargin.report.scale import Scale


def forest(names: Sequence[str], params: Vector, limits: Matrix, scale: Scale, ax: Any = None) -> Any:
    """Estimates and intervals, one to a line, with their figures in the margin."""
    ax = new_axes(ax, list_height(round(1.5 * len(names))))
    is_ratio, label = scale.is_ratio, scale.wording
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


def dose(result: ComparisonResult, curve: Mapping[str, Any], ax: Any = None) -> Any:
    """The dose-response curve with both bands, over a rug of the doses."""
    ax = new_axes(ax)
    sample = result.comparison.sample
    for limits, alpha, name in (("band", 0.12, "95% simultaneous"), ("conf", 0.28, "95% pointwise")):
        low, high = curve[f"{limits}_low"], curve[f"{limits}_high"]
        ax.fill_between(curve["dose"], low, high, color=BLUE, alpha=alpha, linewidth=0, label=name)
    ax.plot(curve["dose"], curve["estimate"], color=BLUE)
    doses = sample.treatment[thinned(np.arange(len(sample)), 500)]
    ax.plot(doses, np.full(len(doses), 0.02), "|", color=GREY, alpha=0.4, transform=ax.get_xaxis_transform())
    label = literal(result.measure.curve_label(sample))
    ax.set(
        xlabel=literal(sample.treatment_name), ylabel=label, xlim=(min(curve["dose"]), max(curve["dose"])), ymargin=0.12
    )
    legend(ax)
    return ax
