"""Results as plain mappings, lists and arrays, which R stores. Positions count from 1."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pycausalmargin.core.errors import InputError
from pycausalmargin.report.outcome_tables import Sensitivity
from pycausalmargin.results.comparison import MethodTable
from pycausalmargin.results.containers import PooledFit, SubgroupFits
from pycausalmargin.results.design import Design
from pycausalmargin.results.fit import Fit


def _columns(table: pd.DataFrame) -> dict[str, Any]:
    if not isinstance(table.index, pd.RangeIndex):
        table = table.rename_axis([name or "term" for name in table.index.names]).reset_index()
    return {
        str(name): column.to_numpy(float, na_value=np.nan) if column.dtype.kind in "iuf" else column.tolist()
        for name, column in table.items()
    }


def plain(value: Any) -> Any:
    """Turn tables, sparse arrays and NumPy scalars into what R can read."""
    if isinstance(value, pd.DataFrame):
        return {"table": _columns(value), "note": getattr(value, "note", "")}
    if isinstance(value, Sensitivity):
        return {name: plain(part) for name, part in vars(value).items() if part is not None}
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if hasattr(value, "tocoo"):
        moves = value.tocoo()
        return plain(pd.DataFrame({"from": moves.row + 1, "to": moves.col + 1, "mass": moves.data}))
    return value.item() if isinstance(value, np.generic) else value


def describe(result: Design | Fit | PooledFit | SubgroupFits | MethodTable) -> dict[str, Any]:
    """What R stores of a result."""
    if isinstance(result, MethodTable):
        return {"kind": "comparison", **plain(result), "text": result.as_text()}
    found: dict[str, Any] = {"text": result.summary().as_text()}
    if isinstance(result, Design):
        return found | {"kind": "design", "diagnostics": plain(result.diagnostics), **_design_facts(result)}
    intervals = result.intervals
    found |= {"kind": "fit", "names": list(intervals.names), "params": intervals.params, "cov": intervals.cov}
    found |= {"df": intervals.df, "nobs": result.nobs, "measure": result.measure}
    found["glance"] = plain(result.glance())
    if isinstance(result, Fit):
        return found | {"diagnostics": plain(result.diagnostics), **_design_facts(result.design)}
    if isinstance(result, SubgroupFits):
        found["heterogeneity"] = vars(result.heterogeneity)
    return found | {"members": list(result.members)}


def _design_facts(design: Design) -> dict[str, Any]:
    comparisons = {}
    for name, comparison in zip(design, design.plan.comparisons, strict=True):
        weights = design[name].weights.to_numpy()
        facts = {"weights": weights, "arms": list(comparison.whole.arms), "focal": comparison.target.focal}
        if len(comparison.eligible) < len(weights):
            facts["rows"] = design.dataset.rows[comparison.eligible] + 1.0
        comparisons[name] = facts
    return {"estimand": design.plan.recipe.estimand, "comparisons": comparisons}


def member(several: PooledFit | SubgroupFits, at: int) -> Any:
    """One fit of a container."""
    return list(several.members.values())[int(at) - 1]


def added_columns(result: Fit | Design, comparison: str | None, all_rows: bool) -> dict[str, Any]:
    """The rows to export, and our columns for them."""
    if isinstance(result, Fit):
        rows, added = result.added_columns(comparison, all_rows=all_rows)
    elif isinstance(result, Design):
        rows, added = (result[comparison] if comparison else result).added_columns(all_rows=all_rows)
    else:
        raise InputError("Take one of the fits first, with member().")
    return {"rows": rows + 1.0, **plain(added.reset_index(drop=True))}
