import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import xlogy

from pycausalmargin.solvers.neighbours import nearest, spatial_order
from pycausalmargin.solvers.transport import default_tolerance, sparse_transport
from pycausalmargin.solvers.transport_dense import DenseProblem, dense_transport, mirror_descent


def problem(seed, n_source, n_target, d):
    rng = np.random.default_rng(seed)
    source, target = rng.normal(size=(n_source, d)), rng.normal(0.3, 1, (n_target, d))
    scale = np.sqrt(2 * target.var(axis=0).sum())
    return (source - target.mean(axis=0)) / scale, (target - target.mean(axis=0)) / scale


def solve(source, target, alpha, gamma, sizes=None, demand=None):
    sizes = np.ones(len(source)) if sizes is None else sizes
    demand = np.full(len(target), 1 / len(target)) if demand is None else demand
    tol = default_tolerance(len(source) + len(target), gamma)
    solution = sparse_transport(source, target, sizes, demand, alpha=alpha, gamma=gamma, tol=tol, max_iter=500)
    assert solution.converged
    np.testing.assert_allclose(solution.plan.sum(axis=0), demand, rtol=1e-9)
    assert solution.plan.min() >= 0
    return solution


def dense(source, target, alpha, gamma):
    matrices = (cdist(a, b, "sqeuclidean") for a, b in ((source, target), (source, source), (target, target)))
    return DenseProblem(*matrices, np.ones(len(source)), np.full(len(target), 1 / len(target)), alpha, gamma)


@pytest.mark.parametrize("alpha", [0.0, 0.5, 1.0])
@pytest.mark.parametrize("gamma", [0.0, 0.01, 1.0])
def test_objective_is_the_four_index_sum(alpha, gamma):
    source, target = problem(0, 25, 15, 3)
    full = dense(source, target, alpha, gamma)
    loss = (full.within_source[:, None, :, None] - full.within_target[None, :, None, :]) ** 2
    for solution in (solve(source, target, alpha, gamma), dense_transport(full, tol=1e-8, max_iter=500)):
        plan = solution.plan.toarray()
        w = plan.sum(axis=1)
        expected = alpha * (full.cost * plan).sum() + (1 - alpha) * np.einsum("ijkl,ij,kl", loss, plan, plan)
        assert solution.converged
        assert solution.objective == pytest.approx(expected + gamma * (xlogy(w, w) - w).sum(), rel=1e-10)


@pytest.mark.parametrize(("gamma", "d"), [(0.01, 1), (0.05, 2), (0.3, 5)])
def test_convex_case_matches_a_generic_solver(gamma, d):
    source, target = problem(d, 12, 8, d)
    cost, columns = cdist(source, target, "sqeuclidean"), np.tile(np.eye(8), 12)

    def objective(flat):
        w = np.maximum(flat.reshape(12, 8).sum(axis=1), 1e-14)
        return cost.ravel() @ flat + gamma * (w * np.log(w) - w).sum(), (cost + gamma * np.log(w)[:, None]).ravel()

    generic = minimize(
        objective, np.full(96, 1 / 96), jac=True, method="SLSQP", bounds=[(0, 1)] * 96,
        options={"ftol": 1e-14, "maxiter": 3000},
        constraints={"type": "eq", "fun": lambda flat: columns @ flat - 1 / 8, "jac": lambda flat: columns},
    )  # fmt: skip
    assert solve(source, target, 1.0, gamma).objective == pytest.approx(generic.fun, rel=1e-6)


@pytest.mark.parametrize("alpha", [0.0, 0.5])
def test_no_worse_than_algorithm_one(alpha):
    excess = []
    for seed in range(10):
        source, target = problem(seed, 80, 50, 4)
        full = dense(source, target, alpha, 0.01)
        theirs = full.evaluate(mirror_descent(full, 400))[0]
        excess.append((solve(source, target, alpha, 0.01).objective - theirs) / abs(theirs))
    assert np.median(excess) <= 1e-5


@pytest.mark.parametrize("alpha", [0.2, 0.5])
def test_no_worse_than_pot(needs, alpha):
    ot, excess = needs("ot"), []
    for seed in range(10):
        source, target = problem(seed, 150, 100, 5)
        full = dense(source, target, alpha, 0.0)
        arguments = full.cost.T, full.within_target, full.within_source
        plan = ot.gromov.semirelaxed_fused_gromov_wasserstein(*arguments, alpha=1 - alpha, symmetric=True)
        excess.append(solve(source, target, alpha, 0.0).objective / full.evaluate(plan.T)[0] - 1)
    assert np.median(excess) <= 1e-5


def test_collapsed_rows_equal_repeated_rows():
    source, target = problem(3, 20, 10, 2)
    sizes, copies = np.arange(20) % 3 + 1, np.arange(10) % 2 + 1
    collapsed = solve(source, target, 1.0, 0.05, sizes.astype(float), copies / copies.sum())
    repeated = solve(np.repeat(source, sizes, axis=0), np.repeat(target, copies, axis=0), 1.0, 0.05)
    assert collapsed.objective == pytest.approx(repeated.objective, abs=1e-7)


@pytest.mark.parametrize(
    ("n_source", "n_target", "d", "gamma"), [(3000, 900, 1, 0.01), (4000, 20, 3, 0.1), (15, 3000, 2, 1e-6)]
)
def test_gap_bounds_the_distance_to_a_tighter_solution(n_source, n_target, d, gamma):
    source, target = problem(1, n_source, n_target, d)
    arguments = source, target, np.ones(n_source), np.full(n_target, 1 / n_target)
    loose = sparse_transport(*arguments, alpha=1.0, gamma=gamma, tol=1e-3, max_iter=500)
    assert -1e-6 < loose.objective - solve(source, target, 1.0, gamma).objective <= loose.gap + 1e-12


@pytest.mark.parametrize("squared", [True, False])
@pytest.mark.parametrize("d", [1, 7, 30])
def test_nearest_equals_brute_force(squared, d, monkeypatch):
    monkeypatch.setattr("pycausalmargin.core.threads.allowed_threads", lambda: 3)
    rng = np.random.default_rng(d)
    points, queries, offsets = rng.standard_t(2, (3000, d)), rng.standard_t(2, (1200, d)), rng.normal(size=3000)
    points = points[spatial_order(points)]
    expected = np.sort(cdist(queries, points) ** (1 + squared) + offsets, axis=1)[:, :4]
    np.testing.assert_allclose(nearest(queries, points, 4, offsets=offsets, squared=squared)[1], expected, atol=1e-9)
