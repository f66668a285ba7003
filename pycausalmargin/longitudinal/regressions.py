"""The outcome regressions of one period, for several horizons at once."""

from dataclasses import replace
from typing import Any

import numpy as np

from pycausalmargin.core.arrays import Mask, Matrix, chunks, weighted_square
from pycausalmargin.core.outcome import Continuous
from pycausalmargin.core.study import Study
from pycausalmargin.models.flexible import fit_flexible, folds_of_units
from pycausalmargin.models.learners import cross_fit
from pycausalmargin.models.regression import fit_linear
from pycausalmargin.models.training_rows import draw_population, fold_units, training_order


def predict_responses(adjust: Any, study: Study, responses: Matrix, training: Mask, n_folds: int) -> Matrix:
    """Predict each column of ``responses`` on all rows. No row's prediction uses its own response.

    The last column chooses the flexible model's terms and penalties, which the others share.
    """
    if not study.covariates.columns or (not isinstance(adjust, str) and np.ptp(study.clusters[training]) == 0):  # type: ignore[index]
        adjust = "linear"
    if not isinstance(adjust, str):
        return np.column_stack([cross_fit(adjust, study, y, training, n_folds)[0] for y in responses.T])
    study = replace(study, outcome=Continuous("pseudo-outcome", responses[:, -1]))
    rows = training_order(study, np.flatnonzero(training), study.sampling)
    x, weights, units = study.covariates.standard[:, 1:], study.sampling[rows], fold_units(study, rows)
    if adjust == "linear":
        model = fit_linear(x[rows], responses[rows, -1], weights)
    else:
        population = x[draw_population(study, study.shares)]
        model = fit_flexible(x[rows], responses[rows, -1], weights, population, units=units, seed=study.seed)
    centre = np.average(responses[rows], axis=0, weights=weights)
    centred, weights = responses[rows] - centre, model.row_weights
    coef = model.inverse @ (model.training.T @ (weights[:, None] * centred))
    misfit = centred - model.training @ coef
    residual = misfit / (1 - model.leverage)[:, None]
    if model.leverage.any() and (folds := folds_of_units(units, study.seed)) is not None:
        information = np.linalg.inv(model.inverse)
        for own in folds == np.unique(folds)[:, None]:
            held = model.training[own]
            others = information - weighted_square(held, weights[own])
            residual[own] = misfit[own] + held @ np.linalg.solve(others, held.T @ (weights[own, None] * misfit[own]))
    predictions, is_other = np.empty(responses.shape), np.ones(len(x), dtype=bool)
    predictions[rows], is_other[rows] = responses[rows] - residual, False
    unseen = np.flatnonzero(is_other)
    for part in chunks(len(unseen), len(coef), 1 << 19):
        predictions[unseen[part]] = centre + model.features(x[unseen[part]]) @ coef
    return predictions
