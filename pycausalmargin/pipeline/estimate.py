"""The outcome stage: each comparison's effect."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from pycausalmargin.core.arrays import Matrix, Vector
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
from pycausalmargin.inference.sandwich import check_units
from pycausalmargin.inference.wald import Wald
from pycausalmargin.outcomes.dose import dose_effect
from pycausalmargin.outcomes.dose_basis import dose_columns, dose_names
from pycausalmargin.outcomes.hazards import hazard_effect, tilted
from pycausalmargin.outcomes.means import mean_effect
from pycausalmargin.outcomes.pseudo_observations import with_pseudo_observations
from pycausalmargin.pipeline.design import Comparison, about, alert, make_comparisons
from pycausalmargin.pipeline.recipe import Recipe
from pycausalmargin.pipeline.variance import Result, joint_covariance, with_variance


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
    def used(self) -> tuple[Comparison, ...]:
        """The comparisons with the weights that the estimates used, which tilting may have changed."""
        return tuple(part.comparison for part in self.parts)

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


def run_all_stages(study: Study, recipe: Recipe, focal: int | None, analysis: Analysis, n_jobs: int | None) -> Results:
    """Design and estimate, then check the weights that the estimate used. The study holds the outcome."""
    recipe.check_treatment(study)
    analysis = recipe.resolve(analysis, study)
    results = estimate_effects(study, make_comparisons(study, recipe, focal), recipe, focal, analysis, n_jobs)
    alert(study, results.used, recipe)
    return results


def estimate_effects(
    study: Study,
    comparisons: tuple[Comparison, ...],
    recipe: Recipe,
    focal: int | None,
    analysis: Analysis,
    n_jobs: int | None,
) -> Results:
    """Estimate with the resolved ``analysis``. The study holds the outcome."""
    designed = tuple(_with_outcome(comparison, study) for comparison in comparisons)
    parts = []
    for comparison in designed:
        with about(comparison.name, len(designed)):
            check_units(comparison.sample)
            parts.append(_result(comparison, recipe, analysis))
    clusters = [each.sample.clusters for each in designed if each.sample.clusters is not None]
    df = min((np.count_nonzero(np.bincount(codes)) - 1.0 for codes in clusters), default=np.inf)
    results = Results(recipe, analysis, tuple(parts), designed, joint_covariance(tuple(parts)), df)
    if analysis.cov_type == "bootstrap":
        return _resampled(results, study, focal, n_jobs)
    if any(part.variance == "none" for part in parts):
        warn(ModelWarning(f'{recipe.name} has no standard error of its own. cov_type="bootstrap" gives one.'))
    return results


def _resampled(results: Results, study: Study, focal: int | None, n_jobs: int | None) -> Results:
    """Replace every covariance by that of the whole analysis over resamples."""
    recipe, parts = results.recipe, results.parts
    scheme = "half" if recipe.is_margin and study.kind != "dose" else str(recipe.method.bootstrap)
    refit = partial(_refit, recipe, focal, results.analysis, [part.effect.details.get("basis") for part in parts])
    resamples = resample(study, refit, results.analysis.n_boot, scheme, n_jobs)
    cov = resamples.covariance
    spans = pairwise(np.cumsum([0, *(len(part.cov) for part in parts)]))
    parts = tuple(replace(part, cov=cov[a:b, a:b], variance=scheme) for part, (a, b) in zip(parts, spans, strict=True))
    contrasts = block_diag(*(part.effect.contrasts for part in parts))
    return replace(results, parts=parts, cov=contrasts @ cov @ contrasts.T, resamples=resamples)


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
    sample = comparison.sample
    target = comparison.target
    weighting = comparison.weighting
    if analysis.measure == "hazard_ratio":
        if analysis.hazard == "within_sets" and weighting.sets is None:
            raise UnsupportedError(f'hazard="within_sets" needs matched sets, and {recipe.name} gives none.')
        if sample.kind == "dose":
            return comparison, hazard_effect(
                sample, weighting, analysis, dose_names(sample), dose_columns(sample, sample.treatment)
            )
        if analysis.hazard == "marginal" and analysis.adjust != "none":
            comparison = comparison.reweighed(tilted(sample, target, weighting, str(analysis.adjust)))
        names = against_reference(sample.arms)[0]
        columns = sample.in_arm[1:].T.astype(float)
        return comparison, hazard_effect(sample, comparison.weighting, analysis, names, columns)
    if sample.observed.kind == "survival":
        sample = with_pseudo_observations(sample, weighting, analysis)
    if sample.kind == "dose":
        return comparison, dose_effect(sample, weighting, analysis)
    return comparison, mean_effect(sample, target, weighting, analysis, recipe.method.estimate)


def _result(comparison: Comparison, recipe: Recipe, analysis: Analysis) -> Result:
    comparison, effect = _effect(comparison, recipe, analysis)
    if not np.isfinite(effect.estimate.values).all():
        name = comparison.sample.observed.name
        raise ConvergenceError(f"The estimate for {name} is not finite. Check for extreme values.")
    return with_variance(comparison, recipe, analysis, effect)


def _refit(recipe: Recipe, focal: int | None, analysis: Analysis, bases: list[Any], study: Study) -> Vector:
    study = replace(study, covariates=study.covariates.pruned())
    values = []
    for comparison, basis in zip(make_comparisons(study, recipe, focal), bases, strict=True):
        effect = _effect(_with_outcome(comparison, study), recipe, analysis)[1]
        values.append(
            effect.estimate.values if basis is None else basis.convert(effect.estimate.values, effect.details["basis"])
        )
    return np.concatenate(values)
