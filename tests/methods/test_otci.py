import numpy as np
import pandas as pd
import pytest
import scenarios
from scipy.spatial.distance import cdist
from support import effect, same

import pycausalmargin as cm

FORMULA = "y ~ t | age + score + stage"


def test_without_entropy_or_pair_loss_it_is_nearest_neighbour_matching(data):
    plan = cm.design("t ~ age + score", data, calibrate=False, alpha=1, gamma=0)
    treated, x = data.t.to_numpy() == 1, data[["age", "score"]].to_numpy()
    distances = cdist(*(x[rows] / x[treated].std(axis=0) / 2 for rows in (~treated, treated)))
    counts = np.bincount(distances.argmin(axis=0), minlength=len(distances))
    np.testing.assert_allclose(plan.weights[~treated], counts / counts.mean())
    assert plan.diagnostics["transport_distance"] == pytest.approx(distances.min(axis=0).mean())
    assert plan.diagnostics["objective"] == pytest.approx((distances.min(axis=0) ** 2).mean())


def test_transport_distance_bounds_the_bias_of_a_lipschitz_outcome(data):
    scale = 2 * data[data.t == 1][["age", "score"]].std(ddof=0)
    data["flat"] = np.hypot((data.age - 40) / scale.age, data.score / scale.score)
    fit = cm.att("flat ~ t | age + score", data, calibrate=False, adjust="none")
    assert (
        abs(effect(fit)) <= fit.diagnostics["transport_distance"] < abs(effect(cm.att("flat ~ t", data, "unadjusted")))
    )


def test_small_studies_get_more_even_weights(data):
    default, fixed = (
        cm.design("t ~ age + score", data.head(200), calibrate=False, gamma=gamma) for gamma in (None, 0.01)
    )
    assert default.diagnostics["gamma"] == 0.05
    assert default.ess["0"] > fixed.ess["0"]


def test_plan_is_on_the_callers_rows(data):
    data = pd.concat([data, data.head(50)], ignore_index=True)
    data.loc[0, "age"] = np.nan
    design = cm.design("t ~ age + score + stage", data, calibrate=False)
    plan, treated = design.transport_plan(), design.kept & (data.t == 1)
    np.testing.assert_allclose(plan.sum(axis=0), treated / treated.sum())
    control = design.kept & (data.t == 0)
    np.testing.assert_allclose(plan.sum(axis=1), design.weights.fillna(0) * control / control.sum())
    with pytest.raises(cm.InputError, match="arm"):
        cm.design("t ~ age", data, "ATE").transport_plan()


def test_dense_solver_agrees_and_takes_other_metrics(data):
    same(cm.att(FORMULA, data, solver="dense", alpha=1), cm.att(FORMULA, data, alpha=1), 1e-3)
    named, own = (cm.att(FORMULA, data, metric=metric, adjust="none") for metric in ("euclidean", cdist))
    same(named, own)
    assert cm.att(FORMULA, data, metric="gaussian").balance().diff_after.abs().max() < 0.2


def test_failure_and_size_are_refused(data):
    with pytest.raises(cm.ConvergenceError, match="max_iter=1"):
        cm.att(FORMULA, data, alpha=0, max_iter=1)
    with pytest.raises(cm.SizeLimitError, match="sparse solver"):
        cm.att("y ~ t | .", scenarios.linear(np.random.default_rng(0), 20_000), metric="euclidean")


def test_correction_removes_the_bias_of_the_weights():
    fit = cm.att("y ~ t | .", scenarios.quadratic(np.random.default_rng(0), 4000))
    assert abs(effect(fit) - 1) < 3 * fit.bse.iloc[0] < fit.weights_only.estimate[0] - 1
    assert "Weights only" in str(fit.summary())


def test_a_step_is_corrected_and_units_still_do_not_matter():
    rng = np.random.default_rng(0)
    x = rng.uniform(size=(1500, 4))
    step = 2.0 * (x[:, 0] > 0.6) * (x[:, 1] > 0.3)
    data = scenarios.assign(rng, x, step - 1, 3 * step, 0.3)
    fit, linear = (cm.att("y ~ t | .", data, adjust=adjust) for adjust in (None, "linear"))
    assert abs(effect(fit) - 1) < 3 * fit.bse.iloc[0]
    assert abs(effect(fit) - 1) < abs(effect(linear) - 1) / 2
    same(fit, cm.att("y ~ t | .", data.assign(x1=data.x1 * 7).iloc[::-1]), 1e-6)


@pytest.mark.parametrize("adjust", ["none", "linear", "flexible"])
def test_binary_measures_come_from_the_same_risks(data, adjust):
    data["rare"] = (data.y > 3.2) * 1
    fits = {
        m: cm.ate("rare ~ t | age + score + stage", data, adjust=adjust, measure=m)
        for m in ("difference", "ratio", "odds_ratio")
    }
    low, high = fits["difference"].means()["mean"]
    assert 0 < low < high < 1
    assert effect(fits["ratio"]) == pytest.approx(np.log(high / low))
    assert effect(fits["odds_ratio"]) == pytest.approx(np.log(high / (1 - high) / (low / (1 - low))))
