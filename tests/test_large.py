"""The shortcuts that only large inputs take give the answers of the plain computations."""

import numpy as np
import pandas as pd
import pytest
import scenarios
from sklearn.linear_model import LogisticRegression

import pycausalmargin as cm
from pycausalmargin.core.arrays import gram, order_by
from pycausalmargin.diagnostics.distribution_gaps import KolmogorovSmirnov
from pycausalmargin.solvers.hulls import hull_distance

ROWS = 70_000


@pytest.fixture(scope="module")
def large():
    return scenarios.linear(np.random.default_rng(0), ROWS, 3)


@pytest.mark.parametrize("rare", [False, True])
def test_a_pilot_fit_does_not_move_the_propensity(large, rare):
    # Every sixteenth row misses the rare level, so the pilot cannot see it.
    data = large.assign(x4=np.arange(ROWS) % 1600 == 1) if rare else large
    x = data.filter(regex="^x").astype(float)
    expected = LogisticRegression(C=1e14, solver="newton-cholesky", tol=1e-13).fit(x, data.t).predict_proba(x)[:, 1]
    np.testing.assert_allclose(cm.design("t ~ . - y", data, method="ipw").scores, expected, rtol=1e-8)


@pytest.mark.parametrize("method", ["ebal", "cbps"])
def test_balance_is_exact_after_a_pilot_fit(large, method):
    assert cm.design("t ~ . - y", large, "ATE", method).balance().diff_after.abs().max() < 1e-10


def test_separation_is_named_after_a_pilot_fit(large):
    with pytest.raises(cm.OverlapError, match="Separation: flag"):
        cm.ate("y ~ t | .", large.assign(flag=(large.t == 1) & (large.x1 > 2)), "ipw")


def test_a_square_out_of_balance_is_named(large):
    data = large.assign(x1=large.x1 * (1 + large.t))
    with pytest.warns(cm.BalanceWarning, match=r"x1\^2"):
        cm.design("t ~ . - y", data, method="ebal")


def test_a_one_arm_tail_is_counted_exactly(large):
    data = large.assign(t=large.t * (large.x2 < 2))
    regions = cm.design("t ~ . - y", data, "ATE", "unadjusted").one_arm_regions()
    assert regions.rows[regions.region.str.startswith("x2 >")].item() == (data.x2 > data.x2[data.t == 1].max()).sum()


@pytest.mark.parametrize("lowest", [0, -1])
def test_gram_on_threads(lowest, monkeypatch):
    monkeypatch.setattr("pycausalmargin.core.threads.allowed_threads", lambda: 3)
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(40_000, 30)), rng.uniform(lowest, 1, 40_000)
    np.testing.assert_allclose(gram(x, weights), x.T * weights @ x, atol=1e-8)


def test_order_by_is_a_stable_sort():
    frame = pd.DataFrame(np.random.default_rng(0).integers(9, size=(5000, 3)) / 2)
    np.testing.assert_array_equal(order_by(frame.to_numpy().T), frame.sort_values([0, 1, 2], kind="stable").index)


def test_hulls_that_meet_in_one_row():
    first, second = np.linspace(0, 1, 4000)[:, None], np.linspace(2, 3, 4000)[:, None]
    assert hull_distance(first, second) == pytest.approx(1)
    second[1] = 0.99999
    assert hull_distance(first, second) == 0


@pytest.mark.parametrize("seed", range(8))
def test_ks_from_bins_is_that_of_a_full_sort(seed):
    rng = np.random.default_rng(seed)
    arms, x = rng.integers(3, size=3000), rng.standard_t(1 + seed, 3000).round(seed)
    weights = rng.exponential(size=3000) * (rng.random(3000) < 0.8)
    shares = weights / np.bincount(arms, weights)[arms]
    curves = [(shares * (arms == arm)) @ (x[:, None] <= np.unique(x)) for arm in range(3)]
    assert KolmogorovSmirnov(arms, 3, [shares])(x)[0] == pytest.approx(np.ptp(curves, axis=0).max(), abs=1e-12)
