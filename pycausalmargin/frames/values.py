"""Columns in the few forms that the package computes with, from whatever dtype they came in."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pycausalmargin.core.arrays import Index, Mask, Vector
from pycausalmargin.core.errors import DataError, listing

_R_INTEGER_NA = -(2**31)
_NUMBER = re.compile(r"\s*[<>]?\s*[-+\u2212]?[$\u20ac\u00a3]?\s*(\d[\d.,'\s]*|[.,]\d+)([eE][-+]?\d+)?\s*%?\s*")
_DATE = re.compile(r"\s*(\d{4}[-/]\d{1,2}[-/]\d{1,2}|\d{1,2}[-/.]\d{1,2}[-/.]\d{2,4})([ T].*)?")


@dataclass(frozen=True, eq=False)
class Numbers:
    """A vector or matrix of floats, with NaN for missing. Logical values are 0 and 1."""

    values: Vector
    is_logical: bool = False

    @property
    def missing(self) -> Mask:
        """The rows with a missing value."""
        return np.isnan(self.values if self.values.ndim < 2 else np.abs(self.values).sum(axis=1))

    def take(self, rows: Index | slice) -> "Numbers":
        """The given rows."""
        return replace(self, values=self.values[rows])


@dataclass(frozen=True, eq=False)
class Factor:
    """Codes into ``levels``, with -1 for missing. ``is_text`` marks text that nobody has called a factor."""

    codes: Index
    levels: tuple[str, ...]
    is_text: bool = False
    is_ordered: bool = False

    @property
    def missing(self) -> Mask:
        """The rows with a missing value."""
        return self.codes < 0

    def take(self, rows: Index | slice) -> "Factor":
        """The given rows."""
        return replace(self, codes=self.codes[rows])

    def with_levels(self, levels: Sequence[str]) -> "Factor":
        """Reorder the levels. Values at a level that is left out become missing."""
        place = {level: at for at, level in enumerate(levels)}
        codes = np.array([*(place.get(level, -1) for level in self.levels), -1])
        return replace(self, codes=codes[self.codes], levels=tuple(levels))

    def used(self) -> "Factor":
        """Drop the levels that no row has."""
        counts = np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]
        return self if counts.all() else self.with_levels([self.levels[at] for at in np.flatnonzero(counts)])


@dataclass(frozen=True, eq=False)
class Surv:
    """The arguments of ``Surv()``: time and status, or entry, exit and status."""

    parts: tuple["Numbers | Factor", ...]

    @property
    def missing(self) -> Mask:
        """The rows with a missing value."""
        return np.any([part.missing for part in self.parts], axis=0)

    def take(self, rows: Index | slice) -> "Surv":
        """The given rows."""
        return Surv(tuple(part.take(rows) for part in self.parts))


Value: TypeAlias = Numbers | Factor | Surv


def label(value: Any) -> str:
    """Write a value as a level: 1, 1.0 and "1" are the same label."""
    if isinstance(value, float | np.floating):
        return str(int(value)) if float(value).is_integer() and abs(float(value)) < 1e17 else f"{value:.15g}"
    return str(value)


def text_factor(codes: Index, labels: Sequence[str]) -> Factor:
    """Make a factor of text, with sorted levels. Blank text is missing."""
    levels = sorted({text for text in labels if text.strip()}, key=lambda text: (text.casefold(), text))
    return Factor(codes, tuple(labels), is_text=True).with_levels(levels)


def as_factor(value: Numbers | Factor) -> Factor:
    """Treat each distinct value as a level."""
    if isinstance(value, Factor):
        return replace(value, is_text=False)
    if ((value.values == 0) | (value.values == 1)).all():
        return Factor(value.values.astype(np.int64), ("False", "True") if value.is_logical else ("0", "1"))
    codes, levels = pd.factorize(value.values + 0.0, sort=True)
    labels = tuple(label(bool(level) if value.is_logical else level) for level in levels)
    return Factor(codes, labels).with_levels(list(dict.fromkeys(labels)))


def from_series(series: pd.Series, name: str) -> Numbers | Factor:
    """Convert a column. Dates and durations become days."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        labels = tuple(label(level) for level in series.cat.categories)
        factor = Factor(series.cat.codes.to_numpy(np.int64), labels, is_ordered=bool(series.cat.ordered))
        return factor.with_levels([level for level in dict.fromkeys(labels) if level.strip()])
    kind = series.dtype.kind
    if kind == "O":
        kind = _OBJECT_KINDS.get(pd.api.types.infer_dtype(series.dropna()), "O")
    if kind in "Mm":
        days = pd.to_timedelta(series) if kind == "m" else pd.to_datetime(series, utc=True) - pd.Timestamp(0, tz="UTC")
        return Numbers((days / pd.Timedelta(days=1)).to_numpy(float, na_value=np.nan))
    if kind in "iu" and series.notna().any() and max(int(series.max()), -int(series.min())) > 2**53:
        codes, levels = pd.factorize(series, sort=True)  # identifiers, which floats would merge
        return Factor(codes, tuple(map(str, levels)))
    if kind in "biuf":
        values = series.to_numpy(float, na_value=np.nan)
        if kind == "i" and len(values) and not values.min() > _R_INTEGER_NA:
            values = np.where(values == _R_INTEGER_NA, np.nan, values)
        return Numbers(values, is_logical=kind == "b")
    if kind == "c":
        raise DataError(f"{name} holds complex numbers.")
    try:
        codes, levels = pd.factorize(series)
    except (TypeError, NotImplementedError) as error:
        raise DataError(f"{name} holds lists or other objects, not numbers or labels.") from error
    return text_factor(codes, [label(level) for level in levels])


