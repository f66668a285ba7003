"""Strategies, against the g-formula worked from counts and against simulated truths."""

import numpy as np
import pandas as pd
import pytest
from over_time_studies import EFFECT_OF_A_PERIOD, LOG_HAZARD_RATIO, STRATEGIES, arguments, cohort
from scipy.stats import binomtest, kurtosis
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression
from support import same

import pycausalmargin as cm

SATURATED = {
    "id": "id",
    "treatment": "a ~ factor(start) * lag(a) * lag(high) * high",
    "censoring": "lost ~ factor(start) * lag(a) * lag(high) * high * a",
}


def g_formula(rows, rule, period=0):
    """The risk by the end of the second period, from the counts in each cell of the past."""
    risk, now = 0, rows[rows.start == period]
    for high, cell in now.groupby("high"):
        seen = cell[(cell.a == rule(high)) & (cell.lost == 0)]
        hazard = np.average(seen.event, weights=seen.w)
        later = g_formula(rows[rows.id.isin(seen.id)], rule, 1) if period == 0 else 0
        risk += cell.w.sum() / now.w.sum() * (hazard + (1 - hazard) * later)
    return risk


def test_saturated_weights_give_the_g_formula():
    data = cohort(4000, 2, 0, events=True).assign(high=lambda d: (d.l > 0) * 1, w=lambda d: 1 + d.id % 3)
    fit = cm.over_time("Surv(start, stop, event) ~ a", data, **SATURATED, sampling_weights="w")
    found = fit.strategies({"never": 0, "always": 1, "if high": "high == 1"}, time=2, adjust="linear")
    risks = np.array([g_formula(data, rule) for rule in (lambda _: 0, lambda _: 1, lambda high: high)])
    np.testing.assert_allclose(found.means()["mean"], risks, rtol=1e-7)
    np.testing.assert_allclose(found.params, risks[1:] - risks[0], rtol=1e-6)
    assert list(found.params.index) == ["always vs never", "if high vs never"]
    ratio = fit.strategies(time=[1, 2], adjust="linear", measure="risk_ratio")
    assert ratio.params["always vs never at 2"] == pytest.approx(np.log(risks[1] / risks[0]))


def test_one_period_is_the_augmented_estimator():
    data = cohort(500, 1, 1, events=False).dropna()
    ours = cm.over_time("y ~ a", data, id="id", period="start", treatment="a ~ x + l").strategies(adjust="linear")
    propensity = LogisticRegression(C=np.inf, tol=1e-12, solver="newton-cholesky").fit(data[["x", "l"]], data.a)
    x, terms = np.column_stack([np.ones(len(data)), data.x, data.l]), []
    for arm, chance in enumerate(propensity.predict_proba(data[["x", "l"]]).T):
        fitted = x @ np.linalg.lstsq(x[data.a == arm], data.y[data.a == arm])[0]
        terms.append(fitted + (data.a == arm) * (data.y - fitted) / chance)
    difference = terms[1] - terms[0]
    expected = [difference.mean(), difference.std(ddof=0) / np.sqrt(len(data))]
    np.testing.assert_allclose([ours.params.iloc[0], ours.bse.iloc[0]], expected, rtol=1e-7)
    assert ours.df.iloc[0] == pytest.approx(2 * len(data) / (kurtosis(difference, fisher=False) - 1))


@pytest.mark.parametrize(("marker", "adjust"), [("l", "flexible"), ("I(l^2)", "flexible"), ("l", DummyRegressor())])
def test_either_model_suffices(marker, adjust):
    fit = cm.over_time(data=cohort(12_000, 3, 2, events=False), **arguments(events=False, marker=marker))
    found = fit.strategies(adjust=adjust)
    assert abs(found.params.iloc[0] - 3 * EFFECT_OF_A_PERIOD) < 3 * found.bse.iloc[0] < 0.5
    if marker != "l":
        assert abs(fit.params["cumsum(a)"] - EFFECT_OF_A_PERIOD) > 5 * fit.bse["cumsum(a)"]
        assert abs(fit.strategies(adjust=DummyRegressor()).params.iloc[0] - 3 * EFFECT_OF_A_PERIOD) > 0.5


def test_follow_up_that_closes_within_a_period():
    data = cohort(40_000, 3, 3, events=True)
    closes = np.random.default_rng(0).uniform(0, 4, 40_000)[data.id]
    data = data.assign(event=data.event * (data.stop <= closes), stop=np.minimum(data.stop, closes))[
        data.start < closes
    ]
    found = cm.over_time(data=data, **arguments(events=True)).strategies(time=3, adjust="linear").means()
    truth = [1 - np.exp(-0.4 * np.exp(LOG_HAZARD_RATIO * a + np.array([0, 0.3]))).mean() for a in (0, 1)]
    assert (abs(found["mean"] - truth) < 3 * found.std_error).all()
    assert found.std_error.max() < 0.01


@pytest.mark.parametrize("seed", range(3))
def test_risk_curves_rise_and_agree_with_the_effects(seed):
    found = cm.over_time(data=cohort(250, 8, seed, events=True), **arguments(events=True)).strategies(time=[4, 8])
    curves = found.risks().pivot(index="time", columns="strategy")
    for name in ("risk", "conf_low", "conf_high"):
        assert (curves[name].diff().dropna() >= 0).all(axis=None)
        assert ((curves[name] >= 0) & (curves[name] <= 1)).all(axis=None)
    np.testing.assert_allclose(found.params, (curves.risk.always - curves.risk.never)[[4, 8]])


