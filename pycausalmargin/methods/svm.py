"""The dual weights of a support vector machine."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pycausalmargin.core.arrays import Index, Matrix, Vector
from pycausalmargin.core.errors import OverlapError
from pycausalmargin.core.options import check_choice, check_number, option
from pycausalmargin.core.progress import progress
from pycausalmargin.core.study import Study, Target
from pycausalmargin.core.weighting import Weighting, mean_one
from pycausalmargin.methods.base import Method
from pycausalmargin.models.calibration import mutual_balance_model
from pycausalmargin.models.machines import KERNEL_LIMIT, refuse_separated
from pycausalmargin.models.support import Support

_COSTS = np.geomspace(1e-3, 10, 9)


@dataclass(frozen=True, kw_only=True)
class SVM(Method):
    """Weights proportional to the SVM's dual variables, which minimise a kernel imbalance for their sum.

    Both arms are reweighted, so the target is an overlap population.

    Parameters
    ----------
    kernel : {"linear", "rbf"}
    cost : float, optional
        A higher cost trades sample size for balance. The default is the elbow of that trade over nine costs.
    """

    name: ClassVar = "svm"
    title: ClassVar = "support vector machine weights"
    reference: ClassVar = (
        "Ratkovic (2014); Tarr and Imai, Estimating average treatment effects with support vector machines"
    )
    estimands: ClassVar = frozenset({"ATO"})
    treatments: ClassVar = frozenset({"binary"})
    breaks_ties: ClassVar = True

    kernel: str = option("linear", check_choice, ("linear", "rbf"))
    cost: float | None = option(None, check_number, 0, exclusive=True)

    def weigh(self, sample: Study, target: Target) -> Weighting:
        """Fit the machine at each candidate cost."""
        x = sample.covariates.scaled(sample.sampling)
        arms = [Support.of(x, sample.sampling * own) for own in sample.in_arm]
        points, sizes = np.vstack([arm.points for arm in arms]), np.concatenate([arm.sizes for arm in arms])
        self.check_size(len(points), KERNEL_LIMIT, "distinct rows", 'Use ato(method="ipw").')
        refuse_separated(sample, x)
        labels = np.repeat([0, 1], [len(arm.sizes) for arm in arms])
        costs = _COSTS if self.cost is None else [self.cost]
        fits = [
            self._fit(points, labels, sizes, cost, sample.covariates.blocks.max() + 1)
            for cost in progress(costs, "Costs")
        ]
        chosen = _elbow(np.array([[dual.sum(), imbalance] for dual, imbalance in fits]))
        dual, weights = fits[chosen][0], np.empty(len(x))
        if not dual.any():
            raise OverlapError("The machine has no support vectors. Lower the cost.")
        for label, arm in enumerate(arms):
            weights[arm.rows] = arm.spread(dual[labels == label])
        weights = mean_one(weights, sample.in_arm)
        return Weighting(
            weights,
            model=mutual_balance_model(sample, weights),
            population=weights / sample.in_arm.sum(axis=1)[sample.treatment],
            diagnostics={"cost": float(costs[chosen]), "kernel_imbalance": fits[chosen][1]},
        )

    def _fit(self, points: Matrix, labels: Index, sizes: Vector, cost: float, n_terms: int) -> tuple[Vector, float]:
        """Return the dual variables over the cost, and the maximum mean discrepancy that they leave."""
        from sklearn.svm import SVC

        machine = SVC(kernel=self.kernel, C=cost, gamma=1 / n_terms).fit(points, labels, sample_weight=sizes)
        signed, dual = machine.dual_coef_[0], np.zeros(len(points))
        dual[machine.support_] = np.abs(signed) / cost
        norm = signed @ (machine.decision_function(machine.support_vectors_) - machine.intercept_[0])
        return dual, float(2 * np.sqrt(max(norm, 0)) / np.abs(signed).sum())


def _elbow(curve: Matrix) -> int:
    """The point farthest from the chord between the ends."""
    chord, steps = curve[-1] - curve[0], curve - curve[0]
    distances = np.abs(steps[:, 0] * chord[1] - steps[:, 1] * chord[0])
    return int(distances.argmax()) if abs(chord[0]) > 1e-3 * curve[0, 0] else int(curve[:, 1].argmin())