_OBJECT_KINDS = {
    **dict.fromkeys(("integer", "floating", "mixed-integer-float", "decimal", "empty"), "f"),
    **dict.fromkeys(("date", "datetime", "datetime64"), "M"),
    **dict.fromkeys(("timedelta", "timedelta64"), "m"),
    "boolean": "b",
}


def refuse_disguised(factor: Factor, name: str) -> None:
    """Refuse text that is mostly numbers or dates, which would otherwise become one indicator a value."""
    if not factor.is_text or not factor.levels:
        return
    shown = factor.levels[:: 1 + len(factor.levels) // 500]
    if 2 * sum(bool(_DATE.fullmatch(level)) for level in shown) >= len(shown):
        raise DataError(f"{name} holds dates as text, such as {shown[0]!r}. Convert it with pd.to_datetime or as.Date.")
    if 2 * sum(bool(_NUMBER.fullmatch(level)) for level in shown) >= len(shown):
        odd = [level for level in factor.levels if not re.fullmatch(r"-?\d+(\.\d+)?", level)]
        raise DataError(
            f"{name} holds numbers as text, such as {listing(map(repr, odd or factor.levels), 4)}. Convert it to "
            f"numbers, or write factor({name}) if the values are categories."
        )


def refuse_variants(factor: Factor, name: str) -> None:
    """Refuse labels that differ only in case or spaces."""
    variants: dict[str, list[str]] = {}
    for level in factor.levels:
        variants.setdefault(" ".join(level.casefold().split()), []).append(level)
    if same := [level for group in variants.values() if len(group) > 1 for level in group]:
        raise DataError(
            f"{name} has labels that differ only in case or spaces: {listing(map(repr, same))}. Unify them."
        )


def finite_numbers(value: Value, name: str) -> Vector:
    """The values of a column that must hold numbers."""
    if not isinstance(value, Numbers):
        if isinstance(value, Factor):
            refuse_disguised(value, name)
        found = f"labels such as {listing(map(repr, value.levels), 3)}" if isinstance(value, Factor) else "Surv()"
        raise DataError(f"{name} must be numeric, but it holds {found}.")
    if infinite := int(np.isinf(value.values).sum()):
        raise DataError(f"{name} is infinite in {infinite:,} rows. Fix or drop them.")
    return value.values
