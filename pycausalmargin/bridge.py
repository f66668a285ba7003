"""What the R package calls. Arguments arrive evaluated, and results leave as plain lists and arrays."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from pycausalmargin import api
from pycausalmargin.core.errors import CausalMarginError, InputError, collect
from pycausalmargin.frames.handover import Handover
from pycausalmargin.methods import METHODS
from pycausalmargin.overlap import RULES
from pycausalmargin.report.canvas import SIZE
from pycausalmargin.results import export
from pycausalmargin.results.design import Design


@dataclass
class _Held:
    """A result that R hands back later. reticulate leaves it unconverted, and R can free it without a collection."""

    result: Any

    def release(self) -> None:
        self.result = None


def guarded(name: str, *arguments: Any) -> dict[str, Any]:
    """Call one of `_CALLS`. Errors and warnings come back as values, for R to raise as its own."""
    with warnings.catch_warnings(record=True) as others:
        try:
            with collect(relay=False) as ours:
                value = _CALLS[name](*(each.result if isinstance(each, _Held) else each for each in arguments))
        except CausalMarginError as error:
            return {"error": _condition(error)}
    found = [*ours, *(other.message for other in others)]
    return {"value": value, "warnings": [_condition(warning) for warning in found]}


def _condition(raised: object) -> dict[str, str]:
    return {"type": type(raised).__name__, "message": str(raised)}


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


def _run(verb: str, packed: list[Mapping[str, Any]], options: Any) -> _Held:
    """Run a public function on one handed-over data set, or on several imputed ones."""
    sources = [Handover(each) for each in packed]
    return _Held(getattr(api, verb)(None, sources[0] if len(sources) == 1 else sources, **_keywords(options)))


def _estimate(design: Design, outcome: Mapping[str, Any], options: Any) -> _Held:
    return _Held(design.estimate(outcome, **_keywords(options)))


def _ask(result: Any, name: str, options: Any) -> Any:
    """Call a method of a result, or of its design."""
    options = _keywords(options)
    owner = result if hasattr(result, name) else getattr(result, "design", None)
    if not hasattr(owner, name):
        raise InputError(f"{name} is not available for this kind of result.")
    value = getattr(owner, name)(**options)
    return str(value) if name == "report" else export.plain(value)


def _draw(result: Any, options: Any, size: list[float]) -> np.ndarray:
    """A plot in the shape of R's device, as a (width, height) array of packed colours."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    stretch = max(SIZE[0] / size[0], 1)
    figure = Figure((size[0] * stretch, size[1] * stretch), dpi=150, layout="constrained")
    result.plot(ax=figure.subplots(), **_keywords(options))
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba()).view("<i4")[..., 0].T


_CALLS: dict[str, Callable[..., Any]] = {
    "run": _run,
    "estimate": _estimate,
    "member": lambda several, at: _Held(export.member(several, at)),
    "describe": export.describe,
    "params": lambda fit: fit.params.to_numpy(),
    "render": lambda result, form: result.summary().render(form),
    "added_columns": export.added_columns,
    "ask": _ask,
    "draw": _draw,
}
