"""`Fit`: an effect, its uncertainty, and the design behind it."""

from collections.abc import Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np
import pandas as pd

from pycausalmargin.core.arrays import Index
from pycausalmargin.core.errors import CausalMarginWarning, InputError, UnsupportedError, import_extra
from pycausalmargin.core.options import check_choice, check_number
from pycausalmargin.core.progress import running
from pycausalmargin.frames.dataset import Dataset
from pycausalmargin.frames.rpy import to_r_frame
from pycausalmargin.inference.intervals import Intervals
from pycausalmargin.outcomes.hazard_effects import CoxEffect
from pycausalmargin.pipeline.dose_curves import dose_curve
from pycausalmargin.pipeline.estimate import FitRecord
from pycausalmargin.pipeline.recipe import Execution
from pycausalmargin.pipeline.survival_curves import CurveInference
from pycausalmargin.pipeline.variance import ComparisonResult
from pycausalmargin.report import effect_plots, outcome_tables, survival_plots, wording
from pycausalmargin.report.canvas import title
from pycausalmargin.report.document import Document, Table
from pycausalmargin.report.summary import summarise
from pycausalmargin.report.tables import stack
from pycausalmargin.report.tuning_plot import tuning
from pycausalmargin.results.design import DESIGN_PLOTS, Design, draw
from pycausalmargin.results.estimates import Estimates, tidy_table

_CURVE_PLOTS = ("survival", "incidence")


