"""The summaries of a design and of a fit."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from pycausalmargin.core.effect import RATIO_MEASURES
from pycausalmargin.core.errors import CausalMarginWarning
from pycausalmargin.inference.wald import Wald
from pycausalmargin.pipeline.estimate import Results
from pycausalmargin.pipeline.plan import Plan
from pycausalmargin.pipeline.survival_curves import hazards_test
from pycausalmargin.report import wording
from pycausalmargin.report.document import Document, Facts, Renders, Table, Text, number, p_value
from pycausalmargin.report.tables import counts_table, stack

_SOLVER_FACTS = {
    "n_trees": "{:,} trees",
    "n_sets": "{:,} sets",
    "total_distance": "total distance {:.6g}",
    "gap": "duality gap {:.1e}",
}


def effects_table(wald: Wald, measure: str | None, alpha: float) -> Table:
    """Estimates with their intervals. Ratios are shown as ratios."""
    is_ratio, limits = measure in RATIO_MEASURES, wald.limits(alpha)
    estimates, limits = (np.exp(wald.params), np.exp(limits)) if is_ratio else (wald.params, limits)
    columns = {
        str(measure).replace("_", " ").capitalize() if is_ratio else "Estimate": estimates,
        "SE of log" if is_ratio else "SE": wald.errors,
        f"{100 * (1 - alpha):g}% CI": [
            "" if np.isnan(low) else f"{number(low)} to {number(high)}" for low, high in limits
        ],
        "p": [p_value(value) for value in wald.pvalues],
    }
    return Table.of(columns, index=pd.Index(wald.names))


def counts_block(plan: Plan) -> Table:
    """The counts of all comparisons, with headings for reading."""
    table = stack(plan, [counts_table(plan, comparison) for comparison in plan.comparisons])
    table = table.rename(columns=lambda name: "ESS" if name == "ess" else name.replace("_", " ").capitalize())
    no_arm = plan.provenance.dropped[-1]
    return Table.of(
        table, note=f"{no_arm:,} more rows had no arm, or one with no complete row." if no_arm else "", decimals=1
    )


def setting_facts(plan: Plan, results: Results | None) -> Facts:
    """What was compared, in whom, and how."""
    lines = [("Treatment", wording.treatment(plan)), ("Population", wording.population(plan))]
    lines.append(("Method", f"{plan.recipe.name}: {wording.method(plan)}"))
    if results is None:
        return Facts(lines)
    outcome = plan.study.observed
    note = f" ({outcome.note})" if outcome.note else ""
    first = ("Outcome", f"{outcome.name}{note}; {wording.measure(results)}")
    return Facts(
        [first, *lines, ("Correction", wording.correction(results)), ("Standard errors", wording.variance(results))]
    )


def _by_comparison(plan: Plan, texts: Iterable[str]) -> str:
    prefixes = [f"{comparison.name}: " if len(plan.comparisons) > 1 else "" for comparison in plan.comparisons]
    return "; ".join(prefix + text for prefix, text in zip(prefixes, texts, strict=True))


def check_facts(plan: Plan, results: Results | None) -> Facts:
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
    if results is not None and results.analysis.measure == "hazard_ratio":
        tests = (
            f"p {'= ' * (p >= 0.001)}{p_value(p) or 'not available'}"
            for p in (hazards_test(part).pvalue for part in results.parts)
        )
        lines.append(("Proportional hazards", _by_comparison(plan, tests)))
    return Facts(lines)


def warning_blocks(warnings: Iterable[CausalMarginWarning]) -> list[Renders]:
    """The warnings, under a heading if there are any."""
    texts = [Text(str(warning), "warning") for warning in warnings]
    return [Text("Warnings", "heading"), *texts] if texts else []


def effect_blocks(results: Results, alpha: float) -> list[Renders]:
    """The effects, and beneath them the weights-only estimate."""
    blocks: list[Renders] = [effects_table(results.wald, results.analysis.measure, alpha)]
    if (plain := results.weights_only) is not None:
        table = effects_table(plain.wald, plain.analysis.measure, alpha)
        blocks.append(table.rename_axis("Weights only").iloc[:, :3])
    return blocks


def summarise(plan: Plan, results: Results | None = None, alpha: float = 0.05) -> Document:
    """The summary of a design, or with ``results`` of a fit."""
    title = wording.estimand(plan) if results else f"Design: {wording.estimand(plan)}"
    effects = effect_blocks(results, alpha) if results else []
    blocks = [
        Text(title, "title"),
        setting_facts(plan, results),
        counts_block(plan),
        *effects,
        check_facts(plan, results),
    ]
    return Document([*blocks, *warning_blocks(plan.warnings)])
