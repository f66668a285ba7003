"""Weighted means of each arm, plain or corrected by an outcome model."""

from dataclasses import dataclass

import numpy as np

from pycausalmargin.core.arrays import Index, Matrix, Vector
from pycausalmargin.core.effect import Estimate
from pycausalmargin.core.study import Study, Target
from pycausalmargin.core.weighting import Weighting
from pycausalmargin.models.flexible import fit_flexible
from pycausalmargin.models.glm import expit, fit_glm, logit
from pycausalmargin.models.regression import Regression, fit_linear, heavy_row_allowance
from pycausalmargin.models.training_rows import draw_population, training_order


@dataclass(frozen=True, eq=False)
class Prediction:
    """An outcome model's predictions for one arm, at every row that matters.

    ``implied`` is the weight that the model adds to each residual, and ``bias_variance`` what its penalty
    leaves uncertain.
    """

    values: Vector
    implied: Vector | float = 0.0
    bias_variance: float = 0.0

    def trust(self, correction: float) -> float:
        """How much of a correction to apply. One no larger than its own doubt is mostly extrapolation."""
        doubt = self.bias_variance
        return 1 / (1 + (doubt / max(correction**2, 1e-12 * doubt)) ** 2) if doubt > 0 else 1.0

    def extra_variance(self, trust: float, shares: Vector, residual: Vector) -> float:
        """What a penalised model adds to the variance beyond its influence values."""
        if not self.bias_variance > 0:
            return 0.0
        total_weights = shares + trust * self.implied
        return trust * self.bias_variance + heavy_row_allowance(total_weights[:, None], residual)[0, 0]


def arm_shares(sample: Study, weighting: Weighting) -> Matrix:
    """An (arms, rows) table of weights, sampling weights included, that sum to one in each arm."""
    shares = sample.in_arm * (weighting.weights * sample.sampling)
    shares /= shares.sum(axis=1, keepdims=True)
    return shares


def population_shares(sample: Study, target: Target, weighting: Weighting) -> Vector:
    """Each row's share of the target population."""
    shares = target.weights(sample) if weighting.population is None else weighting.population * sample.sampling
    return shares / shares.sum()


def weighted_means(sample: Study, weighting: Weighting) -> Estimate:
    """The Hajek mean of each arm."""
    y, shares = sample.observed.values, arm_shares(sample, weighting)
    means = shares @ y
    residual = y - means[sample.treatment]
    full = weighting.weights * sample.sampling
    noise = full @ residual**2 / max(np.count_nonzero(full) - len(means), 1)
    shares *= residual
    lone = lone_row_variance(sample, residual)
    return Estimate(means, shares.T, extra_cov=lone, model_cov=np.diag(noise / (sample.in_arm @ full)))


def lone_row_variance(sample: Study, residual: Vector) -> Matrix:
    """An arm of one row shows no spread of its own, so it borrows that of the other arms."""
    is_lone = sample.in_arm.sum(axis=1) == 1
    return np.diag(is_lone * (residual @ residual / max(len(residual) - len(is_lone), 1)))


def augmented_means(
    sample: Study, target: Target, weighting: Weighting, predictions: dict[int, Prediction], *, targeted: bool
) -> Estimate:
    """Average each model over the population and add its arm's weighted residual.

    With ``targeted``, a binary outcome's residual enters as a shift of the log odds, so risks stay between 0 and 1.
    """
    y = sample.observed.values
    is_shifted = targeted and sample.observed.kind == "binary"
    shares = arm_shares(sample, weighting)
    population = population_shares(sample, target, weighting)
    plain = shares @ y
    means, slopes = plain.copy(), (shares * (y - plain[:, None])).T
    influence, bias = slopes.copy(), np.zeros(len(means))
    for arm, prediction in predictions.items():
        share, fitted = shares[arm], prediction.values
        fitted = _shift_log_odds(fitted, y, share) if is_shifted else fitted + share @ (y - fitted)
        average = population @ fitted
        trust = prediction.trust(average - plain[arm])
        means[arm] += trust * (average - plain[arm])
        slopes[:, arm] = share * (y - fitted)
        through_model = trust * prediction.implied * (y - prediction.values)
        influence[:, arm] = slopes[:, arm] + population * (fitted - average) + through_model
        bias[arm] = prediction.extra_variance(trust, share, y - fitted)
    return Estimate(means, influence, slopes, np.diag(bias) + lone_row_variance(sample, y - plain[sample.treatment]))


def _shift_log_odds(fitted: Vector, y: Vector, share: Vector) -> Vector:
    rows, risk = np.flatnonzero(share), float(share @ y)
    if not 1e-12 < risk < 1 - 1e-12:
        return np.full(len(y), round(risk), dtype=float)
    margin = min(risk, 1 - risk) / 100
    offset = logit(np.clip(fitted, margin, 1 - margin))
    return expit(
        offset + fit_glm(np.ones((len(rows), 1)), y[rows], share[rows], "logit", offset=offset[rows]).coef[0, 0]
    )


def _apply_regression(model: Regression, x: Matrix, training: Index, loadings: Vector, needed: Vector) -> Prediction:
    """Predict the ``needed`` rows, and trace ``loadings @ predictions`` back to the training rows."""
    others = needed.copy()
    others[training] = False
    values, implied = np.zeros(len(x)), np.zeros(len(x))
    values[others], gradient = model.predict(x[others], loadings[others, None])
    values[training] = model.fitted
    on_residuals, bias = model.propagate(gradient, loadings[training, None])
    implied[training] = on_residuals[:, 0]
    return Prediction(values, implied, float(bias[0, 0]))


def corrected_means(
    sample: Study, target: Target, weighting: Weighting, adjust: str, *, targeted: bool = True
) -> Estimate:
    """Correct each reweighted arm's mean with a "linear" or "flexible" model fitted to that arm."""
    y, x = sample.observed.values, sample.covariates.scaled()
    shares = arm_shares(sample, weighting)
    population = population_shares(sample, target, weighting)
    landmarks = x[draw_population(sample, population)] if adjust == "flexible" else x[:0]
    predictions = {}
    for arm in target.reweighted(sample):
        rows = np.flatnonzero(sample.in_arm[arm])
        if adjust == "flexible":
            rows = training_order(sample, rows, shares[arm])
            model = fit_flexible(x[rows], y[rows], landmarks, units=sample.units_of(rows), seed=sample.seed)
        else:
            model = fit_linear(x[rows], y[rows], sample.sampling[rows], sample.observed.link)
        needed = (population > 0) | (shares[arm] > 0)
        predictions[arm] = _apply_regression(model, x, rows, population - shares[arm], needed)
    return augmented_means(sample, target, weighting, predictions, targeted=targeted)
