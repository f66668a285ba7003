"""Optimal-transport weights (Yan et al.)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from pycausalmargin.core.arrays import Index, Matrix, Vector, snap
from pycausalmargin.core.errors import ConvergenceError, InputError, SizeLimitError
from pycausalmargin.core.options import check_choice, check_count, check_number, option
from pycausalmargin.core.study import Study, Target
from pycausalmargin.core.weighting import Weighting, mean_one
from pycausalmargin.methods.base import Method
from pycausalmargin.models.expected_sampling import expected_sampling
from pycausalmargin.models.support import Support

DENSE_LIMIT = 3_000
SPARSE_LIMIT = 10**13
_FARTHEST = 1e3  # a row this far away gets no weight, and its fourth power would swamp the arithmetic
_PLAN_LIMIT = 100_000_000


def _check_metric(name: str, value: Any) -> Any:
    return value if callable(value) else check_choice(name, value, ("sqeuclidean", "euclidean", "gaussian"))


@dataclass(frozen=True, eq=False)
class TransportPlan:
    """A plan between distinct points, which can be spread over the rows that they stand for."""

    matrix: Any
    source: Support
    target: Support

    def by_row(self, sampling: Vector, positions: Index, size: int) -> Any:
        """A sparse (size, size) matrix with source rows down and target rows across, at ``positions``."""
        from scipy.sparse import csr_array

        down, across = (np.bincount(side.place) for side in (self.source, self.target))
        if (entries := int(down @ ((self.matrix > 0) @ across))) > _PLAN_LIMIT:
            raise SizeLimitError(
                f"With so many identical rows the plan has {entries:,} entries, past the limit of {_PLAN_LIMIT:,}. "
                "The weights are its row sums."
            )
        left, right = (
            csr_array((sampling[s.rows] / s.sizes[s.place], (positions[s.rows], s.place)), (size, len(s.sizes)))
            for s in (self.source, self.target)
        )
        return csr_array(left @ self.matrix @ right.T)


def default_gamma(n_rows: int) -> float:
    """0.01, rising to 0.1 in small studies, where neighbours are far apart and uneven weights cost most."""
    return float(np.clip(10 / n_rows, 0.01, 0.1))


def transport_space(sample: Study, population: Vector) -> Matrix:
    """Standardise on the target, then scale so that two target rows are a mean squared distance of 1 apart."""
    group = population if np.count_nonzero(population) > 1 else sample.sampling
    x = sample.covariates.scaled(group)
    spread = np.average(x**2, axis=0, weights=group).sum()
    x = x / np.sqrt(2 * (spread if spread > 1e-12 else x.var(axis=0).sum()))
    return snap(np.clip(x, -_FARTHEST, _FARTHEST))


@dataclass(frozen=True, kw_only=True)
class OTCI(Method):
    """Weights from semi-relaxed fused Gromov-Wasserstein transport to the target population.

    The paper gives no scaling, metric or step size; see `transport_space` and the manual for ours.

    Parameters
    ----------
    alpha : float
        1 uses only distances between the groups, and 0 only those within them.
    gamma : float, optional
        The weight of the entropy term, which spreads the weights. The default is `default_gamma`.
    metric : {"sqeuclidean", "euclidean", "gaussian"} or callable
        Gives the within-group matrices. A function takes scaled rows twice and returns a symmetric matrix.
    solver : {"sparse", "dense"}, optional
        The default is "sparse" for squared distances. Other metrics need "dense", the paper's Algorithm 1.
    tol : float, optional
        The duality gap to stop at.
    max_iter : int
        The most searches of all pairs.
    """

    name: ClassVar = "otci"
    title: ClassVar = "optimal-transport weights"
    reference: ClassVar = "Yan et al., Exploiting Geometry for Treatment Effect Estimation via Optimal Transport"
    adjust: ClassVar = "flexible"
    breaks_ties: ClassVar = True
    bootstrap: ClassVar = "half"

    alpha: float = option(0.5, check_number, 0, 1)
    gamma: float | None = option(None, check_number, 0)
    metric: str | Callable[[Matrix, Matrix], Matrix] = option("sqeuclidean", _check_metric)
    solver: str | None = option(None, check_choice, ("sparse", "dense"))
    tol: float | None = option(None, check_number, 0, exclusive=True)
    max_iter: int = option(500, check_count)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.solver == "sparse" and self.metric != "sqeuclidean":
            raise InputError('solver="sparse" needs metric="sqeuclidean". Leave solver out to use the dense one.')

    def weigh(self, sample: Study, target: Target) -> Weighting:
        """Transport each arm but the focal one to the target population."""
        population = target.weights(sample)
        x = transport_space(sample, population)
        goal, weights = Support.of(x, population), np.ones(len(sample))
        gamma = default_gamma(len(sample)) if self.gamma is None else self.gamma
        expected = expected_sampling(sample)
        plans, solutions, distances = {}, [], []
        for arm in target.reweighted(sample):
            source = Support.of(x, expected * sample.in_arm[arm])
            solution = self._solve(source, goal, gamma)
            weights[source.rows] = source.spread(solution.plan.sum(axis=1))
            plans[arm] = TransportPlan(solution.plan, source, goal)
            moves = solution.plan.tocoo()
            squares = ((source.points[moves.row] - goal.points[moves.col]) ** 2).sum(axis=1)
            distances.append([moves.data @ squares, moves.data @ np.sqrt(squares)])
            solutions.append(solution)
        cost, distance = np.sum(distances, axis=0)
        diagnostics = {
            "gamma": gamma,
            "n_iter": sum(solution.n_iter for solution in solutions),
            "objective": sum(solution.objective for solution in solutions),
            "gap": max(solution.gap for solution in solutions),
            "transport_cost": float(cost),
            "transport_distance": float(distance),
        }
        return Weighting(mean_one(weights, sample.in_arm), plans=plans, diagnostics=diagnostics)

    def _solve(self, source: Support, goal: Support, gamma: float) -> Any:
        from pycausalmargin.solvers.transport import default_tolerance, sparse_transport

        tol = self.tol or default_tolerance(len(source.points) + len(goal.points), gamma)
        if self.solver == "dense" or self.metric != "sqeuclidean":
            solution = self._solve_dense(source, goal, gamma, tol)
        else:
            work = len(source.points) * goal.points.size
            advice = 'Use method="ebal" or "full", or fewer covariates.'
            self.check_size(work, SPARSE_LIMIT, "pairs of distinct rows times columns", advice)
            solution = sparse_transport(
                source.points, goal.points, source.sizes, goal.shares,
                alpha=self.alpha, gamma=gamma, tol=tol, max_iter=self.max_iter,
            )  # fmt: skip
        if not solution.converged:
            raise ConvergenceError(
                f"The transport solver did not converge: after max_iter={self.max_iter} rounds its gap is "
                f"{solution.gap:.2g}, above tol={tol:.2g}. Raise max_iter, tol or alpha."
            )
        return solution

    def _solve_dense(self, source: Support, goal: Support, gamma: float, tol: float) -> Any:
        from scipy.spatial.distance import cdist

        from pycausalmargin.solvers.transport_dense import DenseProblem, dense_transport

        advice = 'Use metric="sqeuclidean" with the sparse solver.'
        size = max(len(source.points), len(goal.points))
        self.check_size(size, DENSE_LIMIT, "distinct rows a group with the dense solver", advice)
        within = []
        for points in (source.points, goal.points):
            if callable(self.metric):
                matrix = np.asarray(self.metric(points, points), dtype=float)
                if matrix.shape != (len(points),) * 2 or not np.allclose(matrix - matrix.T, 0):
                    raise InputError("metric must return a finite symmetric matrix, with a row for each input row.")
            else:
                matrix = cdist(points, points, "euclidean" if self.metric == "euclidean" else "sqeuclidean")
            within.append(np.exp(-matrix) if self.metric == "gaussian" else matrix)
        cost = cdist(source.points, goal.points, "sqeuclidean")
        problem = DenseProblem(cost, within[0], within[1], source.sizes, goal.shares, self.alpha, gamma)
        return dense_transport(problem, tol=tol, max_iter=self.max_iter)
