"""Several methods on one dataset, side by side."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import pandas as pd

from pycausalmargin.core.analysis import Analysis
from pycausalmargin.core.errors import CausalMarginError, collect
from pycausalmargin.core.options import check_choice
from pycausalmargin.core.parallel import parallel_map
from pycausalmargin.core.provenance import Provenance
from pycausalmargin.core.study import Study
from pycausalmargin.frames.dataset import Dataset
from pycausalmargin.pipeline.estimate import run_all_stages
from pycausalmargin.pipeline.plan import Plan
from pycausalmargin.pipeline.recipe import Recipe
from pycausalmargin.report import wording
from pycausalmargin.report.document import Table
from pycausalmargin.report.effect_plots import forest
from pycausalmargin.report.scale import Scale

_NUMBERS = ["estimate", "std_error", "conf_low", "conf_high", "ess", "worst_imbalance", "seconds"]
_TEXTS = ["measure", "population", "warnings", "error"]


class MethodTable(Table):
    """The result of `compare_methods`: a row for each method and contrast. Ratios are on the log scale."""

    _metadata: ClassVar[list[str]] = [*Table._metadata, "scale"]
    scale: Scale = Scale("", "estimate", is_ratio=False)

    @property
    def _constructor(self) -> type["MethodTable"]:
        return MethodTable

    def plot(self, kind: str = "forest", ax: Any = None) -> Any:  # type: ignore[override]
        """Draw a forest plot and return the axes."""
        check_choice("kind", kind, ("forest",))
        has_terms = self["term"][self["term"] != ""].nunique() > 1
        names = [
            f"{method}: {term}" if has_terms and term else method
            for method, term in zip(self.index, self["term"], strict=True)
        ]
        limits = self[["conf_low", "conf_high"]].to_numpy(float)
        return forest(names, self["estimate"].to_numpy(float), limits, self.scale, ax)

    def render(self, form: str) -> str:
        """Leave out the columns that are the same in every row, and say them once beneath."""
        same = []
        if "error" in self:
            finished = self[self["error"] == ""]
            same = [name for name in ("term", *_TEXTS[:-1]) if name in self and finished[name].nunique() <= 1]
        shown = [name for name in self.columns if name not in same and (name != "error" or self["error"].any())]
        said = [f"{name.capitalize()}: {text}." for name in same for text in self[name].unique() if text]
        return Table.of(pd.DataFrame(self[shown]), note=" ".join([*said, self.note]).strip()).render(form)


def _rows(
    study: Study, focal: int | None, provenance: Provenance, recipe: Recipe, analysis: Analysis
) -> list[dict[str, Any]]:
    started, rows = time.perf_counter(), []
    try:
        with collect(relay=False) as found:
            record = run_all_stages(study, recipe, focal, analysis, 1)
    except CausalMarginError as error:
        return [{"error": str(error), "seconds": time.perf_counter() - started}]
    plan = Plan(study, recipe, focal, record.comparisons, provenance, ())
    intervals, seconds = record.intervals, time.perf_counter() - started
    balances = [part.comparison.balance for part in record.parts for _ in part.effect.names]
    scale = wording.scale(record)
    shared: dict[str, Any] = {"measure": scale.wording, "population": wording.population(plan)}
    shared["scale"] = replace(scale, wording=scale.name.replace("_", " "))
    shared["warnings"] = ", ".join(
        dict.fromkeys(type(warning).__name__.removesuffix("Warning").lower() for warning in found)
    )
    for name, value, error_, limits, balance in zip(
        intervals.names, intervals.params, intervals.errors, intervals.limits(0.05), balances, strict=True
    ):
        numbers = (value, error_, *limits, balance.effective_sizes.min(), balance.worst, seconds)
        rows.append({"term": name, **dict(zip(_NUMBERS, numbers, strict=True)), **shared})
    return rows


def compare(
    dataset: Dataset,
    recipes: Sequence[Recipe | CausalMarginError],
    names: Sequence[str],
    analysis: Analysis,
    n_jobs: int | None,
) -> MethodTable:
    """Run each recipe. One that could not be built, or that fails, gets a row with its reason."""
    tasks, found = {}, dict[int, list[dict[str, Any]]]()
    for at, recipe in enumerate(recipes):
        try:
            if isinstance(recipe, CausalMarginError):
                raise recipe
            tasks[at] = dataset.for_method(recipe.method).study, dataset.focal, dataset.provenance, recipe, analysis
        except CausalMarginError as error:
            found[at] = [{"error": str(error)}]
    found.update(zip(tasks, parallel_map(_rows, list(tasks.values()), n_jobs, "Methods"), strict=True))
    rows = [
        {"method": name, "term": "", **dict.fromkeys(_TEXTS, ""), **row}
        for at, name in enumerate(names)
        for row in found[at]
    ]
    table = MethodTable(pd.DataFrame(rows, columns=["method", "term", *_NUMBERS, *_TEXTS]).set_index("method"))
    table.scale = next((row["scale"] for row in rows if "scale" in row), table.scale)
    table.note = "Ratios are on the log scale. " * table.scale.is_ratio + "ess is the smallest of any arm."
    return table


def method_label(method: Any) -> str:
    """A method's name, with the options that differ from its defaults."""
    if not hasattr(method, "option_names") or isinstance(method, type):
        return str(getattr(method, "name", method))
    fields = method.__dataclass_fields__
    changed = [
        f"{key}={getattr(method, key)!r}"
        for key in method.option_names()
        if getattr(method, key) != fields[key].default
    ]
    return f"{method.name}({', '.join(changed)})" if changed else str(method.name)
