"""The warning for columns that seem to hold missing codes."""

import re
from collections.abc import Iterable

import numpy as np

from pycausalmargin.core.arrays import Index
from pycausalmargin.core.errors import ModelWarning, listing, warn
from pycausalmargin.diagnostics.missing_codes import LAST_DATE, far_codes, labelled_as_missing
from pycausalmargin.frames.source import Source
from pycausalmargin.frames.values import Numbers, label, unlabelled

_AS_CATEGORIES = re.compile(r"(\w+::)?(factor|as.factor|as_factor|ordered|C|relevel)\(")
_WRITTEN_NUMBER = re.compile(r"(?<![\w.])\d+\.?\d*")


def alert_codes(source: Source, variables: Iterable[str], rows: Index | slice, *, are_numbers: bool = False) -> None:
    """Name values such as 999 in the columns behind the variables. ``are_numbers`` reads labelled columns' codes.

    A term that makes categories gives a code its own, and one that spells a code out has dealt with it.
    """
    seen = set[str]()
    for variable in variables:
        if _AS_CATEGORIES.match(variable):
            continue
        spelt = {float(number) for number in _WRITTEN_NUMBER.findall(variable)} if "ifelse" in variable else set()
        for name, column in source.ingredients(variable).items():
            value = unlabelled(column) if are_numbers else column
            if name in seen or not isinstance(value, Numbers) or value.is_logical or value.values.ndim > 1:
                continue
            seen.add(name)
            x = value.values[rows]
            codes = sorted({*far_codes(x), *labelled_as_missing(x, value.labels)})
            if codes := [code for code in codes if abs(code) not in spelt]:
                _warn(name, Numbers(x, is_single=value.is_single, labels=value.labels), codes)


def _warn(name: str, value: Numbers, codes: list[float]) -> None:
    is_code = np.isin(value.values, codes)
    typed = Numbers(np.array(codes), is_single=value.is_single).as_typed().values
    shown = [
        ("9999-12-31" if np.floor(code) == LAST_DATE else label(code))
        + (f" ({value.labels[code]!r})" if code in value.labels else "")
        for code in typed
    ]
    warn(
        ModelWarning(
            f"{name} is {listing(shown)} in {is_code.sum():,} of {len(is_code):,} rows, which looks like a code for "
            "missing but was analysed as a number. If it is such a code, make it a missing value."
        )
    )
