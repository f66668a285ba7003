"""Assembles the report of a fit, section by section."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from pycausalmargin.core.analysis import Analysis
from pycausalmargin.core.errors import listing
from pycausalmargin.core.weighting import mean_one
from pycausalmargin.pipeline.recipe import make_recipe
from pycausalmargin.report import tables, wording
from pycausalmargin.report.canvas import list_height
from pycausalmargin.report.design_plots import MOST_LOVE_ROWS
from pycausalmargin.report.document import Renders, Table, Text
from pycausalmargin.report.page import Figure, methods_paragraph, page, repetition_facts
from pycausalmargin.report.summary import counts_block, effect_blocks, setting_facts, warning_blocks
from pycausalmargin.results.comparison import compare, method_label
from pycausalmargin.results.fit import Fit
from pycausalmargin.survival.arm_curves import horizons

_MOST_FIGURES = 6
_USUAL_METHODS = ("unadjusted", "regression", "ipw", "ebal")


def report_page(fit: Fit, methods: Sequence[Any] | None) -> str:
    """The page's HTML."""
    plan, record = fit.design.plan, fit.record
    title = f"{wording.estimand(plan, record)}: {plan.study.treatment_name} and {plan.study.observed.name}"
    weights = [tables.weights_table(c, mean_one(c.weighting.weights, c.sample.in_arm)) for c in plan.comparisons]
    sections: dict[str, list[Any]] = {
        "Estimand and population": [setting_facts(plan, record)],
        "Effect and interval": [*effect_blocks(record, 0.05), *warning_blocks(plan.warnings)[1:]],
        "Methods": [methods_paragraph(plan, record)],
        "Who was excluded, and why": _exclusions(fit),
        "Positivity": _positivity(fit),
        "Balance": _balance(fit),
        "Effective sample size and extreme weights": [tables.stack(plan, weights), *_figures(fit, "weights")],
        "Absolute outcomes and model checks": _absolute(fit),
        "Other estimators": _other_estimators(fit, methods),
        "Sensitivity to unmeasured confounding": [fit.sensitivity()],
        "What is needed to repeat it": [repetition_facts(plan, record)],
    }
    blocks = [block for heading, own in sections.items() for block in (Text(heading, "heading"), *own)]
    return page(title, [Text(title, "title"), *blocks])


def _figures(fit: Fit, kind: str, **size: float) -> list[Renders]:
    names = fit.design.comparisons[:_MOST_FIGURES]
    return [Figure(partial(fit.plot, kind, comparison=name), f"{kind} plot, {name}", **size) for name in names]


def _exclusions(fit: Fit) -> list[Renders]:
    plan = fit.design.plan
    reasons = listing((f"{name} ({count:,})" for name, count in plan.provenance.reasons.items()), 30)
    blocks = [
        counts_block(plan),
        Text(f"Missing values: {reasons}." if reasons else "No row was dropped for missing values."),
    ]
    if plan.recipe.overlap is not None:
        blocks += [Text(f"A small tree describes who is kept by {plan.recipe.overlap.title}."), fit.design.rules()]
    return blocks


def _positivity(fit: Fit) -> list[Renders]:
    if not fit.design.plan.study.covariates.columns:
        return [Text("The analysis has no covariates.")]
    regions = fit.design.one_arm_regions()
    none = Text("No level or tail of a covariate lacks an arm." if fit.design.plan.study.arms else "")
    found = regions if len(regions) else none
    return [fit.design.relaxed_overlap(), found, *_figures(fit, "overlap")]


def _balance(fit: Fit) -> list[Renders]:
    plan = fit.design.plan
    shown = plan.study.covariates.shown
    if not shown:
        return [Text("The analysis has no covariates.")]
    rows = [
        {"comparison": comparison.name, "term": term, "imbalance": gap}
        for comparison in plan.comparisons
        for term, gap in comparison.balance.worst_second_order(5).items()
    ]
    note = "The least balanced centred squares and products after adjustment, in SDs among all rows."
    height = list_height(min(len(shown), MOST_LOVE_ROWS))
    return [
        fit.table_one(),
        *_figures(fit, "balance", height=height),
        fit.balance(),
        Table.of(rows, note=note, decimals=3),
    ]


def _absolute(fit: Fit) -> list[Renders]:
    study = fit.design.plan.study
    checks = (
        [Text("Test of proportional hazards:"), fit.proportional_hazards()] if fit.measure == "hazard_ratio" else []
    )
    if study.kind == "dose":
        doses = np.unique(np.quantile(fit.design.plan.comparisons[0].sample.treatment, [0.1, 0.25, 0.5, 0.75, 0.9]))
        return [fit.curve(doses), *_figures(fit, "dose"), *checks]
    if study.observed.kind != "survival":
        return [fit.means()]
    outcome, is_adjusted = study.follow_up, fit.has_adjusted_curves
    # A time may be missing in a row that no comparison kept.
    quartiles = np.nanquantile(outcome.values[outcome.events], [0.25, 0.5, 0.75], method="lower")
    horizon = min(horizons(comparison.weighted).min() for comparison in fit.record.comparisons)
    times = np.unique([*np.minimum(quartiles, horizon), *(fit.record.analysis.time or ())])
    kind, table = ("incidence", fit.risks) if outcome.causes else ("survival", fit.survival)
    return [
        Text(f"{'Adjusted' if is_adjusted else 'Crude'} {kind}:"),
        table(times, adjusted=is_adjusted),
        *_figures(fit, kind, height=5),
        *checks,
    ]


def _other_estimators(fit: Fit, methods: Sequence[Any] | None) -> list[Renders]:
    plan, own = fit.design.plan, fit.record.analysis
    if methods is None:
        usual = ("ipw",) if plan.recipe.estimand == "ATO" else _USUAL_METHODS
        methods = [name for name in usual if name != plan.recipe.name]
    if not methods:
        return [Text("No other estimator was run.")]
    is_dose = plan.study.kind == "dose"
    recipes = [make_recipe(plan.recipe.estimand, method, None, {}, is_dose=is_dose, known=()) for method in methods]
    hazard = own.hazard if own.hazard == "subdistribution" else None
    analysis = Analysis(
        hazard=hazard, measure=own.measure, time=own.time, cause=own.cause, ties=own.ties, strata=own.strata
    )
    table = compare(
        fit.design.dataset, recipes, [method_label(method) for method in methods], analysis, fit.design.execution.n_jobs
    )
    return [
        table.drop(columns="seconds"),
        Figure(table.plot, "forest plot of other estimators", list_height(round(1.5 * len(table)))),
    ]
