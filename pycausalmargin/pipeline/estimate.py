"""The outcome stage: each comparison's effect, and the covariance of them all."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from pycausalmargin.core.arrays import Matrix, Vector, sum_by
from pycausalmargin.core.effect import Analysis, Effect, against_reference
from pycausalmargin.core.errors import (
    CausalMarginError,
    ConvergenceError,
    DataError,
    ModelWarning,
    UnsupportedError,
    collect,
    warn,
)
from pycausalmargin.core.study import Study
from pycausalmargin.inference.bootstrap import Resamples, resample
from pycausalmargin.inference.sandwich import check_units, sandwich, total_influence
from pycausalmargin.inference.wald import Wald
from pycausalmargin.outcomes.dose import dose_columns, dose_effect, dose_names
from pycausalmargin.outcomes.means import mean_effect
from pycausalmargin.outcomes.survival import hazard_effect, tilted, with_pseudo_observations
from pycausalmargin.pipeline.design import Comparison, about, make_comparisons
from pycausalmargin.pipeline.recipe import Recipe


@dataclass(frozen=True, eq=False)
class Result:
    """One comparison's effect. ``comparison`` holds the outcome, and the weights as the model used them.

    ``cov`` covers all of the model's parameters, and ``variance`` says how it was found.
    """

    comparison: Comparison
    analysis: Analysis
    effect: Effect
    cov: Matrix
    influence: Matrix | None
    variance: str

    @property
    def effect_cov(self) -> Matrix:
        """The covariance of the reported effects."""
        return self.effect.contrasts @ self.cov @ self.effect.contrasts.T


@dataclass(frozen=True, eq=False)
class Results:
    """The effects of all comparisons. ``df`` is finite where there are clusters."""

    recipe: Recipe
    analysis: Analysis
    parts: tuple[Result, ...]
    designed: tuple[Comparison, ...]
    cov: Matrix
    df: float
    resamples: Resamples | None = None

    @property
    def wald(self) -> Wald:
        """The effects with their names, ready for intervals."""
        return Wald([name for part in self.parts for name in part.effect.names], self.params, self.cov, self.df)

    @property
    def params(self) -> Vector:
        """The effects."""
        return np.concatenate([part.effect.params for part in self.parts])

    @cached_property
    def weights_only(self) -> "Results | None":
        """The estimate without its correction, if it has both weights and one, and that estimate exists."""
        if self.analysis.adjust == "none" or not self.recipe.method.has_weights:
            return None
        hazard = "marginal" if self.analysis.hazard == "conditional" else self.analysis.hazard
        plain = replace(self.analysis, adjust="none", hazard=hazard, cov_type=None)
        try:
            with collect(relay=False):
                parts = tuple(_result(comparison, self.recipe, plain) for comparison in self.designed)
        except CausalMarginError:
            return None
        return Results(self.recipe, plain, parts, self.designed, joint_covariance(parts), self.df)


def estimate_effects(
    study: Study,
    comparisons: tuple[Comparison, ...],
    recipe: Recipe,
    focal: int | None,
    analysis: Analysis,
    n_jobs: int | None,
) -> Results:
    """Estimate with the resolved ``analysis``. The study holds the outcome."""
    designed, parts = tuple(_with_outcome(comparison, study) for comparison in comparisons), []
    for comparison in designed:
        with about(comparison.name, len(designed)):
            check_units(comparison.sample)
            parts.append(_result(comparison, recipe, analysis))
    df = min(
        np.inf if c.sample.clusters is None else np.count_nonzero(np.bincount(c.sample.clusters)) - 1.0
        for c in designed
    )
    if analysis.cov_type != "bootstrap":
        if any(part.variance == "none" for part in parts):
            warn(ModelWarning(f'{recipe.name} has no standard error of its own. cov_type="bootstrap" gives one.'))
        return Results(recipe, analysis, tuple(parts), designed, joint_covariance(tuple(parts)), df)
    scheme = "half" if recipe.is_margin and study.kind != "dose" else str(recipe.method.bootstrap)
    refit = partial(_refit, recipe, focal, analysis, [part.effect.details.get("basis") for part in parts])
    resamples = resample(study, refit, analysis.n_boot, scheme, n_jobs)
    ends = np.cumsum([0, *(len(part.cov) for part in parts)])
    parts = [
        replace(p, cov=resamples.covariance[a:b, a:b], variance=scheme)
        for p, a, b in zip(parts, ends, ends[1:], strict=False)
    ]
    contrasts = block_diagonal([part.effect.contrasts for part in parts])
    return Results(
        recipe, analysis, tuple(parts), designed, contrasts @ resamples.covariance @ contrasts.T, df, resamples
    )


def _with_outcome(comparison: Comparison, study: Study) -> Comparison:
    is_whole = comparison.sample is comparison.whole and len(comparison.whole) == len(study)
    outcome = study.observed if is_whole else study.observed.take(comparison.rows)
    if missing := int(np.isnan(outcome.values).sum()):
        raise DataError(
            f"{outcome.name} is missing for {missing:,} rows that the design kept. Drop those rows and design "
            "again, or use att() or ate(), which drop them first."
        )
    if outcome.kind != "survival" and np.ptp(outcome.values) == 0:
        raise DataError(f"{outcome.name} is {outcome.values[0]:g} in all {len(outcome.values):,} rows used.")
    sample = replace(comparison.sample, outcome=outcome)
    whole = sample if comparison.sample is comparison.whole else comparison.whole
    return replace(comparison, sample=sample, whole=whole)


def _effect(comparison: Comparison, recipe: Recipe, analysis: Analysis) -> tuple[Comparison, Effect]:
    sample, target, weighting = comparison.sample, comparison.target, comparison.weighting
    if analysis.measure == "hazard_ratio":
        if analysis.hazard == "within_sets" and weighting.sets is None:
            raise UnsupportedError(f'hazard="within_sets" needs matched sets, and {recipe.name} gives none.')
        if sample.kind == "dose":
            return comparison, hazard_effect(
                sample, weighting, analysis, dose_names(sample), dose_columns(sample, sample.treatment)
            )
        if analysis.hazard == "marginal" and analysis.adjust != "none":
            comparison = replace(comparison, weighting=tilted(sample, target, weighting, str(analysis.adjust)))
        names, columns = against_reference(sample.arms)[0], sample.in_arm[1:].T.astype(float)
        return comparison, hazard_effect(sample, comparison.weighting, analysis, names, columns)
    if sample.observed.kind == "survival":
        sample = with_pseudo_observations(sample, weighting, analysis)
    if sample.kind == "dose":
        return comparison, dose_effect(sample, weighting, analysis)
    return comparison, mean_effect(sample, target, weighting, analysis, recipe.method.estimate)


def _result(comparison: Comparison, recipe: Recipe, analysis: Analysis) -> Result:
    comparison, effect = _effect(comparison, recipe, analysis)
    sample, weighting, estimate = comparison.sample, comparison.weighting, effect.estimate
    if not np.isfinite(estimate.values).all():
        raise ConvergenceError(f"The estimate for {sample.observed.name} is not finite. Check for extreme values.")
    is_fixed, is_cox = analysis.cov_type == "HC0", analysis.measure == "hazard_ratio"
    influence = total_influence(estimate, weighting, fixed_weights=is_fixed or analysis.hazard == "within_sets")
    is_classical = is_cox and has_equal_weights(comparison, analysis)
    if analysis.cov_type == "model" or (is_classical and not is_fixed):
        if estimate.model_cov is None:
            raise UnsupportedError('This estimator has no classical variance. Leave cov_type out, or use "HC0".')
        return Result(comparison, analysis, effect, estimate.model_cov, influence, "model")
    if influence is None:
        if sample.clusters is not None and estimate.extra_cov is not None and analysis.cov_type != "bootstrap":
            raise UnsupportedError(f'{recipe.name} supports cluster= only with cov_type="bootstrap".')
        cov = np.full((len(estimate.values),) * 2, np.nan) if estimate.extra_cov is None else estimate.extra_cov
        return Result(comparison, analysis, effect, cov, None, "none" if estimate.extra_cov is None else "posterior")
    cov = sandwich(
        influence,
        sample,
        weighting.sets,
        comparison.target.focal,
        scale_clusters=not is_cox,
        scale_sets=not (is_cox or is_fixed),
    )
    cov = cov if estimate.extra_cov is None else cov + estimate.extra_cov
    return Result(
        comparison, analysis, effect, cov, influence, "fixed" if is_fixed or weighting.model is None else "stacked"
    )


def has_equal_weights(comparison: Comparison, analysis: Analysis) -> bool:
    """Whether a survival model sees independent, unweighted rows, so that its classical variance is valid."""
    sample, weighting = comparison.sample, comparison.weighting
    is_plain = analysis.hazard == "within_sets" or (weighting.sets is None and bool((weighting.weights == 1).all()))
    return is_plain and sample.clusters is None and not sample.is_weighted


def _refit(recipe: Recipe, focal: int | None, analysis: Analysis, bases: list[Any], study: Study) -> Vector:
    study = replace(study, covariates=study.covariates.pruned())
    values = []
    for comparison, basis in zip(make_comparisons(study, recipe, focal), bases, strict=True):
        effect = _effect(_with_outcome(comparison, study), recipe, analysis)[1]
        values.append(
            effect.estimate.values if basis is None else basis.convert(effect.estimate.values, effect.details["basis"])
        )
    return np.concatenate(values)


def block_diagonal(blocks: list[Matrix]) -> Matrix:
    """Put matrices along the diagonal of one."""
    return np.block(
        [[a if i == j else np.zeros((len(a), b.shape[1])) for j, b in enumerate(blocks)] for i, a in enumerate(blocks)]
    )


def joint_covariance(parts: tuple[Result, ...], rows: list[Vector] | None = None) -> Matrix:
    """Each comparison's own covariance, joined by the correlation of influence values on shared rows or clusters.

    ``rows`` places each comparison's rows in a common study, if they are not from one already.
    """
    own = block_diagonal([part.effect_cov for part in parts])
    if len(parts) == 1 or not np.isfinite(own).all() or any(part.influence is None for part in parts):
        return own
    rows = rows or [part.comparison.rows for part in parts]
    units = [
        r if p.comparison.sample.clusters is None else p.comparison.sample.clusters
        for p, r in zip(parts, rows, strict=True)
    ]
    size = 1 + max(unit.max() for unit in units)
    sums = [
        sum_by(unit, part.influence @ part.effect.contrasts.T, size) for part, unit in zip(parts, units, strict=True)
    ]
    shared = np.hstack(sums).T @ np.hstack(sums)
    scale = np.sqrt(own.diagonal() / np.maximum(shared.diagonal(), 1e-300))
    is_own = block_diagonal([np.ones_like(part.effect_cov) for part in parts]) > 0
    return np.where(is_own, own, shared * np.outer(scale, scale))
