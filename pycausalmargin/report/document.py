"""Tables and documents that print as text, Markdown, HTML or LaTeX, with users' text escaped in each."""

import html
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

_WIDTH = 100
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
}
_TABULATE_FORMATS = {"text": "simple", "markdown": "pipe", "html": "unsafehtml", "latex": "latex_raw"}


def escape(text: str, form: str) -> str:
    """Make text stand for itself in the given form."""
    text = re.sub(r"[\r\n\t]+", " ", text)
    if form == "latex":
        return re.sub(r"[\\~^<>|\[\]&%$#_{}]", lambda found: _LATEX.get(found[0], "\\" + found[0]), text)
    if form == "markdown":
        return re.sub(r"([\\`*_\[\]|<>$&~])", r"\\\1", text)
    return html.escape(text) if form == "html" else text


def number(value: Any) -> str:
    """Write a table's cell: counts in full, other numbers to about four digits."""
    if isinstance(value, bool | np.bool_) or not isinstance(value, int | float | np.number):
        return "" if value is None or value is pd.NA else str(value)
    if np.isnan(value):
        return ""
    size = abs(float(value))
    if isinstance(value, int | np.integer) or 1000 <= size < 1e15:
        return f"{value:,.0f}"
    return "0" if value == 0 else f"{value:#.4g}".removesuffix(".") if size >= 1e-3 else f"{value:.2e}"


def p_value(value: float) -> str:
    """Write a p-value as journals do."""
    return "" if np.isnan(value) else "<0.001" if value < 0.001 else f"{value:.3f}"


class Renders:
    """Gives the four forms, and the notebook display, to a class with ``render``."""

    def render(self, form: str) -> str:
        """Write as "text", "markdown", "html" or "latex"."""
        raise NotImplementedError

    def as_text(self) -> str:
        """Plain text."""
        return self.render("text")

    def as_markdown(self) -> str:
        """Markdown."""
        return self.render("markdown")

    def as_html(self) -> str:
        """An HTML fragment."""
        return self.render("html")

    def as_latex(self) -> str:
        """LaTeX that needs no package."""
        return self.render("latex")

    def __repr__(self) -> str:
        return self.as_text()

    def _repr_html_(self) -> str:
        return self.as_html()


class Table(Renders, pd.DataFrame):  # type: ignore[misc]
    """A DataFrame that prints its note and exports with ``as_text``, ``as_markdown``, ``as_html`` and ``as_latex``."""

    _metadata: ClassVar[list[str]] = ["note", "decimals"]
    note: str = ""
    decimals: int | None = None

    @property
    def _constructor(self) -> type["Table"]:
        return Table

    @classmethod
    def of(cls, data: Any, *, index: Any = None, note: str = "", decimals: int | None = None) -> "Table":
        """Build a table with a note, and perhaps a fixed number of decimals."""
        table = cls(data, index=index)
        table.note, table.decimals = note, decimals
        return table

    def _cell(self, column: Any, value: Any) -> str:
        if column == "p_value":
            return p_value(value)
        is_fixed = self.decimals is not None and isinstance(value, float) and abs(value) < 1000
        return f"{round(value, self.decimals) + 0.0:.{self.decimals}f}" if is_fixed else number(value)

    def render(self, form: str) -> str:
        """Write the table and its note."""
        from tabulate import tabulate

        frame = self if isinstance(self.index, pd.RangeIndex) else self.reset_index(allow_duplicates=True)
        names = ["" if name == "index" else str(name) for name in frame.columns]
        cells = [
            [self._cell(name, value) for name, value in zip(names, row, strict=True)]
            for row in frame.itertuples(index=False)
        ]
        is_numeric = [all(re.fullmatch(r"[-<(]?\d.*|", row[at]) for row in cells) for at in range(len(names))]
        sides = ["right" if numeric and at else "left" for at, numeric in enumerate(is_numeric)]
        body = tabulate(
            [[escape(cell, form) for cell in row] for row in cells],
            [escape(name, form) for name in names],
            _TABULATE_FORMATS[form],
            disable_numparse=True,
            colalign=sides if cells else None,
        )
        return "\n\n".join([body, Text(self.note, "note").render(form)]) if self.note else body


@dataclass(frozen=True, repr=False)
class Text(Renders):
    """A "title", "heading", "paragraph", "note" or "warning"."""

    text: str
    role: str = "paragraph"

    def render(self, form: str) -> str:
        """Write the text in its role."""
        text = escape(self.text, form)
        level = {"title": 1, "heading": 2}.get(self.role)
        if form == "html":
            return f"<h{level}>{text}</h{level}>" if level else f'<p class="{self.role}">{text}</p>'
        if self.role == "warning" and form != "latex":
            return f"- {text}" if form == "markdown" else textwrap.fill(f"- {text}", _WIDTH, subsequent_indent="  ")
        if form == "text":
            return f"{text}\n{'=-'[level - 1] * min(len(text), _WIDTH)}" if level else textwrap.fill(text, _WIDTH)
        if not level:
            return text
        return f"{'#' * (level + 1)} {text}" if form == "markdown" else rf"\{'sub' * level}section*{{{text}}}"


@dataclass(frozen=True, repr=False)
class Facts(Renders):
    """Labelled lines."""

    lines: Sequence[tuple[str, str]]

    def render(self, form: str) -> str:
        """Write a description list."""
        lines = [(escape(key, form), escape(value, form)) for key, value in self.lines]
        if form == "html":
            return "<dl>" + "".join(f"<dt>{key}</dt><dd>{value}</dd>" for key, value in lines) + "</dl>"
        if form == "latex":
            return "\n".join(
                [r"\begin{description}", *(rf"\item[{{{key}}}] {value}" for key, value in lines), r"\end{description}"]
            )
        if form == "markdown":
            return "\n".join(f"- **{key}:** {value}" for key, value in lines)
        width = 2 + max(len(key) for key, _ in lines)
        wrap = textwrap.TextWrapper(_WIDTH, subsequent_indent=" " * width, break_on_hyphens=False)
        return "\n".join(wrap.fill(f"{key + ':':{width}}{value}") for key, value in lines)


@dataclass(frozen=True, repr=False)
class Document(Renders):
    """A sequence of tables, texts and facts."""

    blocks: Sequence[Renders]

    def render(self, form: str) -> str:
        """Write each block."""
        return "\n\n".join(block.render(form) for block in self.blocks)
