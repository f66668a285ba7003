"""The labels of columns: those that the user gives, and those that the data carry."""

from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd

from pycausalmargin.core.errors import InputError, suggestion

# The second is where pandas.read_spss puts pyreadstat's. The first is the name that Stata's readers and writers use.
_ATTRIBUTES = ("variable_labels", "column_names_to_labels", "labels")


def check_labels(name: str, value: Any) -> dict[str, str]:
    """Return a mapping of text to text. A label of None, as pyreadstat gives, is no label."""
    if not (isinstance(value, Mapping) and all(isinstance(text, str | None) for text in value.values())):
        raise InputError(f'{name} maps column names to text, as in {{"age": "Age at surgery"}}, not {value!r}.')
    return {str(column): text for column, text in value.items() if text}


def refuse_unknown_labels(given: Mapping[str, str], known: Collection[str]) -> None:
    """A misspelt name would otherwise be ignored."""
    for name in given:
        if name not in known:
            raise InputError(f"labels names {name!r}, which is not a column or a term.{suggestion(name, known)}")


def frame_labels(frame: pd.DataFrame) -> dict[str, str]:
    """Each column's label in ``attrs``, or nothing."""
    found = next((own for name in _ATTRIBUTES if isinstance(own := frame.attrs.get(name), Mapping)), {})
    return {str(name): text if isinstance(text := found.get(name), str) else "" for name in frame.columns}
