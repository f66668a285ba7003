"""What a user gives as ``data``: one frame, imputed data sets in several forms, or a survey design."""

from typing import Any

import pandas as pd

from pycausalmargin.core.errors import DataError
from pycausalmargin.frames.columns import from_series, to_pandas
from pycausalmargin.frames.rpy import frames_from_r, is_r_object, option_from_r
from pycausalmargin.frames.source import Source
from pycausalmargin.frames.values import as_factor

# The column that numbers stacked imputations in mice, Stata, SAS and SPSS, with the others that each adds.
_STACKED = {".imp": (".id",), "_mi_m": ("_mi_id", "_mi_miss"), "_Imputation_": (), "Imputation_": ()}


def unpack_data(data: Any, options: dict[str, Any]) -> Any:
    """Return one data set, or a list of imputed ones. ``options`` gains those that a survey design implies."""
    options.update({name: option_from_r(name, value) for name, value in options.items() if is_r_object(value)})
    if is_r_object(data):
        return frames_from_r(data, options)
    if isinstance(data, Source | list | tuple):
        return data
    return _unstacked(to_pandas(data))


def _unstacked(frame: pd.DataFrame) -> pd.DataFrame | list[pd.DataFrame]:
    """Split stacked imputations. Number 0 is the data before imputation, and is left out."""
    name = next((name for name in _STACKED if name in frame.columns), None)
    if name is None:
        return frame
    numbers = as_factor(from_series(frame[name], name)).used()
    if numbers.missing.any():
        raise DataError(f"{name} numbers the imputations, but is missing in {numbers.missing.sum():,} rows.")
    if len(numbers.levels) < 2:
        return frame
    columns = frame.drop(columns=[name, *_STACKED[name]], errors="ignore")
    parts = {level: columns[numbers.codes == at] for at, level in enumerate(numbers.levels)}
    original = parts.pop("0", parts.pop("Original data", None))
    if name == "_mi_m" and original is not None and any(len(part) < len(original) for part in parts.values()):
        raise DataError(
            "The imputations in _mi_m hold only some rows, as in Stata's mlong style. Use mi convert flong."
        )
    return list(parts.values())
