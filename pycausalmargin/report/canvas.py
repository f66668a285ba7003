"""What all plots share: colours that colour-blind readers can tell apart, and users' text kept as text."""

import textwrap
from typing import Any

import numpy as np

from pycausalmargin.core.arrays import Index, Vector

BLUE, ORANGE, GREEN, GREY = "#0072B2", "#D55E00", "#009E73", "#8C8C8C"
_PALETTE = (BLUE, ORANGE, GREEN, "#CC79A7", "#E69F00", "#56B4E9", "#000000")
SIZE = (7.0, 4.4)


def colour(arm: int) -> str:
    """An arm's colour, from Okabe and Ito's palette."""
    return _PALETTE[arm % len(_PALETTE)]


def literal(text: str, width: int = 60) -> str:
    """Keep matplotlib from reading dollars as mathematics or hiding a label, and shorten long text."""
    text = text if len(text) <= width else text[: width - 1] + "\u2026"
    return (" " if text.startswith("_") else "") + text.replace("$", r"\$")


def title(ax: Any, text: str) -> None:
    """Set a title that wraps."""
    ax.set_title(textwrap.fill(literal(text, 200), 70), fontsize=10, loc="left")


def legend(ax: Any, **options: Any) -> None:
    """Draw the legend without a frame."""
    ax.legend(**{"frameon": False, "fontsize": 8.5} | options)


def new_axes(ax: Any, height: float = SIZE[1]) -> Any:
    """Return the caller's axes, or new ones."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=(SIZE[0], height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def list_height(n_rows: int) -> float:
    """A figure height that gives each labelled row its own line."""
    return max(2.4, 1.3 + 0.19 * n_rows)


def label_rows(ax: Any, names: list[str]) -> Vector:
    """Label rows from the top, in a font that fits the axes. Returns their positions."""
    points = ax.get_position().height * ax.figure.get_figheight() * 72
    ax.set_yticks(
        np.arange(len(names)), [literal(name, 42) for name in names], fontsize=min(9, 0.9 * points / max(len(names), 1))
    )
    ax.set_ylim(len(names) - 0.4, -0.6)
    return np.arange(len(names))


def thinned(rows: Index, most: int) -> Index:
    """At most ``most`` rows, the same ones each time."""
    return rows if len(rows) <= most else np.random.default_rng(0).choice(rows, most, replace=False)
