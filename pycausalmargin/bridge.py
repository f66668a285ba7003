"""What the R package calls. Arguments arrive evaluated, and results leave as plain lists and arrays."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pycausalmargin import api
from pycausalmargin.core.errors import CausalMarginError, InputError, collect
from pycausalmargin.frames.handover import Handover
from pycausalmargin.methods import METHODS
from pycausalmargin.overlap import RULES
from pycausalmargin.report.canvas import SIZE
from pycausalmargin.report.outcome_tables import Sensitivity
from pycausalmargin.results.comparison import MethodTable
from pycausalmargin.results.containers import PooledFit, SubgroupFits
from pycausalmargin.results.design import Design
from pycausalmargin.results.fit import Fit


@dataclass(frozen=True)
class _Held:
    """Keeps reticulate from converting a table that R must hand back later."""

    table: MethodTable


def guarded(name: str, *arguments: Any) -> dict[str, Any]:
    """Call a function of this module. Errors and warnings come back as values, for R to raise as its own."""
    function: Callable[..., Any] = globals()[name]
    with warnings.catch_warnings(record=True) as others:
        try:
            with collect(relay=False) as ours:
                value = function(*(each.table if isinstance(each, _Held) else each for each in arguments))
        except CausalMarginError as error:
            return {"error": {"type": type(error).__name__, "message": str(error)}}
    value = _Held(value) if isinstance(value, MethodTable) else value
    found = [*ours, *(other.message for other in others)]
    return {
        "value": value,
        "warnings": [{"type": type(warning).__name__, "message": str(warning)} for warning in found],
    }


def _built(value: Any) -> Any:
    """Turn R's descriptions of methods and rules into the objects."""
    if isinstance(value, list):
        return [_built(item) for item in value]
    if not (isinstance(value, Mapping) and "stage" in value):
        return value
    stages = {stage.__name__: stage for stage in (*METHODS.values(), *RULES.values())}
    return stages[value["stage"]](**(value["options"] or {}))


def _keywords(options: Any) -> dict[str, Any]:
    return {name: _built(value) for name, value in (options or {}).items() if value is not None}


def run(verb: str, packed: list[Mapping[str, Any]], options: Any) -> Any:
    """Run a public function on one handed-over data set, or on several imputed ones."""
    sources = [Handover(each) for each in packed]
    return getattr(api, verb)(None, sources[0] if len(sources) == 1 else sources, **_keywords(options))


def estimate(design: Design, outcome: Mapping[str, Any], options: Any) -> Fit:
    """Resume a design with a handed-over outcome."""
    return design.estimate(outcome, **_keywords(options))


def member(several: PooledFit | SubgroupFits, at: int) -> Any:
    """One fit of a container, counted from 1."""
    return list(several._named.values())[int(at) - 1]


def _columns(table: pd.DataFrame) -> dict[str, Any]:
    if not isinstance(table.index, pd.RangeIndex):
        table = table.rename_axis([name or "term" for name in table.index.names]).reset_index()
    return {
        str(name): column.to_numpy(float, na_value=np.nan) if column.dtype.kind in "iuf" else column.tolist()
        for name, column in table.items()
    }


def _plain(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        return {"table": _columns(value), "note": getattr(value, "note", "")}
    if isinstance(value, Sensitivity):
        return {name: _plain(part) for name, part in vars(value).items() if part is not None}
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if hasattr(value, "tocoo"):
        moves = value.tocoo()
        return _plain(pd.DataFrame({"from": moves.row + 1, "to": moves.col + 1, "mass": moves.data}))
    return value.item() if isinstance(value, np.generic) else value


def _rows(design: Design) -> dict[str, Any]:
    comparison = design._only
    rows = design._dataset.rows[comparison.eligible]
    found = {
        "weights": design.weights.to_numpy(),
        "arms": list(comparison.whole.arms),
        "focal": comparison.target.focal,
    }
    return found | ({"rows": rows + 1.0} if len(rows) < len(design._dataset.source.index) else {})


def describe(result: Any) -> dict[str, Any]:
    """What R stores of a result."""
    if isinstance(result, MethodTable):
        return {"kind": "comparison", **_plain(result), "text": result.as_text()}
    found: dict[str, Any] = {"kind": "design", "text": result.summary().as_text()}
    if not isinstance(result, Design):
        wald = result._wald
        found |= {"kind": "fit", "names": list(wald.names), "params": wald.params, "cov": wald.cov, "nobs": result.nobs}
        found |= {
            "df": np.zeros(len(wald.names)) + wald.df,
            "measure": result.measure,
            "glance": _plain(result.glance()),
        }
    if isinstance(result, SubgroupFits):
        found["heterogeneity"] = vars(result.heterogeneity)
    if isinstance(result, SubgroupFits | PooledFit):
        return found | {"members": list(result._named)}
    design = result._used if isinstance(result, Fit) else result
    comparisons = {name: _rows(design[name]) for name in design}
    return found | {
        "estimand": design._plan.recipe.estimand,
        "comparisons": comparisons,
        "diagnostics": _plain(result.diagnostics),
    }


def ask(result: Any, name: str, options: Any) -> Any:
    """Call a method of a result, or of its design."""
    options = _keywords(options)
    owner = result if hasattr(result, name) else getattr(result, "design", None)
    if not hasattr(owner, name):
        raise InputError(f"{name} is not available for this kind of result.")
    value = getattr(owner, name)(**options)
    return str(value) if name == "report" else _plain(value)


def render(result: Any, form: str) -> str:
    """The summary as "markdown", "html" or "latex"."""
    return str(result.summary().render(form))


def added_columns(result: Fit | Design, comparison: str | None, all_rows: bool) -> dict[str, Any]:
    """The rows to export, counted from 1, and our columns for them."""
    if isinstance(result, Fit):
        rows, added = result._added_columns(comparison, all_rows=all_rows)
    elif isinstance(result, Design):
        rows, added = (result[comparison] if comparison else result)._added_columns(all_rows=all_rows)
    else:
        raise InputError("Take one of the fits first, with member().")
    return {"rows": rows + 1.0, **_plain(added.reset_index(drop=True))}


def draw(result: Any, options: Any, size: list[float]) -> np.ndarray:
    """A plot as an array of colours between 0 and 1, in the shape of R's device."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    stretch = max(SIZE[0] / size[0], 1)
    figure = Figure((size[0] * stretch, size[1] * stretch), dpi=150, layout="constrained")
    result.plot(ax=figure.subplots(), **_keywords(options))
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asfortranarray(np.asarray(canvas.buffer_rgba())[..., :3] / 255)
