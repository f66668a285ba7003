"""The response to a dose: a model for the mean outcome if everyone received each dose."""

from dataclasses import dataclass

import numpy as np

from pycausalmargin.core.arrays import Matrix, Vector, gram, snap, sum_by
from pycausalmargin.core.covariates import independent_columns
from pycausalmargin.core.effect import Analysis, Effect, Estimate
from pycausalmargin.core.errors import ConvergenceError, DataError
from pycausalmargin.core.study import Study
from pycausalmargin.core.weighting import Weighting
from pycausalmargin.models.flexible import fit_flexible
from pycausalmargin.models.glm import fit_glm, inverse_link
from pycausalmargin.models.regression import Regression, fit_linear, heavy_row_allowance
from pycausalmargin.models.training_rows import draw_population, training_order

LINKS = {"ratio": "log", "odds_ratio": "logit", "hazard_ratio": "log"}
_GRID_DOSES, _AVERAGED_ROWS = 15, 300


@dataclass(frozen=True, eq=False)
class DoseBasis:
    """The intercept and the dose's terms, standardised."""

    sample: Study
    centre: Vector
    scale: Vector

    @classmethod
    def of(cls, sample: Study) -> "DoseBasis":
        """Standardise on the sample, and refuse terms that its doses cannot identify."""
        terms = dose_columns(sample, sample.treatment)
        centre, scale = terms.mean(axis=0), terms.std(axis=0)
        if len(independent_columns(gram(terms - centre, sample.shares) * (scale > 1e-12 * np.abs(centre)))) < len(
            scale
        ):
            raise DataError(f"{sample.treatment_name} takes too few values for a curve with {len(scale)} terms.")
        return cls(sample, centre, scale)

    def __call__(self, doses: Vector) -> Matrix:
        """The rows of the model at some doses."""
        return np.column_stack([np.ones(len(doses)), (dose_columns(self.sample, doses) - self.centre) / self.scale])

    def convert(self, coef: Vector, other: "DoseBasis") -> Vector:
        """Express coefficients on another sample's basis on this one."""
        slopes = coef[1:] / other.scale
        return np.append(coef[0] + slopes @ (self.centre - other.centre), slopes * self.scale)


def dose_columns(sample: Study, doses: Vector) -> Matrix:
    """The terms that the formula gives the dose."""
    return doses[:, None] if sample.dose_terms is None else sample.dose_terms.evaluate(doses)


def dose_names(sample: Study) -> tuple[str, ...]:
    """The names of those terms."""
    return (sample.treatment_name,) if sample.dose_terms is None else sample.dose_terms.names


def dose_effect(sample: Study, weighting: Weighting, analysis: Analysis) -> Effect:
    """Regress the outcome on the dose with the weights, or regress a doubly robust pseudo-outcome on it."""
    basis, link = DoseBasis.of(sample), LINKS.get(str(analysis.measure), "identity")
    if analysis.adjust == "none":
        weights = weighting.weights * sample.sampling
        columns = basis(sample.treatment)
        coef, loadings, residual = _project(columns, sample.observed.values, weights, link)
        noise = weights @ residual**2 / max(len(weights) - len(coef), 1)
        model_cov = noise * gram(loadings, 1 / np.maximum(weights, 1e-300)) if link == "identity" else None
        estimate = Estimate(coef, loadings * residual[:, None], model_cov=model_cov)
    else:
        estimate = _doubly_robust(sample, weighting, basis, link, str(analysis.adjust))
    contrasts = np.column_stack([0 * basis.scale, np.diag(1 / basis.scale)])
    return Effect(dose_names(sample), estimate, contrasts, {"basis": basis})


def _project(columns: Matrix, y: Vector, weights: Vector, link: str) -> tuple[Vector, Matrix, Vector]:
    """Return the coefficients, their derivatives in each ``y``, and the residuals."""
    if link == "identity":
        inverse = np.linalg.inv(gram(columns, weights))
        coef = inverse @ ((weights * y) @ columns)
    else:
        scale = weights @ y / weights.sum() if link == "log" else 1.0
        fit = fit_glm(columns, y / max(scale, 1e-300), weights, link)
        if scale <= 0 or not fit.converged or np.abs(fit.last_step).max() > 1e-2:
            raise ConvergenceError('The dose-response model has no finite fit on this scale. Use measure="difference".')
        coef, inverse = fit.coef[0], np.linalg.inv(fit.hessian) / (weights.sum() * scale)
        coef[0] += np.log(scale)
    return coef, (columns @ inverse) * weights[:, None], y - inverse_link(columns @ coef, link)[0]


