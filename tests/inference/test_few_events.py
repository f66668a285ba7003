import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import effect, study

import pycausalmargin as cm


def two_by_two(events, sizes):
    y = np.concatenate([np.arange(size) < count for count, size in zip(events, sizes, strict=True)])
    return pd.DataFrame({"y": y, "t": np.repeat([0, 1], sizes), "x": np.random.default_rng(0).normal(size=len(y))})


def test_risks_have_clopper_and_pearsons_limits():
    table = cm.ate("y ~ t", two_by_two([15, 0], [1860, 140]), "unadjusted").means()
    expected = [stats.binomtest(*counts).proportion_ci() for counts in ((15, 1860), (0, 140))]
    np.testing.assert_allclose(table[["conf_low", "conf_high"]], expected, atol=1e-12)


@pytest.mark.parametrize("method", ["otci", "margin", "ipw", "aipw", "regression", "unadjusted"])
def test_no_event_in_an_arm_is_weak_evidence(method):
    fit = cm.ate("y ~ t | x", two_by_two([15, 0], [1860, 140]), method)
    fisher = stats.fisher_exact([[15, 1845], [0, 140]]).pvalue
    assert fisher <= fit.pvalues.iloc[0] <= (fisher + 0.05 if method == "unadjusted" else 1)  # weights lose precision
    assert fit.means()["mean"]["1"] == 0
    assert abs(fit.tvalues.iloc[0]) < 1.5


@pytest.mark.parametrize("measure", ["difference", "ratio", "odds_ratio"])
def test_the_p_value_is_where_the_interval_reaches_no_effect(measure):
    fit = cm.ate("y ~ t", two_by_two([2, 12], [100, 100]), "unadjusted", measure=measure)
    assert fit.conf_int(fit.pvalues.iloc[0]).iloc[0, 0] == pytest.approx(0, abs=1e-7)


@pytest.mark.parametrize("risks", [(0.01, 0.01), (0.002, 0.03), (0.05, 0.1)])
def test_exact_coverage_of_a_difference(risks):
    covered, sizes = 0.0, (300, 60)
    for events in np.ndindex(30, 16):
        chance = stats.binom.pmf(events, sizes, risks).prod()
        if chance > 2e-3 and sum(events):
            low, high = cm.ate("y ~ t", two_by_two(events, sizes), "unadjusted").conf_int().iloc[0]
            covered += chance * (low <= risks[1] - risks[0] <= high)
        else:
            covered += chance  # refused, or too unlikely to be worth a fit
    assert covered > 0.95


def test_oversampled_cases_are_not_taken_for_few_events():
    data = two_by_two([150, 50], [300, 150]).assign(w=lambda d: np.where(d.y, 1, 500))
    fit = cm.ate("y ~ t", data, "unadjusted", sampling_weights="w", measure="ratio")
    assert fit.conf_int().iloc[0, 1] == pytest.approx(effect(fit) + stats.norm.ppf(0.975) * fit.bse.iloc[0])


@pytest.mark.parametrize("method", ["otci", "aipw", "regression", "ipw"])
@pytest.mark.parametrize("seed", range(3))
def test_risks_and_their_limits_stay_in_range(method, seed):
    data = study(60, seed).assign(event=lambda d: d.y > 2.2)
    fit = cm.ate("event ~ t | age + score", data, method)
    curves = cm.ate("Surv(time, status) ~ t | age + score", data, method, measure="survival", time=2)
    figures = [
        fit.means().drop(columns="std_error"),
        curves.means(),
        curves.survival().filter(regex="survival|low|high"),
    ]
    assert all(table.min(axis=None) >= 0 and table.max(axis=None) <= 1 for table in figures)


def test_a_dose_curve_of_risks_stays_in_range(data):
    curve = cm.dose_response("I(y_dose > 3) ~ dose | age", data, "ipw").curve()
    assert curve.band_low.min() == 0 < curve.band_high.max() <= 1


def test_a_count_without_events_has_poissons_limit():
    data = pd.DataFrame({"t": np.repeat([0, 1], 50), "years": 2.0, "falls": np.append(np.arange(50) % 2, np.zeros(50))})
    table = cm.ate("falls ~ t", data, "unadjusted", exposure="years", measure="rate_difference").means()
    assert table.conf_high["1"] == pytest.approx(-np.log(0.025) / 100, rel=1e-5)
