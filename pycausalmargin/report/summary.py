"""The summaries of a design and of a fit."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from pycausalmargin.core.errors import CausalMarginWarning, listing
from pycausalmargin.inference.intervals import Intervals
from pycausalmargin.pipeline.estimate import FitRecord
from pycausalmargin.pipeline.plan import Plan
from pycausalmargin.report import wording
from pycausalmargin.report.document import Document, Facts, Renders, Table, Text, number, p_value
from pycausalmargin.report.scale import Scale
from pycausalmargin.report.tables import counts_table, stack

_SOLVER_FACTS = {
    "n_trees": "{:,} trees",
    "n_sets": "{:,} sets",
    "total_distance": "total distance {:.6g}",
    "gap": "duality gap {:.1e}",
}


def effects_table(intervals: Intervals, scale: Scale, alpha: float) -> Table:
    """Estimates with their intervals. Ratios are shown as ratios."""
    is_ratio, limits = scale.is_ratio, intervals.limits(alpha)
    estimates, limits = (np.exp(intervals.params), np.exp(limits)) if is_ratio else (intervals.params, limits)
    columns = {
        scale.name.replace("_", " ").capitalize() if is_ratio else "Estimate": estimates,
        "SE of log" if is_ratio else "SE": intervals.errors,
        f"{100 * (1 - alpha):g}% CI": [
            "" if np.isnan(low) else f"{number(low)} to {number(high)}" for low, high in limits
        ],
        "p": [p_value(value) for value in intervals.pvalues],
    }
    names = listing(intervals.names[at] for at in intervals.few_events)
    note = f"With few events, the interval and p-value of {names} come from binomial limits, not from the SE."
    return Table.of(columns, index=pd.Index(intervals.names), note=note if names else "")


def counts_block(plan: Plan) -> Table:
    """The counts of all comparisons, with headings for reading."""
    table = stack(plan, [counts_table(plan, comparison) for comparison in plan.comparisons])
    table = table.rename(columns=lambda name: "ESS" if name == "ess" else name.replace("_", " ").capitalize())
    no_arm = plan.provenance.dropped[-1]
    return Table.of(
        table, note=f"{no_arm:,} more rows had no arm, or one with no complete row." if no_arm else "", decimals=1
    )


def setting_facts(plan: Plan, record: FitRecord | None) -> Facts:
    """What was compared, in whom, and how."""
    lines = [("Treatment", wording.treatment(plan)), ("Population", wording.population(plan))]
    lines.append(("Method", f"{plan.recipe.name}: {wording.method(plan)}"))
    if record is None:
        return Facts(lines)
    outcome = plan.study.observed
    note = f" ({outcome.note})" if outcome.note else ""
    first = ("Outcome", f"{outcome.name}{note}; {wording.scale(record).wording}")
    lines.append(("Correction", record.measure.correction_wording))
    if censoring := record.measure.censoring_wording:
        lines.append(("Censoring", censoring))
    return Facts([first, *lines, ("Standard errors", wording.variance(record))])


def _by_comparison(plan: Plan, texts: Iterable[str]) -> str:
    prefixes = [f"{comparison.name}: " if len(plan.comparisons) > 1 else "" for comparison in plan.comparisons]
    return "; ".join(prefix + text for prefix, text in zip(prefixes, texts, strict=True))


def check_facts(plan: Plan, record: FitRecord | None) -> Facts:
    """The worst imbalance, convergence, and the proportional-hazards test."""
    lines, covariates = [], plan.study.covariates
    if covariates.columns:
        worst = max(plan.comparisons, key=lambda comparison: comparison.balance.worst)
        column = max(covariates.shown, key=lambda at: worst.balance.remaining[at])
        unit = "correlation" if plan.study.kind == "dose" else "standardised difference"
        where = f" in {worst.name}" if len(plan.comparisons) > 1 else ""
        before = worst.balance.initial[column]
        after = worst.balance.remaining[column]
        lines.append(
            ("Worst imbalance", f"{covariates.names[column]}{where}, {unit} {after:.3f} ({before:.3f} before)")
        )
    found = plan.comparisons[0].weighting.diagnostics if len(plan.comparisons) == 1 else {}
    details = [f"{found['n_iter']:,} iterations"] if found.get("n_iter") else []
    details += [text.format(found[key]) for key, text in _SOLVER_FACTS.items() if key in found]
    lines.append(("Convergence", "converged" + (f" ({', '.join(details)})" if details else "")))
    if record is not None and plan.study.arms and plan.study.observed.kind == "survival":
        lines.append(("Follow-up", _by_comparison(plan, map(wording.follow_up, record.parts))))
    if record is not None and record.parts[0].effect.has_trend_test:
        tests = (
            f"p {'= ' * (p >= 0.001)}{p_value(p) or 'not available'}"
            for p in (part.effect.proportional_hazards(part.sandwich, "km").pvalue for part in record.parts)
        )
        lines.append(("Proportional hazards", _by_comparison(plan, tests)))
    return Facts(lines)


def warning_blocks(warnings: Iterable[CausalMarginWarning]) -> list[Renders]:
    """The warnings, under a heading if there are any."""
    texts = [Text(str(warning), "warning") for warning in warnings]
    return [Text("Warnings", "heading"), *texts] if texts else []


def effect_blocks(record: FitRecord, alpha: float) -> list[Renders]:
    """The effects, and beneath them the estimate of the method's source."""
    blocks: list[Renders] = [effects_table(record.intervals, wording.scale(record), alpha)]
    if (plain := record.uncorrected) is not None:
        table = effects_table(plain.intervals, wording.scale(plain), alpha)
        heading = "Within matched sets" if plain.analysis.hazard == "within_sets" else "Weights only"
        blocks.append(table.rename_axis(heading).iloc[:, :3])
    return blocks


def summarise(plan: Plan, record: FitRecord | None = None, alpha: float = 0.05) -> Document:
    """The summary of a design, or with ``record`` of a fit."""
    title = wording.estimand(plan, record) if record else f"Design: {wording.estimand(plan)}"
    effects = effect_blocks(record, alpha) if record else []
    blocks = [
        Text(title, "title"),
        setting_facts(plan, record),
        counts_block(plan),
        *effects,
        check_facts(plan, record),
    ]
    return Document([*blocks, *warning_blocks(plan.warnings)])