class Fit(Estimates):
    """The result of `att`, `atc`, `ate`, `ato` and `dose_response`. It reads like a statsmodels result."""

    def __init__(
        self, dataset: Dataset, record: FitRecord, warnings: tuple[CausalMarginWarning, ...], execution: Execution
    ) -> None:
        self.record = record
        self.design = Design(dataset, dataset.plan(record.recipe, record.comparisons, warnings), execution)
        self.intervals, self.scale = record.intervals, wording.scale(record)
        self._known_curves: dict[tuple[ComparisonResult, bool], CurveInference] = {}

    @property
    def nobs(self) -> int:
        """The number of rows used in any comparison."""
        is_used = np.zeros(len(self.design.plan.study), dtype=bool)
        for comparison in self.record.comparisons:
            is_used[comparison.rows] = True
        return int(np.count_nonzero(is_used))

    @property
    def weights(self) -> pd.Series:
        """The design's weights."""
        return self.design.weights

    @property
    def diagnostics(self) -> MappingProxyType[str, Any]:
        """The design's diagnostics, and after a bootstrap ``n_boot`` and ``n_failed``."""
        resamples = self.record.resamples
        counts = {} if resamples is None else {"n_boot": self.record.analysis.n_boot, "n_failed": resamples.n_failed}
        return MappingProxyType({**self.design.diagnostics, **counts})

    @property
    def warnings(self) -> list[Warning]:
        """The warnings given on the way."""
        return self.design.warnings

    @property
    def weights_only(self) -> Table | None:
        """The estimate of the method's source, as in `tidy`; None if there is no correction or no weights."""
        plain = self.record.uncorrected
        return None if plain is None else tidy_table(plain.intervals, 0.05)

    def _part(self, comparison: str | None) -> ComparisonResult:
        name = self.design[comparison or self.design.comparisons[0]].comparisons[0]
        return self.record.parts[self.design.comparisons.index(name)]

    def summary(self, alpha: float = 0.05) -> Document:
        """The summary, which prints as text and has ``as_html``, ``as_latex`` and ``as_markdown``."""
        return summarise(self.design.plan, self.record, alpha)

    def glance(self) -> Table:
        """One row that describes the fit. ``ess`` is the smallest of any arm."""
        plan, adjust = self.design.plan, self.record.analysis.adjust
        balances = [comparison.balance for comparison in plan.comparisons]
        row = {"estimand": plan.recipe.estimand, "method": plan.recipe.name, "population": wording.population(plan)}
        row |= {"measure": self.measure, "adjust": adjust if isinstance(adjust, str) else type(adjust).__name__}
        numbers = {"nobs": self.nobs, "n_missing": int(plan.provenance.dropped.sum())}
        ess = min(balance.effective_sizes.min() for balance in balances)
        return Table.of([{**row, **numbers, "ess": ess, "worst_imbalance": max(each.worst for each in balances)}])

    def balance(self, *, binary: str = "std", interactions: bool = False) -> Table:
        """The same as `Design.balance`."""
        return self.design.balance(binary=binary, interactions=interactions)

    def table_one(self) -> Table:
        """The same as `Design.table_one`."""
        return self.design.table_one()

    def means(self) -> Table:
        """Each arm's mean outcome, risk, survival or restricted mean in the target population."""
        return stack(self.design.plan, [outcome_tables.means_table(part) for part in self.record.parts])

    def _curves(self, part: ComparisonResult, *, adjusted: bool) -> CurveInference:
        if (part, adjusted) not in self._known_curves:  # tables and plots share them, and each costs a sort
            study = self.design.plan.study
            self._known_curves[part, adjusted] = (
                CurveInference.adjusted(part) if adjusted else CurveInference.crude(part, study)
            )
        return self._known_curves[part, adjusted]

    def survival(self, times: Any = None, *, adjusted: bool = True, alpha: float = 0.05) -> Table:
        """Each arm's survival at some times, with pointwise limits and a simultaneous band; NaN past its follow-up."""
        curves = [self._curves(part, adjusted=adjusted) for part in self.record.parts]
        return stack(self.design.plan, [outcome_tables.survival_table(own, times, alpha) for own in curves])

    def risks(self, times: Any = None, *, adjusted: bool = True, alpha: float = 0.05) -> Table:
        """Each arm's risk of each cause by some times, with differences and ratios. The default times are the fit's."""
        times = self.record.analysis.time if times is None else times
        curves = [self._curves(part, adjusted=adjusted) for part in self.record.parts]
        return stack(self.design.plan, [outcome_tables.risks_table(own, times, alpha) for own in curves])

    def logrank(self) -> Table:
        """The score test of no effect that goes with each comparison's hazard ratio."""
        return outcome_tables.tests_table({p.comparison.name: p.effect.log_rank(p.sandwich) for p in self.record.parts})

    def proportional_hazards(self, transform: str = "km") -> Table:
        """The score test that the hazard ratio is constant, against a trend in "km", "rank" or "identity" time."""
        transform = check_choice("transform", transform, ("km", "rank", "identity"))
        return outcome_tables.tests_table(
            {p.comparison.name: p.effect.proportional_hazards(p.sandwich, transform) for p in self.record.parts}
        )

    def curve(self, doses: Any = None, alpha: float = 0.05) -> Table:
        """The average outcome at each dose, with pointwise limits and a simultaneous band.

        The default grid spans the central 98% of the doses. A Cox model gives hazard ratios against the median.
        """
        part = self.record.parts[0]
        if doses is None:
            low, high = np.quantile(part.comparison.sample.treatment, [0.01, 0.99])
            doses = np.linspace(low, high, 50)
        return Table.of(dose_curve([part], outcome_tables.as_vector("doses", doses), alpha))

    def contrast(self, dose: float, reference: float, alpha: float = 0.05) -> Table:
        """The effect of one dose against another, as in `tidy`."""
        part = self.record.parts[0]
        rows = part.effect.dose_rows(np.array([check_number("dose", dose), check_number("reference", reference)]))
        change = rows[:1] - rows[1:]
        params, cov = change @ part.effect.estimate.values, change @ part.cov @ change.T
        return tidy_table(Intervals([f"{dose:g} vs {reference:g}"], params, cov, self.intervals.df[:1]), alpha)

    def sensitivity(
        self, gammas: Sequence[float] = (1, 1.25, 1.5, 2, 3), alpha: float = 0.05
    ) -> outcome_tables.Sensitivity:
        """E-values, Rosenbaum bounds for matched sets, and marginal-sensitivity-model bounds for weights."""
        levels = [check_number("gammas", gamma, 1) for gamma in outcome_tables.as_vector("gammas", gammas)]
        return outcome_tables.Sensitivity.of(self.record, levels, alpha)

    def plot(self, kind: str = "balance", ax: Any = None, *, comparison: str | None = None, **options: Any) -> Any:
        """Draw any plot of `Design.plot`, or "survival", "incidence", "dose" or "forest", and return the axes."""
        kind = check_choice("kind", kind, (*DESIGN_PLOTS, *_CURVE_PLOTS, "dose", "forest"))
        part = self._part(comparison)
        if kind == "forest":
            return draw(self._forest, ax, **options)
        if kind == "dose":
            return draw(effect_plots.dose, part, self.curve(), ax, **options)
        if kind == "tuning":
            with running(self.design.execution.progress, self.design.execution.n_jobs):
                return draw(tuning, self.design[part.comparison.name].plan, self.record.analysis, ax, **options)
        if kind not in _CURVE_PLOTS:
            return self.design.plot(kind, ax, comparison=comparison, **options)
        crude = self._curves(part, adjusted=False)
        adjusted = self._curves(part, adjusted=True) if self.has_adjusted_curves else None
        ax = draw(getattr(survival_plots, kind), adjusted, crude, ax, **options)
        title(ax, part.comparison.name if len(self.record.parts) > 1 else "")
        return ax

    @property
    def has_adjusted_curves(self) -> bool:
        """Whether there are survival curves that differ from the crude ones."""
        curves = self.record.parts[0].effect.curves
        return curves is not None and (self.record.recipe.method.has_weights or not curves.is_product_limit)

    def report(self, path: str | Path, *, methods: Sequence[Any] | None = None) -> Path:
        """Write a self-contained HTML page. ``methods`` are refitted for comparison; give ``[]`` for none."""
        from pycausalmargin.results.reporting import report_page

        if not Path(path).parent.is_dir():
            raise InputError(f"The folder {Path(path).parent} does not exist.")
        with running(self.design.execution.progress, self.design.execution.n_jobs):
            Path(path).write_text(report_page(self, methods), encoding="utf-8")
        return Path(path)

    def added_columns(self, comparison: str | None, *, all_rows: bool) -> tuple[Index, pd.DataFrame]:
        """The positions of the rows to export, and our columns for them."""
        design, extra = self.design[comparison] if comparison else self.design, {}
        if self.measure == "hazard_ratio":
            extra["cox_weights"] = self._part(comparison).effect.weighted.weights
        return design.added_columns(all_rows=all_rows, extra=extra)

    def to_frame(self, comparison: str | None = None, *, all_rows: bool = False) -> pd.DataFrame:
        """As `Design.to_frame`. A hazard ratio adds ``cox_weights``, the weights on the scale that it used."""
        return self.design.joined(*self.added_columns(comparison, all_rows=all_rows))

    def to_r(self, comparison: str | None = None, *, all_rows: bool = False) -> Any:
        """`to_frame` as an R data frame, through rpy2."""
        return to_r_frame(self.design.dataset.source, *self.added_columns(comparison, all_rows=all_rows))

    def to_lifelines(self, comparison: str | None = None) -> Any:
        """The same Cox model as a fitted lifelines ``CoxPHFitter``, for its residuals and predictions.

        Take standard errors from this fit: lifelines' robust ones mishandle ties and delayed entry.
        """
        lifelines, analysis = import_extra("lifelines", "lifelines"), self.record.analysis
        effect = self._part((self.design[comparison] if comparison else self.design).only.name).effect
        is_plain_cox = analysis.ties == "efron" and analysis.hazard != "subdistribution"
        if not (isinstance(effect, CoxEffect) and is_plain_cox and effect.model.terms.offset is None):
            raise UnsupportedError(
                'to_lifelines() needs a Cox model with ties="efron". A corrected marginal ratio is not one: fit with '
                'adjust="none", or with hazard="within_sets" or "conditional" and adjust="linear".'
            )
        model = effect.model
        roles: dict[str, Any] = {"duration_col": model.outcome.values, "event_col": model.outcome.events}
        roles |= {"entry_col": model.outcome.entry, "weights_col": model.weights, "strata": model.strata}
        columns = {role: f".{role}" for role, values in roles.items() if values is not None}
        frame = pd.DataFrame(model.x, columns=list(model.terms.names))
        frame = frame.assign(**{column: roles[role] for role, column in columns.items()})
        return lifelines.CoxPHFitter().fit(frame, **columns, fit_options={"precision": 1e-10})
