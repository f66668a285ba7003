"""Variables that R has already evaluated, as made by ``hand_over`` in the R package. Nothing here parses."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pycausalmargin.core.errors import FormulaError
from pycausalmargin.frames.formula import Model
from pycausalmargin.frames.source import Source
from pycausalmargin.frames.values import Factor, Numbers, Surv, Value, text_factor


def _texts(value: Any) -> tuple[str, ...]:
    """R sends a vector of one string as that string, and an empty one as nothing."""
    return (value,) if isinstance(value, str) else tuple(value or ())


def unpack(packed: Mapping[str, Any]) -> Any:
    """Rebuild one variable. Its data are doubles, so every kind of NA is NaN."""
    kind = packed["kind"]
    if kind == "surv":
        return Surv(tuple(unpack(part) for part in packed["parts"]))
    data = np.asarray(packed["data"], dtype=float)
    if (missing := np.isnan(data)).any():
        data = np.where(missing, np.nan, data)  # R's NA is a signalling NaN, which makes NumPy warn
    if kind in ("number", "logical"):
        return Numbers(data, kind == "logical")
    codes = np.nan_to_num(data).astype(np.int64) - 1
    levels = _texts(packed["levels"])
    if kind == "text":
        return text_factor(codes, levels)
    return Factor(codes, levels, is_ordered=kind == "ordered").with_levels([level for level in levels if level.strip()])


class Handover(Source):
    """A source whose variables and terms come ready from R."""

    def __init__(self, packed: Mapping[str, Any]) -> None:
        self._packed = packed
        self.index = pd.RangeIndex(int(packed["n_rows"].item()))
        self._variables = dict(packed["variables"] or {})
        self._values = dict[str, Value]()

    def model(self, formula: Any, named: Collection[str], *, has_outcome: bool) -> Model:
        """The terms that R found."""
        packed = self._packed
        terms = tuple(_texts(term) for term in packed["terms"] or ())
        return Model(
            packed["formula"], packed.get("outcome"), packed["treatment"], terms, frozenset(_texts(packed["dotted"]))
        )

    def column(self, name: str) -> Numbers | Factor:
        """A column that came with the variables."""
        return unpack(self._packed["columns"][name])

    def value(self, variable: str) -> Value:
        """Unpack the variable once."""
        if variable not in self._values:
            self._values[variable] = unpack(self._variables[variable])
        return self._values[variable]

    def inputs(self, variable: str) -> list[set[str]]:
        """The columns that R saw the variable read."""
        packed = self._variables[variable]
        return [set(_texts(part["inputs"])) for part in ([packed] if "inputs" in packed else packed["parts"][-2:])]

    def first_argument(self, variable: str) -> str:
        """R sends the dose beside its basis."""
        if not self._packed.get("dose"):
            raise FormulaError(f"Write the basis {variable} in the formula, as in bs(dose, df = 4).")
        return str(self._packed["dose"])

    def outcome_named(self, outcome: Any) -> str:
        """Take an evaluated outcome, with any columns that its options name."""
        self._variables[outcome["name"]] = outcome["variable"]
        self._values.pop(outcome["name"], None)
        self._packed = {**self._packed, "columns": {**(self._packed["columns"] or {}), **(outcome["columns"] or {})}}
        return str(outcome["name"])

    def frame(self) -> pd.DataFrame:
        """R keeps the data, and joins the results to them itself."""
        return pd.DataFrame(index=self.index)
