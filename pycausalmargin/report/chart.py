"""Plot data: layers, axes and labels, which matplotlib draws in Python and ggplot2 draws in R."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pycausalmargin.core.arrays import Index, Vector

BLUE, ORANGE, GREY, PALE, INK = "#0072B2", "#D55E00", "#8C8C8C", "#D9D9D9", "#1A1A1A"
_PALETTE = (BLUE, ORANGE, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
SHAPES = ("circle", "triangle", "square", "diamond")
SIZE = (7.0, 4.4)  # inches
_TICK_STEPS = (1, 2, 5, 10)
_RATIO_STEPS = ((1, 1.1, 1.2, 1.4, 1.6, 2, 3, 4, 5, 6, 7, 8, 9), (1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1,))


@dataclass(frozen=True, eq=False)
class Layer:
    """One kind of mark, at the rows of ``data``. Build it with the functions of this module.

    Attributes
    ----------
    label : str
        Its entry in the legend, if it has one. Layers with one label share an entry, and should share a colour.
    line : {"solid", "dashed", "dotted"}
    size : float
        In points: the width of a line, the diameter of a point, or the height of text.
    align : float
        Of text: 0 puts its left end at ``x``, and 1 its right end.
    panel : str
        Layers with different panels are drawn one beneath another, on one x axis, with the panel's name as the
        title of its y axis. A layer without a panel appears in all of them.
    """

    mark: str
    data: dict[str, Any]
    label: str = ""
    colour: str = BLUE
    opacity: float = 1.0
    size: float = 1.4
    line: str = "solid"
    shape: str = "circle"
    is_hollow: bool = False
    is_bold: bool = False
    align: float = 0.5
    panel: str = ""


@dataclass(frozen=True, eq=False)
class Axis:
    """Without ``limits`` or ``ticks``, those of the plotting library. ``title_at`` is a share of its length."""

    title: str = ""
    limits: tuple[float, float] | None = None
    ticks: Sequence[float] | Vector | None = None
    labels: Sequence[str] | None = None
    is_log: bool = False
    has_line: bool = True
    title_at: float = 0.5


@dataclass(frozen=True, eq=False)
class Chart:
    """A whole plot. ``height`` is the one that suits it, in inches, at a width of seven."""

    layers: Sequence[Layer]
    x: Axis = field(default_factory=Axis)
    y: Axis = field(default_factory=Axis)
    title: str = ""
    caption: str = ""
    height: float = SIZE[1]

    @property
    def panels(self) -> list[str]:
        """The names of the panels, from the top."""
        return list(dict.fromkeys(layer.panel for layer in self.layers if layer.panel))

    def as_dict(self) -> dict[str, Any]:
        """The same as mappings, lists, arrays and scalars."""

        def axis(own: Axis) -> dict[str, Any]:
            numbers = {name: _floats(part) for name in ("limits", "ticks") if (part := getattr(own, name)) is not None}
            return vars(own) | numbers | {"labels": None if own.labels is None else list(own.labels)}

        layers = [dict(vars(layer)) for layer in self.layers]
        return vars(self) | {"layers": layers, "x": axis(self.x), "y": axis(self.y), "panels": self.panels}


def _floats(values: Any) -> Vector:
    return np.array(values, dtype=float, ndmin=1)


def _columns(**columns: Any) -> dict[str, Any]:
    return {
        name: values.copy()
        for name, values in zip(columns, np.broadcast_arrays(*map(_floats, columns.values())), strict=True)
    }


def line(x: Any, y: Any, **style: Any) -> Layer:
    """A line through the points, in their order."""
    return Layer("line", _columns(x=x, y=y), **style)


def band(x: Any, low: Any, high: Any, **style: Any) -> Layer:
    """The area between two lines."""
    return replace(Layer("band", _columns(x=x, ymin=low, ymax=high), opacity=0.15), **style)


def points(x: Any, y: Any, **style: Any) -> Layer:
    """A point at each place."""
    return replace(Layer("points", _columns(x=x, y=y), size=5.5), **style)


def segments(x: Any, y: Any, x_end: Any, y_end: Any, **style: Any) -> Layer:
    """Straight lines, such as confidence intervals."""
    return Layer("segments", _columns(x=x, y=y, xend=x_end, yend=y_end), **style)


def boxes(left: Any, right: Any, bottom: Any, top: Any, **style: Any) -> Layer:
    """Rectangles, such as bars. Hollow ones are outlines."""
    return replace(Layer("boxes", _columns(xmin=left, xmax=right, ymin=bottom, ymax=top), size=0.8), **style)


def text(x: Any, y: Any, texts: Sequence[str], **style: Any) -> Layer:
    """Words, which are taken literally and centred on ``y``."""
    data = _columns(x=np.broadcast_to(x, len(texts)), y=y) | {"text": list(texts)}
    return replace(Layer("text", data, colour=INK, size=8.5), **style)


def vertical(x: Any, **style: Any) -> Layer:
    """Reference lines over the whole height."""
    return replace(Layer("vertical", _columns(x=x), colour=GREY, line="dotted", size=1.0), **style)


def horizontal(y: Any, **style: Any) -> Layer:
    """Reference lines over the whole width."""
    return replace(Layer("horizontal", _columns(y=y), colour=GREY, line="dotted", size=1.0), **style)


def stepped(x: Vector, *heights: Vector) -> tuple[Vector, ...]:
    """The corners of step functions that keep each height until the next x, for `line` and `band`."""
    return np.repeat(x, 2)[1:], *(np.repeat(own, 2)[:-1] for own in heights)


def colour(arm: int) -> str:
    """An arm's colour, from Okabe and Ito's palette, which colour-blind readers can tell apart."""
    return _PALETTE[arm % len(_PALETTE)]


def round_ticks(low: float, high: float, most: int = 6) -> Vector:
    """Round numbers from ``low`` to ``high``, with at most ``most`` gaps between them."""
    least = (high - low or abs(high) or 1) / most
    power = 10 ** np.floor(np.log10(least))
    step = power * next(each for each in _TICK_STEPS if each * power >= least * (1 - 1e-9))
    return step * np.arange(np.ceil(low / step - 1e-9), np.floor(high / step + 1e-9) + 1) + 0.0


def effect_axis(title: str, values: Any, *, is_ratio: bool, most: int = 6) -> Axis:
    """An axis that spans the values and no effect. For ratios it is logarithmic, and labelled with ratios."""
    values = _floats(values).ravel()
    with np.errstate(divide="ignore", invalid="ignore"):
        values = np.log10(values) if is_ratio else values
    values = np.append(values[np.isfinite(values)], 0)
    low, high = np.array([values.min(), values.max()]) + np.array([-0.06, 0.06]) * (np.ptp(values) or 1)
    if not is_ratio:
        ticks = round_ticks(low, high, most)
    else:
        low, high, powers = 10**low, 10**high, np.arange(np.floor(low), np.ceil(high))
        choices = [round_ticks(low, high, most)] if high / low < 2 else []
        choices += [np.outer(10**powers, steps).ravel() for steps in _RATIO_STEPS]
        choices += [10 ** powers[powers % (1 + len(powers) // most) == 0]]
        choices = [own[(low <= own) & (own <= high)] for own in choices]
        ticks = next(own for own in choices if len(own) <= most + 1)
    return Axis(title, (low, high), ticks, [f"{tick:,.10g}" for tick in ticks], is_log=is_ratio)


def row_axis(names: Sequence[str], above: float = 0.6) -> Axis:
    """An axis of named rows, of which the first is at 0, the next at -1, and so on."""
    return Axis(
        "", (0.4 - len(names), above), -np.arange(len(names)), [shortened(n, 44) for n in names], has_line=False
    )


def list_height(n_rows: float) -> float:
    """A height that gives each named row its own line."""
    return max(2.2, 1.3 + 0.19 * n_rows)


def shortened(words: str, width: int) -> str:
    """Cut long text short."""
    return words if len(words) <= width else words[: width - 1] + "\u2026"


def thinned(rows: Index, most: int) -> Index:
    """At most ``most`` rows, the same ones each time."""
    return rows if len(rows) <= most else np.random.default_rng(0).choice(rows, most, replace=False)
