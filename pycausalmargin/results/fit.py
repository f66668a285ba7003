"""`Fit`: an effect, its uncertainty, and the design behind it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np
import pandas as pd

from pycausalmargin.core.errors import CausalMarginWarning, InputError, UnsupportedError, import_extra
from pycausalmargin.core.options import check_choice, check_number
from pycausalmargin.core.progress import running
from pycausalmargin.frames.dataset import Dataset
from pycausalmargin.frames.rpy import to_r_frame
from pycausalmargin.inference.wald import Wald
from pycausalmargin.pipeline.dose_curves import dose_curve, dose_rows
from pycausalmargin.pipeline.estimate import Results
from pycausalmargin.pipeline.recipe import Execution
from pycausalmargin.pipeline.survival_curves import SurvivalCurves, hazards_test, log_rank_test, survival_curves
from pycausalmargin.pipeline.variance import Result
from pycausalmargin.report import effect_plots, outcome_tables, wording
from pycausalmargin.report.canvas import title
from pycausalmargin.report.document import Document, Table
from pycausalmargin.report.summary import summarise
from pycausalmargin.report.tables import stack
from pycausalmargin.report.tuning_plot import tuning
from pycausalmargin.results.design import DESIGN_PLOTS, Design, draw
from pycausalmargin.results.estimates import Estimates, tidy_table


class Fit(Estimates):
    """The result of `att`, `atc`, `ate`, `ato` and `dose_response`. It reads like a statsmodels result."""

    def __init__(
        self, dataset: Dataset, results: Results, warnings: tuple[CausalMarginWarning, ...], execution: Execution
    ) -> None:
        self._dataset, self._results, self._execution = dataset, results, execution
        self._plan = dataset.plan(results.recipe, results.used, warnings)
        self._known_curves: dict[tuple[Result, bool], SurvivalCurves] = {}
        self._used = Design(dataset, self._plan, execution)
        self._wald, self._label = results.wald, wording.measure(results)
        self.measure = str(results.analysis.measure)
        self.design = Design(dataset, replace(self._plan, comparisons=results.designed), execution)

    @property
    def nobs(self) -> int:
        """The number of rows used in any comparison."""
        is_used = np.zeros(len(self._plan.study), dtype=bool)
        for comparison in self._plan.comparisons:
            is_used[comparison.rows] = True
        return int(np.count_nonzero(is_used))

    @property
    def weights(self) -> pd.Series:
        """The design's weights; or the tilted ones, where a hazard ratio was corrected by tilting."""
        return self._used.weights

    @property
    def diagnostics(self) -> MappingProxyType[str, Any]:
        """The design's diagnostics, and after a bootstrap ``n_boot`` and ``n_failed``."""
        resamples = self._results.resamples
        counts = {} if resamples is None else {"n_boot": self._results.analysis.n_boot, "n_failed": resamples.n_failed}
        return MappingProxyType({**self.design.diagnostics, **counts})

    @property
    def warnings(self) -> list[Warning]:
        """The warnings given on the way."""
        return self._used.warnings

    @property
    def weights_only(self) -> Table | None:
        """The estimate without the correction, as in `tidy`; None if there is no correction or no weights."""
        plain = self._results.weights_only
        return None if plain is None else tidy_table(plain.wald, 0.05)

    def _part(self, comparison: str | None) -> Result:
        name = self.design[comparison or self.design.comparisons[0]].comparisons[0]
        return self._results.parts[self.design.comparisons.index(name)]

    def summary(self, alpha: float = 0.05) -> Document:
        """The summary, which prints as text and has ``as_html``, ``as_latex`` and ``as_markdown``."""
        return summarise(self._plan, self._results, alpha)

    def glance(self) -> Table:
        """One row that describes the fit. ``ess`` is the smallest of any arm."""
        plan, analysis = self._plan, self._results.analysis
        balances = [comparison.balance for comparison in plan.comparisons]
        row = {"estimand": plan.recipe.estimand, "method": plan.recipe.name, "population": wording.population(plan)}
        numbers = {"nobs": self.nobs, "n_missing": int(plan.provenance.dropped.sum())}
        ess = min(balance.effective_sizes.min() for balance in balances)
        checks = {"ess": ess, "worst_imbalance": max(balance.worst for balance in balances)}
        return Table.of([{**row, "measure": self.measure, "adjust": analysis.adjust, **numbers, **checks}])

    def balance(self, *, binary: str = "std", interactions: bool = False) -> Table:
        """`Design.balance` under `weights`."""
        return self._used.balance(binary=binary, interactions=interactions)

    def table_one(self) -> Table:
        """`Design.table_one` under `weights`."""
        return self._used.table_one()

    def means(self) -> Table:
        """Each arm's mean outcome, risk, survival or restricted mean in the target population."""
        return stack(self._plan, [outcome_tables.means_table(part, self._wald) for part in self._results.parts])

    def _curves(self, part: Result, *, adjusted: bool) -> SurvivalCurves:
        if adjusted and self._plan.recipe.method.has_own_model:
            raise UnsupportedError(f"{self._plan.recipe.name} has no weights for adjusted curves. Use adjusted=False.")
        if (part, adjusted) not in self._known_curves:  # tables and plots share them, and each costs a sort
            self._known_curves[part, adjusted] = survival_curves(part, None if adjusted else self._plan.study)
        return self._known_curves[part, adjusted]

    def survival(self, times: Any = None, *, adjusted: bool = True, alpha: float = 0.05) -> Table:
        """Kaplan-Meier estimates by arm at some times, with log-scale limits; NaN past an arm's follow-up."""
        critical, parts = float(self._wald.critical(alpha)), self._results.parts
        return stack(
            self._plan,
            [outcome_tables.survival_table(self._curves(p, adjusted=adjusted), times, critical) for p in parts],
        )

    def logrank(self) -> Table:
        """The log-rank test of each comparison: within sets, or weighted with a robust variance."""
        return outcome_tables.tests_table({part.comparison.name: log_rank_test(part) for part in self._results.parts})

    def proportional_hazards(self, transform: str = "km") -> Table:
        """The score test that the hazard ratio is constant, against a trend in "km", "rank" or "identity" time."""
        transform = check_choice("transform", transform, ("km", "rank", "identity"))
        return outcome_tables.tests_table(
            {part.comparison.name: hazards_test(part, transform) for part in self._results.parts}
        )

    def curve(self, doses: Any = None, alpha: float = 0.05) -> Table:
        """The average outcome at each dose, with pointwise limits and a simultaneous band.

        The default grid spans the central 98% of the doses. A Cox model gives hazard ratios against the median.
        """
        part = self._results.parts[0]
        if doses is None:
            low, high = np.quantile(part.comparison.sample.treatment, [0.01, 0.99])
            doses = np.linspace(low, high, 50)
        return Table.of(
            dose_curve(part, outcome_tables.as_vector("doses", doses), alpha, float(self._wald.critical(alpha)))
        )

    def contrast(self, dose: float, reference: float, alpha: float = 0.05) -> Table:
        """The effect of one dose against another, as in `tidy`."""
        part = self._results.parts[0]
        rows = dose_rows(part, np.array([check_number("dose", dose), check_number("reference", reference)]))
        change = rows[:1] - rows[1:]
        wald = Wald(
            [f"{dose:g} vs {reference:g}"],
            change @ part.effect.estimate.values,
            change @ part.cov @ change.T,
            self._wald.df,
        )
        return tidy_table(wald, alpha)

    def sensitivity(
        self, gammas: Sequence[float] = (1, 1.25, 1.5, 2, 3), alpha: float = 0.05
    ) -> outcome_tables.Sensitivity:
        """E-values, Rosenbaum bounds for matched sets, and marginal-sensitivity-model bounds for weights."""
        levels = [check_number("gammas", gamma, 1) for gamma in outcome_tables.as_vector("gammas", gammas)]
        return outcome_tables.Sensitivity.of(self._results, levels, float(self._wald.critical(alpha)))

    def plot(self, kind: str = "balance", ax: Any = None, *, comparison: str | None = None, **options: Any) -> Any:
        """Draw any plot of `Design.plot`, or "survival", "dose" or "forest", and return the axes."""
        kind = check_choice("kind", kind, (*DESIGN_PLOTS, "survival", "dose", "forest"))
        part = self._part(comparison)
        if kind == "forest":
            return draw(self._forest, ax, **options)
        if kind == "dose":
            return draw(effect_plots.dose, part, self.curve(), ax, **options)
        if kind == "tuning":
            with running(self._execution.progress):
                return draw(tuning, self._used[part.comparison.name]._plan, self._results.analysis, ax, **options)
        if kind != "survival":
            return self._used.plot(kind, ax, comparison=comparison, **options)
        adjusted = self._curves(part, adjusted=True) if self._plan.recipe.method.has_weights else None
        ax = draw(effect_plots.survival, adjusted, self._curves(part, adjusted=False), ax, **options)
        title(ax, part.comparison.name if len(self._results.parts) > 1 else "")
        return ax

    def report(self, path: str | Path, *, methods: Sequence[Any] | None = None) -> Path:
        """Write a self-contained HTML page. ``methods`` are refitted for comparison; give ``[]`` for none."""
        from pycausalmargin.results.reporting import report_page

        if not Path(path).parent.is_dir():
            raise InputError(f"The folder {Path(path).parent} does not exist.")
        with running(self._execution.progress):
            Path(path).write_text(report_page(self, methods), encoding="utf-8")
        return Path(path)

    def _added_columns(self, comparison: str | None, *, all_rows: bool) -> tuple[Any, pd.DataFrame]:
        design = self._used[comparison] if comparison else self._used
        part = self._part(comparison)
        extra = {}
        if (model := part.effect.details.get("cox")) is not None:
            extra["cox_weights"] = np.bincount(model.rows, model.weights, len(part.comparison.sample))
        return design._added_columns(all_rows=all_rows, extra=extra)

    def to_frame(self, comparison: str | None = None, *, all_rows: bool = False) -> pd.DataFrame:
        """`Design.to_frame` under `weights`. A hazard ratio adds ``cox_weights``, exactly as its model used them."""
        return self._used._join(*self._added_columns(comparison, all_rows=all_rows))

    def to_r(self, comparison: str | None = None, *, all_rows: bool = False) -> Any:
        """`to_frame` as an R data frame, through rpy2."""
        return to_r_frame(self._dataset.source, *self._added_columns(comparison, all_rows=all_rows))

    def to_lifelines(self, comparison: str | None = None) -> Any:
        """The same Cox model as a fitted lifelines ``CoxPHFitter``, for its residuals and predictions.

        Take standard errors from this fit: lifelines' robust ones mishandle ties and delayed entry.
        """
        lifelines = import_extra("lifelines", "lifelines")
        if self.measure != "hazard_ratio" or self._results.analysis.ties != "efron":
            raise UnsupportedError('to_lifelines() needs a hazard ratio with ties="efron".')
        design = self._used[comparison] if comparison else self._used
        model = self._part(design._only.name).effect.details["cox"]
        roles = {"duration_col": model.outcome.values, "event_col": model.outcome.event}
        roles |= {"entry_col": model.outcome.entry, "weights_col": model.weights, "strata": model.strata}
        columns = {role: f".{role}" for role, values in roles.items() if values is not None}
        frame = pd.DataFrame(model.x, columns=list(model.names))
        frame = frame.assign(**{column: roles[role] for role, column in columns.items()})
        return lifelines.CoxPHFitter().fit(frame, **columns, fit_options={"precision": 1e-10})
