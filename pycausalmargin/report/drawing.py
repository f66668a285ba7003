"""Draws plot data with matplotlib."""

import textwrap
from typing import Any

import numpy as np

from pycausalmargin.report.chart import SIZE, Axis, Chart, Layer, shortened

_MARKERS = {"circle": "o", "triangle": "^", "square": "s", "diamond": "D"}
_LEGEND_WIDTH = 96  # characters


def _literal(text: str) -> str:
    """Keep matplotlib from reading dollars as mathematics, or hiding a label that starts with an underscore."""
    return (" " if text.startswith("_") else "") + text.replace("$", r"\$")


def draw(chart: Chart, ax: Any = None) -> Any:
    """Draw on ``ax`` or on new axes, and return them. Panels are their ``child_axes``."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=(SIZE[0], chart.height), layout="constrained")[1]
    names, panels = chart.panels or [""], [ax]
    if chart.panels:
        ax.set_axis_off()
        panels = [ax.inset_axes((0, at / len(names), 1, 0.92 / len(names))) for at in reversed(range(len(names)))]
    for panel in panels[:-1]:
        panel.sharex(panels[-1])
    handles: dict[str, list[Any]] = {}
    for name, panel in zip(names, panels, strict=True):
        for layer in (layer for layer in chart.layers if layer.panel in ("", name)):
            artist = _draw_layer(panel, layer)
            if layer.label:
                handles.setdefault(layer.label, []).append(artist)
        _set_axes(panel, chart.x, chart.y)
        if name:
            panel.set_ylabel(textwrap.fill(_literal(name), 24))
        if panel is not panels[-1]:
            panel.set_xlabel("")
            panel.tick_params(labelbottom=False)
    n_lines = _legend(ax, handles)
    ax.set_title(textwrap.fill(_literal(chart.title), 80), fontsize=10, loc="left", pad=6 + 15 * n_lines)
    if chart.caption:
        under = {"xycoords": ("axes fraction", panels[-1].xaxis.label), "textcoords": "offset points"}
        wrapped = textwrap.fill(_literal(chart.caption), 90)
        panels[-1].annotate(wrapped, (1, 0), (0, -6), ha="right", va="top", fontsize=8, color="0.3", **under)
    return ax


def _draw_layer(ax: Any, layer: Layer) -> Any:
    data = layer.data
    shared = {"alpha": layer.opacity, "label": _literal(layer.label), "zorder": 2}
    stroke = shared | {"color": layer.colour, "linewidth": layer.size, "linestyle": layer.line}
    fill = shared | {"facecolor": "none" if layer.is_hollow else layer.colour, "edgecolor": layer.colour}
    match layer.mark:
        case "line":
            return ax.plot(data["x"], data["y"], **stroke)[0]
        case "band":
            return ax.fill_between(data["x"], data["ymin"], data["ymax"], linewidth=0, **fill)
        case "points":
            return ax.scatter(data["x"], data["y"], layer.size**2, marker=_MARKERS[layer.shape], linewidth=0.8, **fill)
        case "segments":
            ends = [np.column_stack([data[axis], data[f"{axis}end"], data[axis] * np.nan]).ravel() for axis in "xy"]
            return ax.plot(*ends, solid_capstyle="butt", **stroke)[0]
        case "boxes":
            sides = data["ymax"] - data["ymin"], data["xmax"] - data["xmin"], data["ymin"]
            return ax.bar(data["xmin"], *sides, align="edge", linewidth=layer.size * layer.is_hollow, **fill)
        case "vertical" | "horizontal":
            rule = ax.axvline if layer.mark == "vertical" else ax.axhline
            return next(iter([rule(at, **stroke) for at in next(iter(data.values()))]))
    side = {0: "left", 0.5: "center", 1: "right"}[layer.align]
    font = {"fontsize": layer.size, "color": layer.colour, "fontweight": "bold" if layer.is_bold else "normal"}
    for x, y, words in zip(data["x"], data["y"], data["text"], strict=True):
        ax.text(x, y, _literal(words), ha=side, va="center", **font)
    return None


def _set_axes(ax: Any, x: Axis, y: Axis) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    for name, spine, own in (("x", "bottom", x), ("y", "left", y)):
        axis = getattr(ax, f"{name}axis")
        if own.is_log:
            ax.set(**{f"{name}scale": "log"})
            axis.set_major_formatter("{x:,.10g}")
            axis.minorticks_off()
        if own.ticks is not None:
            axis.set_ticks(own.ticks, None if own.labels is None else [_literal(label) for label in own.labels])
        if own.limits is not None:
            ax.set(**{f"{name}lim": own.limits})
        axis.set_label_text(textwrap.fill(_literal(own.title), 70 if name == "x" else 48), **{name: own.title_at})
        axis.set_tick_params(labelsize=9, length=3.5 * own.has_line)
        ax.spines[spine].set_visible(own.has_line)
    if y.labels:
        points = ax.get_position().height * ax.figure.get_figheight() * 72
        ax.yaxis.set_tick_params(labelsize=min(9, 0.9 * points / len(y.labels)))


def _legend(ax: Any, handles: dict[str, list[Any]]) -> int:
    """Put the legend above the axes, where it hides nothing. Returns its number of lines."""
    if not handles:
        return 0
    labels = [_literal(shortened(label, 60)) for label in handles]
    n_lines = -(-len(labels) // max(_LEGEND_WIDTH // (8 + max(map(len, labels))), 1))
    place = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0, "ncols": -(-len(labels) // n_lines)}
    keys = [tuple(getattr(artist, "patches", [artist])[0] for artist in own[:2]) for own in handles.values()]
    ax.legend(keys, labels, frameon=False, fontsize=8.5, columnspacing=1.2, scatteryoffsets=[0.5], **place)
    return n_lines
