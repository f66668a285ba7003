"""Covariate adjustment by an outcome model alone."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pycausalmargin.core.effect import Estimate
from pycausalmargin.core.errors import OverlapError
from pycausalmargin.core.options import check_flag, option
from pycausalmargin.core.study import Study, Target
from pycausalmargin.core.weighting import Weighting
from pycausalmargin.methods.base import ALL_TREATMENTS, Method
from pycausalmargin.models.augmentation import lone_row_variance
from pycausalmargin.models.regression import fit_linear


@dataclass(frozen=True, kw_only=True)
class Regression(Method):
    """A linear, logistic or Cox model with the treatment and the covariates: Ghosh's "Standard" analysis.

    Predictions are averaged over the target population, so a logistic model gives marginal risks.

    Parameters
    ----------
    interactions : bool
        Fit each arm separately, so that the effect may vary with the covariates. Not used for hazard ratios
        or doses.
    """

    name: ClassVar = "regression"
    title: ClassVar = "outcome regression"
    treatments: ClassVar = ALL_TREATMENTS
    adjust: ClassVar = "linear"
    hazard: ClassVar = "conditional"
    has_weights: ClassVar = False
    has_own_model: ClassVar = True

    interactions: bool = option(False, check_flag)

    def estimate(self, sample: Study, target: Target, weighting: Weighting) -> Estimate | None:
        """Fit one model to all arms, and predict everyone under each."""
        if self.interactions:
            return None
        y = sample.observed.values
        covariates = sample.covariates.basis[:, 1:]
        n_arms = len(sample.arms)
        x = np.column_stack([covariates, sample.in_arm[1:].T])
        model = fit_linear(x, y, sample.sampling, sample.observed.link)
        if len(model.coef) < x.shape[1] + 1:
            raise OverlapError(f"The covariates determine {sample.treatment_name}, so its effect cannot be estimated.")
        population = target.weights(sample) / target.weights(sample).sum()
        predictions = np.empty((len(y), n_arms))
        gradients = np.empty((len(model.coef), n_arms))
        for arm in range(n_arms):
            x[:, covariates.shape[1] :] = np.eye(n_arms)[arm, 1:]
            predictions[:, arm], gradients[:, [arm]] = model.predict(x, population[:, None])
        means, residual = population @ predictions, y - model.fitted
        influence = model.propagate(gradients, np.zeros_like(predictions))[0] * residual[:, None]
        influence += population[:, None] * (predictions - means)
        noise = 1.0 if model.link == "logit" else sample.sampling @ residual**2 / max(len(y) - len(model.coef), 1)
        return Estimate(
            means,
            influence,
            extra_cov=lone_row_variance(sample, residual),
            model_cov=noise * gradients.T @ model.inverse @ gradients,
        )
