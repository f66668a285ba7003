"""Methods with no stored values, against generic solvers and textbook formulas."""

import numpy as np
import pytest
import scenarios
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import expit, logsumexp, softmax
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.svm import SVC
from support import effect, study

import pycausalmargin as cm
from pycausalmargin.solvers.hinge import hinge_dual

FORMULA = "y ~ t | age + score"


@pytest.fixture
def small():
    data = study(50, seed=3)
    x = data[["age", "score"]].to_numpy()
    return data, (x - x.mean(axis=0)) / x.std(axis=0), data.t.to_numpy() == 1


def on_simplex(objective, n, cap=1.0, groups=None, extra=(), constraints=()):
    groups = np.ones((1, n)) if groups is None else groups * 1.0
    start = np.append((groups / groups.sum(axis=1, keepdims=True)).sum(axis=0), extra)
    bounds = [(0, cap)] * n + [(None, None)] * len(extra)
    constraints = [{"type": "eq", "fun": lambda w: groups @ w[:n] - 1}, *constraints]
    return minimize(
        objective,
        start,
        method="SLSQP",
        bounds=bounds,
        constraints=constraints,
        options={"ftol": 1e-14, "maxiter": 2000},
    )


def shares(fit, rows):
    return fit.weights.to_numpy()[rows] / rows.sum()


def test_energy(small):
    data, x, treated = small
    distances = cdist(x, x)

    def energy(gap):
        return -gap @ distances @ gap

    def att(w):
        return energy(np.bincount(np.flatnonzero(~treated), w, 50) - treated / treated.sum())

    def ate(w):
        return energy(w * treated - 1 / 50) + energy(w * ~treated - 1 / 50) + energy(w * treated - w * ~treated)

    np.testing.assert_allclose(
        shares(cm.att(FORMULA, data, "energy"), ~treated), on_simplex(att, (~treated).sum()).x, atol=2e-4
    )
    ours = cm.ate(FORMULA, data, "energy").weights / np.where(treated, treated.sum(), (~treated).sum())
    np.testing.assert_allclose(ours, on_simplex(ate, 50, groups=np.array([treated, ~treated])).x, atol=2e-4)
    apart = on_simplex(lambda w: ate(w) - energy(w * treated - w * ~treated), 50, groups=np.array([treated, ~treated]))
    ours = cm.ate(FORMULA, data, "energy", improved=False).weights / np.where(treated, treated.sum(), (~treated).sum())
    np.testing.assert_allclose(ours, apart.x, atol=2e-4)


def test_otw(small):
    data, x, treated = small
    source, target = x[~treated], x[treated]
    penalty, demand = 0.3 * target.var(axis=0).sum(), np.full(len(target), 1 / len(target))

    def cost(a, b, down, across):
        half, f = cdist(a, b, "sqeuclidean") / 2, np.zeros(len(a))
        for _ in range(60):
            g = -penalty * logsumexp((f[:, None] - half) / penalty, axis=0, b=down[:, None])
            f = -penalty * logsumexp((g - half) / penalty, axis=1, b=across)
        return down @ f + across @ g, f, g

    weights = shares(cm.att(FORMULA, data, "otw", penalty=0.3), ~treated)
    _, f, g = cost(source, source, weights, weights)
    gradient = cost(source, target, weights, demand)[1] - (f + g) / 2
    assert weights @ gradient - gradient.min() < 1e-3  # the Frank-Wolfe gap of a convex problem
    plain = softmax(-cdist(source, target, "sqeuclidean") / (2 * penalty), axis=0) @ demand
    np.testing.assert_allclose(shares(cm.att(FORMULA, data, "otw", penalty=0.3, debias=False), ~treated), plain, 1e-6)


def test_otw_tuning_balances(data):
    fit = cm.att(FORMULA, data, "otw", penalty="tune")
    assert fit.balance().diff_after.abs().max() < 0.1
    assert 1e-3 <= fit.diagnostics["penalty"] <= 10


def test_arb(small):
    data, x, treated = small
    x, n = x * np.sqrt(49 / 50), (~treated).sum()
    gaps = x[~treated] - x[treated].mean(axis=0)
    bound = {"type": "ineq", "fun": lambda v: v[n] - np.append(v[:n] @ gaps, -v[:n] @ gaps)}
    generic = on_simplex(lambda v: v @ v / 2, n, n ** (-2 / 3), extra=[2.0], constraints=[bound])
    np.testing.assert_allclose(shares(cm.att(FORMULA, data, "arb"), ~treated), generic.x[:n], atol=1e-5)


def test_dcb(small):
    data, x, treated = small
    own, y, n = x[~treated] - x[~treated].mean(axis=0), data.y.to_numpy()[~treated], (~treated).sum()
    y, goal = (y - y.mean()) / y.std(), x[treated].mean(axis=0) - x[~treated].mean(axis=0)

    def objective(v):
        w, b = v[:n], v[n:]
        return (
            10 * (b @ (goal - w @ own)) ** 2
            + 10 * (1 + w) @ (y - own @ b) ** 2
            + 100 * w @ w
            + b @ b
            + 0.1 * np.abs(b).sum()
        )

    generic, fit = on_simplex(lambda v: objective(v) / 100, n, extra=[1.0, 1.0]), cm.att(FORMULA, data, "dcb")
    assert fit.diagnostics["objective"] == pytest.approx(100 * generic.fun, rel=1e-6)
    np.testing.assert_allclose(shares(fit, ~treated), generic.x[:n], atol=1e-4)