def test_the_order_of_rows_and_the_units_do_not_matter():
    data, call = cohort(500, 3, 4, events=True).assign(site=lambda d: d.id % 25), arguments(events=True)
    other = data.sample(frac=1, random_state=0).assign(x=lambda d: 100 + 7 * d.x)
    for options in ({}, {"cluster": "site"}):
        first, second = (cm.over_time(data=each, **call, **options) for each in (data, other))
        same(first.strategies(STRATEGIES, time=3), second.strategies(STRATEGIES, time=3), 1e-6)


def test_wide_data_take_a_rule_for_each_period():
    rows = cohort(3000, 2, 5, events=False).assign(high=lambda d: (d.l > 0) * 1)
    wide = rows.pivot(index="id", columns="start", values=["a", "high", "lost", "y"])
    wide.columns = [f"{name}{period}" for name, period in wide.columns]
    fit = cm.over_time(
        "y1 ~ a0 + a1", wide, treatment=["a0 ~ high0", "a1 ~ high0 * a0 * high1"],
        censoring=["lost0 ~ high0 * a0", "lost1 ~ high0 * a0 * high1 * a1"],
    )  # fmt: skip
    listed = fit.strategies({"late": [0, 1], "if high": ["high0 == 1", "high1 == 1"]}, adjust="linear")
    long = cm.over_time("y ~ a", rows, period="start", **SATURATED)
    np.testing.assert_allclose(
        listed.params, long.strategies({"late": "start == 1", "if high": "high"}, adjust="linear").params, rtol=1e-6
    )
    with pytest.raises(cm.FormulaError, match=r"reads high1.*period 1"):
        fit.strategies({"never": 0, "peek": "high1 == 1"})


def test_followers_are_counted_and_few_are_named():
    data = cohort(300, 12, 6, events=True)
    fit = cm.over_time(data=data, **arguments(events=True))
    follows = (data.groupby("id").a.cummin() == 1) & (data.lost == 0)
    counted = fit.followers().query("strategy == 'always'").following
    assert counted.tolist() == follows.groupby(data.start).sum().tolist()
    with pytest.warns(cm.WeightWarning, match=r"Only \d+ people follow 'always' through period \d+"):
        fit.strategies(time=12, adjust="linear")
    with pytest.raises(cm.OverlapError, match="Nobody follows 'alternate' through period"):
        fit.strategies({"never": 0, "alternate": [0, 1] * 6}, time=12)


def test_a_strategy_without_events_keeps_an_upper_limit():
    data = cohort(500, 2, 8, events=True).assign(event=lambda d: d.event * (1 - d.a))
    fit = cm.over_time("Surv(start, stop, event) ~ v", data, id="id", treatment="a ~ 1")
    with pytest.warns(cm.WeightWarning, match="'always' have only 0 events by period 1"):
        always = fit.strategies(time=1).means().iloc[1]
    exact = binomtest(0, int(data.a[data.start == 0].sum())).proportion_ci().high
    assert (always["mean"], always.conf_high) == (0, pytest.approx(exact))


def test_a_treatment_that_never_stops():
    fit = cm.over_time(data=cohort(4000, 3, 7, events=False, absorbing=True), **arguments(events=False))
    found = fit.strategies(STRATEGIES)
    assert abs(found.params.iloc[0] - 3 * EFFECT_OF_A_PERIOD) < 3 * found.bse.iloc[0] < 0.6
    assert not found.warnings
    with pytest.raises(cm.OverlapError, match="never stopped"):
        fit.strategies({"never": 0, "while high": "l > 0"})


@pytest.mark.parametrize(
    ("strategies", "options", "message"),
    [
        (None, {}, "with time="),
        (None, {"time": 2.5}, "not the end of a period"),
        (None, {"time": 2, "adjust": LogisticRegression()}, "needs a regressor"),
        ({"only": 1}, {"time": 2}, "at least two"),
        ({"never": 0, "b": 2}, {"time": 2}, "must be 0, 1 or a condition"),
        ({"never": 0, "b": [1, 1]}, {"time": 2}, "each of 3 periods"),
        ({"never": 0, "b": "l"}, {"time": 2}, "true or false"),
        ({"never": 0, "b": "z < 0"}, {"time": 2}, "not in the weight models"),
        ({"never": 0, "b": "a == 1"}, {"time": 2}, r"write lag\(a\)"),
    ],
)
def test_wrong_strategies_say_what_to_write(strategies, options, message):
    fit = cm.over_time(data=cohort(200, 3, 0, events=True), **arguments(events=True))
    with pytest.raises(cm.InputError, match=message):
        fit.strategies(strategies, **options)


def test_strategies_need_shared_periods():
    data = cohort(200, 3, 0, events=True)
    late = pd.Series(np.arange(200) % 2)[data.id].to_numpy()
    fit = cm.over_time(data=data.assign(start=data.start + late, stop=data.stop + late), **arguments(events=True))
    with pytest.raises(cm.UnsupportedError, match="period 1 starts anywhere from 0 to 1"):
        fit.strategies(time=2)
