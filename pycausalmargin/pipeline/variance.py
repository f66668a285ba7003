"""Chooses each effect's variance, and joins those of several comparisons."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from pycausalmargin.core.arrays import Matrix, sum_by
from pycausalmargin.core.effect import Analysis, Effect
from pycausalmargin.core.errors import UnsupportedError
from pycausalmargin.inference.sandwich import sandwich, total_influence
from pycausalmargin.pipeline.design import Comparison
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


def with_variance(comparison: Comparison, recipe: Recipe, analysis: Analysis, effect: Effect) -> Result:
    """Add the variance that was asked for, or the one that is valid for the method."""
    sample = comparison.sample
    weighting = comparison.weighting
    estimate = effect.estimate
    is_fixed = analysis.cov_type == "HC0"
    is_cox = analysis.measure == "hazard_ratio"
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


def joint_covariance(parts: tuple[Result, ...]) -> Matrix:
    """Each comparison's own covariance, joined by the correlation of influence values on shared rows or clusters."""
    own = block_diag(*(part.effect_cov for part in parts))
    if len(parts) == 1 or not np.isfinite(own).all() or any(part.influence is None for part in parts):
        return own
    comparisons = [part.comparison for part in parts]
    units = [each.rows if each.sample.clusters is None else each.sample.clusters for each in comparisons]
    size = 1 + max(unit.max() for unit in units)
    influences = [part.influence @ part.effect.contrasts.T for part in parts]
    sums = np.hstack([sum_by(unit, influence, size) for unit, influence in zip(units, influences, strict=True)])
    shared = sums.T @ sums
    scale = np.sqrt(own.diagonal() / np.maximum(shared.diagonal(), 1e-300))
    is_own = block_diag(*(np.ones_like(part.effect_cov) for part in parts)) > 0
    return np.where(is_own, own, shared * np.outer(scale, scale))