def test_svm(small):
    data, x, treated = small
    sign = np.where(treated, 1.0, -1.0)
    q = np.outer(sign, sign) * np.exp(-cdist(x, x, "sqeuclidean") / 2)
    dual = minimize(
        lambda a: 2 * a @ q @ a / 2 - a.sum(), np.zeros(50), method="SLSQP", bounds=[(0, 1)] * 50,
        constraints={"type": "eq", "fun": lambda a: sign @ a}, options={"ftol": 1e-13, "maxiter": 1000},
    ).x  # fmt: skip
    fit, w = cm.ato(FORMULA, data, "svm", kernel="rbf", cost=2), 2 * dual / dual.sum()
    assert effect(fit) == pytest.approx((sign * w) @ data.y, abs=5e-3)  # libsvm stops at a tolerance of 1e-3
    assert fit.diagnostics["kernel_imbalance"] == pytest.approx(np.sqrt(w @ q @ w), rel=5e-3)


@pytest.mark.parametrize("seed", range(6))
def test_linear_hinge_dual_reaches_libsvms_objective(seed):
    rng = np.random.default_rng(seed)
    x, caps = rng.normal(size=(120, 1 + seed)).round(seed % 2), rng.integers(1, 4, 120) * 0.1
    sign = np.where(x[:, 0] * (seed % 3) + rng.normal(size=120) > 0.5, 1.0, -1.0)
    machine, ours = SVC(kernel="linear", tol=1e-7).fit(x, sign, sample_weight=caps), hinge_dual(x, sign, caps)
    theirs = (machine.coef_**2).sum() / 2 - np.abs(machine.dual_coef_).sum()
    assert ours.converged
    assert (((ours.dual * sign) @ x) ** 2).sum() / 2 - ours.dual.sum() == pytest.approx(theirs, rel=1e-6)
    assert ours.dual @ sign == pytest.approx(0, abs=1e-6)
    assert ((ours.dual >= 0) & (ours.dual <= caps * (1 + 1e-12))).all()


def test_over_identified_cbps(data):
    x, t = np.column_stack([np.ones(400), (data.age - 60) / 10, data.score]), data.t.to_numpy()
    logistic = LogisticRegression(C=1e12, fit_intercept=False, tol=1e-12).fit(x, t).coef_[0]
    p = expit(x @ logistic)
    blocks = [[p * (1 - p), 1 + 0 * p], [1 + 0 * p, 1 / (p * (1 - p))]]
    weight = np.linalg.inv(np.block([[x.T * part @ x for part in row] for row in blocks]))

    def criterion(coef):
        p = expit(x @ coef)
        g = np.append((t - p) @ x, (t - p) / (p * (1 - p)) @ x)
        return g @ weight @ g

    generic = minimize(criterion, logistic, method="Nelder-Mead", options={"xatol": 1e-9, "fatol": 1e-14})
    np.testing.assert_allclose(cm.ate(FORMULA, data, "cbps", over=True).design.scores, expit(x @ generic.x), 1e-6)


def test_aipw_and_regression_are_their_formulas(data):
    x, t, y = data[["age", "score"]], data.t.to_numpy(), data.y.to_numpy()
    p = LogisticRegression(C=1e12, solver="newton-cholesky", tol=1e-12).fit(x, t).predict_proba(x)[:, 1]
    m0, m1 = (LinearRegression().fit(x[t == arm], y[t == arm]).predict(x) for arm in (0, 1))
    expected = np.mean(m1 - m0) + np.average(y - m1, weights=t / p) - np.average(y - m0, weights=(1 - t) / (1 - p))
    assert effect(cm.ate(FORMULA, data, "aipw")) == pytest.approx(expected, rel=1e-7)
    assert effect(cm.att(FORMULA, data, "regression", interactions=True)) == pytest.approx((m1 - m0)[t == 1].mean())
    design = np.column_stack([t, np.ones(400), x])
    coef, squares = np.linalg.lstsq(design, y)[:2]
    fit = cm.att(FORMULA, data, "regression", interactions=False, cov_type="model")
    assert effect(fit) == pytest.approx(coef[0])
    assert fit.bse.iloc[0] ** 2 == pytest.approx(squares[0] / 396 * np.linalg.inv(design.T @ design)[0, 0])


def test_cross_fitted_learners_approach_the_parametric_fit():
    data = study(3000)
    fitted = cm.ate(FORMULA, data, "aipw", classifier=LogisticRegression(), learner=LinearRegression())
    parametric = cm.ate(FORMULA, data, "aipw")
    assert 0 < abs(effect(fitted) - effect(parametric)) < 0.3 * parametric.bse.iloc[0]
    assert fitted.bse.iloc[0] == pytest.approx(parametric.bse.iloc[0], rel=0.05)


@pytest.mark.parametrize("method", ["ipw", "cbps", "ebal", "aipw"])
def test_separation_is_named(method, data):
    data.loc[data.index[data.t == 1][:5], "stage"] = "IV"
    for call in (cm.att, cm.ate):
        with pytest.raises(cm.OverlapError, match="stage"):
            call("y ~ t | age + stage", data, method)
    fit = cm.atc("y ~ t | age + stage", data, method)
    assert fit.weights[data.stage == "IV"].max() < 1e-6
    assert "stage[IV]" in fit.balance().index


@pytest.mark.parametrize("method", ["ipw", "cbps", "ebal", "full", "margin", "regression"])
def test_complete_separation_is_refused(method, data):
    with pytest.raises(cm.OverlapError):
        cm.ate("y ~ t | age + leak", data.assign(leak=data.t + (method != "regression") * data.w / 10), method)


def test_arb_meets_its_constraints_on_ill_conditioned_covariates():
    for seed in range(8):
        data = scenarios.gaussian(np.random.default_rng([2027, seed]), 1.2)
        plan = cm.design("t ~ . - y", data, method="arb")
        assert plan.weights.max() <= 1500 ** (1 / 3) * 1.001
        assert plan.balance().diff_after.abs().max() < plan.balance().diff_before.abs().max() / 4
