"""Hazard ratios: marginal, conditional or within matched sets."""

from dataclasses import dataclass, replace

import numpy as np

from pycausalmargin.core.arrays import Index, Matrix, Vector, cross
from pycausalmargin.core.covariates import independent_columns
from pycausalmargin.core.effect import Analysis, Effect, Estimate
from pycausalmargin.core.errors import ConvergenceError, DataError, ModelWarning, UnsupportedError, listing, warn
from pycausalmargin.core.study import Outcome, Study, Target
from pycausalmargin.core.weighting import Weighting, mean_one
from pycausalmargin.models.calibration import balance_nearly
from pycausalmargin.models.cox import CoxFit, CoxPoint, PartialLikelihood, fit_cox, risk_sets


@dataclass(frozen=True, eq=False)
class CoxModel:
    """A fitted Cox model with its inputs. ``rows`` are those with positive weight; the treatment comes first."""

    fit: CoxFit
    rows: Index
    outcome: Outcome
    x: Matrix
    names: tuple[str, ...]
    n_treatment: int
    weights: Vector
    strata: Index | None


def tilted(sample: Study, target: Target, weighting: Weighting, adjust: str) -> Weighting:
    """The correction for a marginal hazard ratio: tilt the weights to balance means, or squares too."""
    if target.estimand == "ATO":
        raise UnsupportedError('For the ATO\'s hazard ratio use adjust="none" or hazard="conditional".')
    covariates = sample.covariates.with_squares() if adjust == "flexible" else sample.covariates
    tilt = balance_nearly(sample, target, covariates, weighting)
    return replace(tilt, weights=mean_one(tilt.weights, sample.in_arm))


def hazard_effect(
    sample: Study, weighting: Weighting, analysis: Analysis, names: tuple[str, ...], treatment: Matrix
) -> Effect:
    """Fit the Cox model for the columns ``treatment``, whose coefficients are the effects."""
    within_sets = analysis.hazard == "within_sets"
    weights = sample.sampling * ((weighting.weights > 0) if within_sets else weighting.weights)
    strata = sample.observed.strata
    if within_sets and weighting.sets is not None:
        strata = weighting.sets if strata is None else cross(strata, weighting.sets)
    x, terms = treatment, names
    if analysis.hazard == "conditional" or (within_sets and analysis.adjust != "none"):
        covariates = sample.covariates.with_squares() if analysis.adjust == "flexible" else sample.covariates
        x = np.column_stack([treatment, covariates.values[:, covariates.independent]])
        terms += tuple(covariates.names[column] for column in covariates.independent)
    model = _fit(sample, x, terms, len(names), weights, strata, analysis.ties)
    influence, effects = np.zeros((len(sample), len(names))), slice(len(names))
    influence[model.rows] = model.fit.influence(effects)
    estimate = Estimate(model.fit.point.coef[effects], influence, model_cov=model.fit.model_cov[effects, effects])
    return Effect(names, estimate, np.eye(len(names)), {"cox": model})


def _fit(
    sample: Study, x: Matrix, terms: tuple[str, ...], n_treatment: int, weights: Vector, strata: Index | None, ties: str
) -> CoxModel:
    rows, outcome = np.flatnonzero(weights), sample.observed
    for arm, own in enumerate(sample.in_arm):
        if not (own & (weights > 0))[outcome.event].any():
            where = sample.with_arm(arm)
            raise DataError(f"{outcome.name} has no events among the rows used{where}, so no hazard ratio exists.")
    if len(rows) < len(weights):
        outcome, x, weights = outcome.take(rows), x[rows], weights[rows]
        strata = None if strata is None else strata[rows]
    sets = risk_sets(outcome, strata)
    data = PartialLikelihood(sets, x, weights, ties)
    if strata is not None or x.shape[1] > 1:
        columns = _identified(data, n_treatment, sample.treatment_name)
        if len(columns) < x.shape[1]:
            x, terms = x[:, columns], tuple(terms[column] for column in columns)
            data = PartialLikelihood(sets, x, weights, ties)
    fit = fit_cox(data)
    infinite = listing(term for term, diverges in zip(terms, fit.diverging, strict=True) if diverges)
    if fit.diverging[:n_treatment].any() or not fit.converged or not fit.information.diagonal().all():
        raise ConvergenceError(
            f"The Cox likelihood is monotone in {infinite or terms[0]}, so the hazard ratio is zero or infinite: the "
            'events of one group all come before those of the other. Use measure="rmst" or "survival".'
        )
    if infinite:
        warn(ModelWarning(f"The Cox likelihood is monotone in {infinite}; the treatment's estimate is still finite."))
    return CoxModel(fit, rows, outcome, x, terms, n_treatment, weights, strata)


def _identified(data: PartialLikelihood, n_treatment: int, treatment_name: str) -> Index:
    """The columns that vary within risk sets. The treatment is tried last, so that it cannot hide an alias."""
    n_columns = data.x.shape[1]
    order = np.roll(np.arange(n_columns), -n_treatment)
    information = CoxPoint(data, np.zeros(n_columns)).information()
    varies = information.diagonal() > 1e-10 * data.event_weights.sum() * data.variances
    columns = np.sort(order[independent_columns((information * np.outer(varies, varies))[np.ix_(order, order)])])
    if not np.isin(np.arange(n_treatment), columns).all():
        raise DataError(f"Given the strata and covariates, {treatment_name} does not vary among rows at risk together.")
    return columns
