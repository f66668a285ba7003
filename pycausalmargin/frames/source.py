"""A user's data, as something that gives the value of a formula's variables."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pycausalmargin.core.arrays import Index
from pycausalmargin.core.errors import DataError, FormulaError, InputError, suggestion
from pycausalmargin.frames.formula import Model, read_formula
from pycausalmargin.frames.functions import LEARNS_FROM_DATA, evaluate
from pycausalmargin.frames.syntax import parse
from pycausalmargin.frames.values import Factor, Numbers, Surv, Value, from_series


class Source(ABC):
    """Data from Python or from R. Variables are named by their source text."""

    index: pd.Index

    @abstractmethod
    def model(self, formula: Any, named: Collection[str], *, has_outcome: bool) -> Model:
        """Read the formula. ``named`` lists the columns that options name."""

    @abstractmethod
    def column(self, name: str) -> Numbers | Factor:
        """A column that an option names."""

    @abstractmethod
    def value(self, variable: str) -> Value:
        """A variable, on all rows."""

    @abstractmethod
    def inputs(self, variable: str) -> list[set[str]]:
        """The columns behind a variable; for ``Surv()``, behind each of the exit time and the status."""

    @abstractmethod
    def first_argument(self, variable: str) -> str:
        """The ``x`` of a basis such as ``bs(x, df=4)``."""

    @abstractmethod
    def frame(self) -> pd.DataFrame:
        """All columns."""

    def value_on(self, variable: str, rows: Index | slice) -> Value:
        """A variable on the complete rows."""
        return self.value(variable).take(rows)

    def outcome_named(self, outcome: Any) -> str:
        """Make an outcome that was not in the formula available, and return its variable."""
        if not isinstance(outcome, str):
            raise FormulaError(
                f'Name the outcome as text, like "y" or "Surv(time, status)", not a {type(outcome).__name__}.'
            )
        return outcome


class FrameSource(Source):
    """A pandas, polars or Arrow frame, or a dict of columns. The caller's object is never changed."""

    def __init__(self, data: Any, *, snapshot: bool) -> None:
        self._frame = _to_pandas(data).copy(deep=snapshot)
        self._names = [str(name) for name in self._frame.columns]
        self._columns: dict[str, Numbers | Factor] = {}
        self._values: dict[str, Value] = {}
        self.index = self._frame.index

    def model(self, formula: Any, named: Collection[str], *, has_outcome: bool) -> Model:
        """Parse the text."""
        return read_formula(formula, self._names, named, has_outcome=has_outcome)

    def column(self, name: str) -> Numbers | Factor:
        """Convert the column once."""
        if name not in self._columns:
            if self._names.count(name) > 1:
                raise DataError(f"The data have {self._names.count(name)} columns named {name!r}.")
            if name not in self._names:
                raise FormulaError(f"The data have no column {name!r}.{suggestion(name, self._names)}")
            self._columns[name] = from_series(self._frame.iloc[:, self._names.index(name)], name)
        return self._columns[name]

    def value(self, variable: str) -> Value:
        """Evaluate on all rows, and refuse a value that the expression itself made missing."""
        node = parse(variable)
        if node.kind == "name":
            return self.column(node.value)
        if variable not in self._values:
            value = self._values[variable] = self._evaluate(variable, slice(None))
            means_missing = any(part.source == "NA" or part.value in ("cut", "factor") for part in node.walk())
            if isinstance(value, Numbers | Surv) and not means_missing:
                given = [self.column(name).missing for name in node.names() & set(self._names)]
                if made := int((value.missing & ~np.any(given, axis=0)).sum()):
                    raise DataError(f"{variable} is not a number in {made:,} rows. Fix the term or drop them.")
        return self._values[variable]

    def value_on(self, variable: str, rows: Index | slice) -> Value:
        """Knots, centres and scales are learned from the complete rows alone."""
        learns = any(node.kind == "call" and node.value in LEARNS_FROM_DATA for node in parse(variable).walk())
        if learns and not isinstance(rows, slice):
            return self._evaluate(variable, rows)
        return super().value_on(variable, rows)

    def _evaluate(self, variable: str, rows: Index | slice) -> Value:
        def column(name: str) -> Any:
            is_constant = name in _ABBREVIATIONS and name not in self._names
            return _ABBREVIATIONS[name] if is_constant else self.column(name).take(rows)

        value = evaluate(parse(variable), column)
        if not isinstance(value, Numbers | Factor | Surv):
            raise FormulaError(f"{variable} is a constant, not a column.")
        return value

    def inputs(self, variable: str) -> list[set[str]]:
        """Read the names in the expression."""
        node = parse(variable)
        is_surv = node.kind == "call" and node.value == "Surv"
        parts = [*node.arguments, *dict(node.named).values()][-2:] if is_surv else [node]
        return [part.names() & set(self._names) for part in parts]

    def first_argument(self, variable: str) -> str:
        """Read it from the expression."""
        return parse(variable).arguments[0].source

    def frame(self) -> pd.DataFrame:
        """The frame as pandas."""
        return self._frame


_ABBREVIATIONS = {"T": True, "F": False, "pi": np.pi}


def _to_pandas(data: Any) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, Mapping):
        try:
            return pd.DataFrame(dict(data))
        except ValueError as error:
            raise DataError(f"The dict's columns do not form a table: {error}.") from error
    import narwhals

    frame = narwhals.from_native(data, pass_through=True)
    if isinstance(frame, narwhals.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, narwhals.DataFrame):
        raise InputError(f"data must be a data frame or a dict of columns, not a {type(data).__name__}.")
    return frame.to_pandas()
