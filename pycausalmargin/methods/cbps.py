"""The covariate balancing propensity score."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from pycausalmargin.core.arrays import Matrix, Vector, gram
from pycausalmargin.core.errors import ConvergenceError, OverlapError
from pycausalmargin.core.options import check_flag, option
from pycausalmargin.core.study import Study, Target
from pycausalmargin.core.weighting import Weighting, WeightModel
from pycausalmargin.methods.base import Method
from pycausalmargin.models.calibration import BALANCED, balance_exactly
from pycausalmargin.models.glm import expit
from pycausalmargin.models.propensity import check_separation, fit_propensity, propensity_weighting, softmax
from pycausalmargin.solvers.newton import minimise


@dataclass(frozen=True, kw_only=True)
class CBPS(Method):
    """A logistic score fitted so that its weights balance the covariates' means.

    Parameters
    ----------
    over : bool
        Add the likelihood equations and combine the two sets by two-step GMM. Balance is then not exact.
    """

    name: ClassVar = "cbps"
    title: ClassVar = "the covariate balancing propensity score"
    reference: ClassVar = "Imai and Ratkovic (2014)"
    treatments: ClassVar = frozenset({"binary"})

    over: bool = option(False, check_flag)

    def weigh(self, sample: Study, target: Target) -> Weighting:
        """Solve the balance equations. For the ATT and ATC they are those of entropy balancing."""
        if self.over:
            return _over_identified(sample, target)
        if target.focal is not None:
            return balance_exactly(sample, target, sample.covariates)
        basis = sample.covariates.basis
        shares = sample.shares
        sign = 2.0 * sample.treatment - 1

        def loss(scores: Matrix, part: slice) -> tuple[float, Matrix, Matrix]:
            own = sign[part] * scores
            against = shares[part] * np.exp(-own)
            return against.sum() - own[0] @ shares[part], -sign[part] * (against + shares[part]), against[None]

        fit = minimise(basis, loss, np.zeros((1, basis.shape[1])), max_iter=60)
        if not (fit.converged and np.abs(fit.gradient).max() < BALANCED):
            check_separation(sample, target, fit_propensity(sample).fit)
            worst = sample.covariates.names[sample.covariates.independent[np.abs(fit.gradient[0, 1:]).argmax()]]
            raise OverlapError(
                f'Exact balance is infeasible; the worst term is {worst}. Try over=True or overlap="margin".'
            )
        weighting = propensity_weighting(softmax(fit.coef @ basis.T), sample, target, n_iter=fit.n_iter)
        slopes = sign * (1 / weighting.weights - 1)
        equations = sign * shares * weighting.weights
        return replace(
            weighting, model=WeightModel([(basis, slopes)], [(basis, equations)], np.linalg.inv(fit.hessian))
        )


def _over_identified(sample: Study, target: Target) -> Weighting:
    """Minimise the GMM criterion, weighted by the conditions' expected covariance at the logistic fit."""
    from scipy.optimize import least_squares

    basis = sample.covariates.basis
    shares = sample.shares
    treated = sample.in_arm[1]
    start = fit_propensity(sample)
    check_separation(sample, target, start.fit)

    def terms(coef: Vector) -> tuple[Vector, Vector, Vector, Vector]:
        """The chance, the tilt, the signed weight, and the log weight's slope."""
        chance = expit(np.clip(basis @ coef, -30, 30))
        tilts = {None: (np.ones_like(chance), 0.0), 1: (chance, 1 - chance), 0: (1 - chance, -chance)}
        tilt, tilt_slope = tilts[target.focal]
        return chance, tilt, tilt / (chance - ~treated), tilt_slope - (treated - chance)

    chance, tilt = terms(start.fit.coef[0])[:2]
    spread = chance * (1 - chance)
    blocks = [[gram(basis, shares * part) for part in row] for row in ((spread, tilt), (tilt, tilt**2 / spread))]
    scales, axes = np.linalg.eigh(np.block(blocks))
    whiten = (axes[:, scales > 1e-10 * scales[-1]] / np.sqrt(scales[scales > 1e-10 * scales[-1]])).T

    def conditions(coef: Vector) -> Vector:
        chance, _, signed, _ = terms(coef)
        return whiten @ (np.stack([treated - chance, signed]) * shares @ basis).ravel()

    def jacobian(coef: Vector) -> Matrix:
        chance, _, signed, slope = terms(coef)
        return whiten @ np.vstack([gram(basis, shares * part) for part in (chance * (chance - 1), signed * slope)])

    fit = least_squares(conditions, start.fit.coef[0], jacobian, ftol=1e-14, xtol=1e-12, gtol=1e-12)
    if not fit.success:
        raise ConvergenceError("The over-identified CBPS did not converge. Use over=False.")
    chance, _, signed, slope = terms(fit.x)
    equations = [(basis, shares * (treated - chance)), (basis, shares * signed)]
    model = WeightModel([(basis, slope)], equations, -np.linalg.pinv(fit.jac) @ whiten)
    return propensity_weighting(
        np.stack([1 - chance, chance]), sample, target, model, n_iter=fit.nfev, objective=2 * fit.cost
    )
