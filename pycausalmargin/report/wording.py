"""The phrases that say what was run. Summaries and the report's methods paragraph share them."""

from pycausalmargin.pipeline.estimate import Results
from pycausalmargin.pipeline.plan import Plan
from pycausalmargin.pipeline.variance import Result

_ESTIMANDS = {
    "ATT": "Average treatment effect on the treated (ATT)",
    "ATC": "Average treatment effect on the controls (ATC)",
    "ATE": "Average treatment effect (ATE)",
    "ATO": "Average treatment effect in the overlap population (ATO)",
}
_HAZARDS = {
    "marginal": "marginal hazard ratio",
    "conditional": "conditional hazard ratio",
    "within_sets": "hazard ratio within matched sets",
}
_VARIANCES = {
    "stacked": "sandwich, allowing for the fitted weights",
    "fixed": "sandwich, with the weights held fixed",
    "model": "model-based",
    "posterior": "posterior SD, conditional on the covariates",
    "none": "none",
    "resample": "bootstrap of the whole analysis",
    "half": "half-sampling of the whole analysis",
}


def _lost_target_rows(plan: Plan) -> bool:
    return any((c.target.weights(c.sample) > 0).sum() < (c.target.weights(c.whole) > 0).sum() for c in plan.comparisons)


def estimand(plan: Plan) -> str:
    """The estimand, marked if selection or matching changed its population."""
    name = "Dose-response" if plan.study.kind == "dose" else _ESTIMANDS[plan.recipe.estimand]
    if not _lost_target_rows(plan):
        return name
    overlap = plan.recipe.overlap
    if overlap is None:
        return f"{name} among matched rows"
    return f"{name} {'in the margin' if overlap.name == 'margin' else 'after trimming'}"


def population(plan: Plan) -> str:
    """Whom the effect describes."""
    study, overlap = plan.study, plan.recipe.overlap
    if plan.focal is not None:
        rows = f"rows with {study.arm_label(plan.focal)}"
    else:
        rows = "rows of each pair of arms" if len(plan.comparisons[0].arms) < len(study.arms) else "rows"
    if _lost_target_rows(plan):
        rows += " that were matched" if overlap is None else f" kept by {overlap.title}"
        if any(each.selection and each.selection.kept.sum() > len(each.sample) for each in plan.comparisons):
            rows += " and matched"
    else:
        rows = f"all {rows}"
    rows += ", weighted towards those who could be in any arm" if plan.recipe.estimand == "ATO" else ""
    rows += f", where {plan.provenance.subset}" if plan.provenance.subset else ""
    return rows + (", with sampling weights" if study.is_weighted else "")


def treatment(plan: Plan) -> str:
    """Who is treated, and the reference."""
    study = plan.study
    if study.kind == "dose":
        return f"{study.treatment_name}, a dose from {study.treatment.min():.4g} to {study.treatment.max():.4g}"
    treated = 1 if study.kind == "binary" else plan.focal
    who = f"treated: {study.arms[treated]}" if treated else f"{len(study.arms)} arms"
    return f"{study.treatment_name} ({who}; reference: {study.arms[0]})"


def method(plan: Plan) -> str:
    """The overlap rule and the method."""
    recipe = plan.recipe
    return (f"{recipe.overlap.title}, then " if recipe.overlap else "") + recipe.method.title


def measure(results: Results) -> str:
    """The scale of the effect."""
    analysis, sample = results.analysis, results.parts[0].comparison.sample
    is_binary = sample.observed.kind == "binary"
    name = {
        "difference": "risk difference" if is_binary else "difference in means",
        "ratio": "risk ratio" if is_binary else "ratio of means",
        "odds_ratio": "marginal odds ratio",
        "hazard_ratio": _HAZARDS.get(str(analysis.hazard), ""),
        "rmst": f"difference in restricted mean survival time up to {analysis.time or 0:g}",
        "survival": f"difference in survival at {analysis.time or 0:g}",
    }[str(analysis.measure)]
    if sample.kind != "dose":
        return name
    return f"{name} per unit of {sample.treatment_name if sample.dose_terms is None else 'each term of the curve'}"


def correction(results: Results) -> str:
    """What the outcome stage did beyond weighting."""
    analysis, recipe = results.analysis, results.recipe
    terms = "covariates and their squares" if analysis.adjust == "flexible" else "covariates"
    if analysis.adjust == "none":
        return "none"
    if analysis.hazard == "marginal":
        return f"weights tilted to the target's means of the {terms}; fit.weights are the tilted ones"
    if analysis.hazard:
        return f"{terms} in the Cox model"
    if getattr(recipe.method, "learner", None) is not None:
        return "a cross-fitted outcome model"
    if recipe.method.has_own_model:
        is_common = recipe.name == "regression" and not getattr(recipe.method, "interactions", True)
        return "the method's own outcome model" + (", with one effect for all rows" if is_common else "")
    model = (
        "a flexible outcome model (ridge regression on curves, products and steps)"
        if analysis.adjust == "flexible"
        else "a linear outcome model"
    )
    return model + (" of pseudo-observations" if analysis.time else "")


def variance(results: Results) -> str:
    """How the standard errors were found."""
    part: Result = results.parts[0]
    text, comparison = _VARIANCES[part.variance], part.comparison
    if results.resamples is not None:
        text += f" ({len(results.resamples.draws):,} resamples; {results.resamples.n_failed:,} more failed)"
    elif part.variance in ("stacked", "fixed"):
        if part.variance == "fixed" and not results.recipe.method.has_weights:
            text = "sandwich"
        if part.analysis.adjust != "none" and not part.analysis.hazard:
            is_stacked = part.variance == "stacked"
            ending = " of the weights and the outcome model" if is_stacked else ", allowing for the outcome model"
            text = f"influence values{ending}"
        text += "" if comparison.weighting.sets is None else ", clustered by matched set"
    if comparison.sample.clusters is not None and part.variance != "model":
        text += f", with {results.df + 1:,.0f} clusters"
    return text