class _OutcomeModel:
    """A regression of the outcome on the dose's terms (unpenalised), the dose itself and the covariates."""

    def __init__(self, sample: Study, basis: DoseBasis, weights: Vector, adjust: str, population: Vector) -> None:
        self.basis, self.covariates, self.is_flexible = basis, sample.covariates.scaled(), adjust == "flexible"
        self.centre, self.scale = sample.treatment.mean(), sample.treatment.std()
        y, x = sample.observed.values, self.inputs(sample.treatment, np.arange(len(sample)))
        if self.is_flexible:
            self.rows = training_order(sample, np.arange(len(y)), weights)
            units = None if sample.units is None else sample.units[self.rows]
            self.fit: Regression = fit_flexible(
                x[self.rows], y[self.rows], x[population], units=units, seed=sample.seed, n_free=len(basis.scale)
            )
        else:
            self.rows = np.arange(len(y))
            self.fit = fit_linear(
                x, y, weights * sample.sampling, "logit" if sample.observed.kind == "binary" else "identity"
            )
        self.others = np.setdiff1d(np.arange(len(y)), self.rows, assume_unique=True)
        self.x_others, self.fitted = x[self.others], np.empty(len(y))
        self.fitted[self.rows] = self.fit.fitted
        self.fitted[self.others] = self.fit.predict(self.x_others, np.zeros((len(self.others), 0)))[0]

    def inputs(self, doses: Vector, rows: Vector) -> Matrix:
        own = [(doses - self.centre) / self.scale] if self.is_flexible else []
        return np.column_stack([snap(np.column_stack([self.basis(doses)[:, 1:], *own])), self.covariates[rows]])

    def propagate(self, gradient: Matrix, loadings: Matrix) -> tuple[Matrix, Matrix]:
        gradient = gradient + self.fit.predict(self.x_others, loadings[self.others])[1]
        return self.fit.propagate(gradient, loadings[self.rows])


def _doubly_robust(sample: Study, weighting: Weighting, basis: DoseBasis, link: str, adjust: str) -> Estimate:
    """Project the weighted residual plus the model's average at each row's dose (Kennedy et al. 2017).

    The average is taken on a grid of doses. Its level at the median dose uses all rows, and its change with
    the dose a sample of them, whose error is counted in the influence values.
    """
    n, dose, shares = len(sample), sample.treatment, sample.shares
    weights = weighting.weights / (shares @ weighting.weights)
    is_additive = adjust == "linear" and sample.observed.kind != "binary"
    drawn = draw_population(
        sample, np.ones(n), 1 if is_additive else _AVERAGED_ROWS if adjust == "flexible" else 20_000
    )
    model, drawn_shares = _OutcomeModel(sample, basis, weights, adjust, drawn), shares[drawn] / shares[drawn].sum()
    count = _GRID_DOSES + 2 * len(basis.scale)
    grid = np.unique(np.append(np.quantile(dose, np.linspace(0, 1, count)), np.linspace(dose.min(), dose.max(), 5)))
    middle = len(grid) // 2

    level, level_gradient = model.fit.predict(model.inputs(np.full(n, grid[middle]), np.arange(n)), shares[:, None])
    at_grid = [
        model.fit.predict(model.inputs(np.full(len(drawn), value), drawn), drawn_shares[:, None]) for value in grid
    ]
    changes = np.column_stack([values for values, _ in at_grid]) - at_grid[middle][0][:, None]
    gradients = np.hstack([gradient for _, gradient in at_grid]) - at_grid[middle][1] + level_gradient
    curve = shares @ level + drawn_shares @ changes

    # Between grid doses, follow the dose's own terms exactly and the rest linearly.
    columns, grid_columns = basis(dose), basis(grid)
    to_terms = np.linalg.pinv(grid_columns)
    to_rest = np.eye(len(grid)) - grid_columns @ to_terms
    place = np.interp(dose, grid, np.arange(len(grid)))
    below = np.minimum(place.astype(np.int64), len(grid) - 2)
    residual = sample.observed.values - model.fitted
    # A weighted regression of the residuals stands for weight times residual, as a Hajek mean stands for a
    # Horvitz-Thompson one: the limit is the same, but no single weight can run away with the curve.
    trend, trend_loadings, _ = _project(columns, residual, weights * sample.sampling, "identity")
    pseudo = columns @ (to_terms @ curve + trend) + np.interp(dose, grid, to_rest @ curve)
    coef, loadings, left = _project(columns, pseudo, sample.sampling, link)
    upper = loadings * (place - below)[:, None]
    on_grid = sum_by(below, loadings - upper, len(grid)) + sum_by(below + 1, upper, len(grid))
    on_grid = to_terms.T @ (columns.T @ loadings) + to_rest.T @ on_grid

    direct = trend_loadings @ (columns.T @ loadings)
    implied, bias = model.propagate(gradients @ on_grid, -direct)
    influence = loadings * left[:, None] + np.outer(shares * (level - shares @ level), on_grid.sum(axis=0))
    influence += direct * residual[:, None]
    influence[drawn] += drawn_shares[:, None] * (changes - drawn_shares @ changes) @ on_grid
    influence[model.rows] += implied * residual[model.rows, None]
    if adjust == "linear":  # this model is fitted with the weights, so they act through it too
        direct += implied
    else:
        bias += heavy_row_allowance(direct[model.rows] + implied, residual[model.rows])
    noise = sample.sampling @ (weights * residual**2) / max(n - len(model.fit.coef), 1)
    model_cov = noise * gram(direct, 1 / np.maximum(weights * sample.sampling, 1e-300)) if is_additive else None
    return Estimate(coef, influence, direct * residual[:, None], bias, model_cov)
