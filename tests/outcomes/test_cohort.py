"""Rates, missing outcomes, trimming, all pairs of arms, and people with several rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import PoissonRegressor
from support import effect, extension, reference_data, same, study

import pycausalmargin as cm

FORMULA = "y ~ t | age + score"


def test_a_rate_ratio_matches_weightit():
    case, data = extension("poisson_rate_ratio_ipw"), reference_data("survey")
    fit, fixed = (
        cm.ate("count ~ a | x1 + x2", data, "ipw", exposure="exposure", cov_type=kind) for kind in (None, "HC0")
    )
    expected = [case["coef"][1], case["se_m_estimation"][1], case["se_hc0"][1], *case["rates"]]
    np.testing.assert_allclose([*fit.params, *fit.bse, *fixed.bse, *fit.means()["mean"]], expected, 1e-6)
    same(cm.ate("count ~ a | . + offset(log(exposure))", data[["count", "a", "x1", "x2", "exposure"]], "ipw"), fit)
    in_months = cm.ate("count ~ a | x1 + x2 + offset(log(12 * exposure))", data, "ipw", measure="rate_difference")
    assert effect(in_months) == pytest.approx(np.diff(case["rates"])[0] / 12)


def test_one_regression_of_counts_is_poissons():
    data = reference_data("survey")
    theirs = PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-12)
    theirs.fit(data[["a", "x1", "x2"]], data["count"] / data.exposure, sample_weight=data.exposure)
    fit = cm.ate("count ~ a | x1 + x2", data, "regression", interactions=False, exposure="exposure")
    assert effect(fit) == pytest.approx(theirs.coef_[0])


@pytest.mark.parametrize("method", ["otci", "margin", "aipw", "regression"])
def test_corrected_rates_recover_their_ratio(method):
    data, rng = study(3000), np.random.default_rng(0)
    data["years"] = rng.exponential(np.exp(-data.score / 2))
    data["falls"] = rng.poisson(data.years * np.exp(0.5 * data.t + 0.7 * data.score))
    fit = cm.att("falls ~ t | age + score + stage", data, method, exposure="years")
    assert abs(effect(fit) - 0.5) < 3 * fit.bse.iloc[0] < 0.25


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("event ~ t | age", {"measure": "rate_ratio"}, "A rate needs exposure="),
        ("event ~ t | age", {"exposure": "score"}, "exposure must be positive"),
        ("y ~ t | age", {"exposure": "w"}, "not a count"),
        ("event ~ t | age + offset(w)", {}, r"offset\(log\(x\)\)"),
        ("event ~ t | age + offset(log(w))", {"exposure": "w"}, "Give the exposure once"),
        ("Surv(time, status) ~ t | age", {"exposure": "w"}, "is a time to event"),
        (FORMULA, {"method": "regression", "trim": 0.9}, "has no weights"),
        (FORMULA, {"trim": 5}, "between 0.5 and 1"),
        (FORMULA, {"censoring": "covariates"}, r"applies only to a Surv\(\) outcome"),
    ],
)
def test_refusals(data, formula, options, message):
    with pytest.raises(cm.InputError, match=message):
        cm.att(formula, data, **options)


def test_missing_outcomes_match_weightit():
    case = extension("nhefs_missing_outcome")
    formula = "wt82_71 ~ qsmk | " + case["call"].split('L <- "')[1].split('"')[0]
    fit, fixed = (
        cm.ate(formula, reference_data("nhefs_full"), "ipw", missing="weight", cov_type=kind) for kind in (None, "HC0")
    )
    expected = [case["weightit"][key][1] for key in ("coef", "se_m_estimation", "se_hc0")]
    np.testing.assert_allclose([*fit.params, *fit.bse, *fixed.bse], expected, 1e-6)
    assert fit.nobs == case["n"]


@pytest.mark.parametrize("method", ["otci", "margin", "ipw", "aipw", "regression"])
def test_weighting_for_missing_outcomes_keeps_the_population(method):
    data = study(6000)
    data["y"] += 2 * data.t * data.score
    truth = 1 + 2 * data.score[data.t == 1].mean()
    data["y"] = data.y.mask(np.random.default_rng(0).random(6000) < 1 / (1 + np.exp(1.5 - data.score)))
    weighted, dropped = (cm.att(f"{FORMULA} + stage", data, method, missing=rule) for rule in ("weight", "drop"))
    assert abs(effect(weighted) - truth) < 3 * weighted.bse.iloc[0] < truth - effect(dropped)


@pytest.mark.parametrize("method", ["ipw", "ebal", "otci", "full"])
def test_trim_caps_the_largest_weights(data, method):
    plain, trimmed = (cm.att(FORMULA, data, method, adjust="none", trim=trim) for trim in (None, 0.9))
    weights = plain.weights[data.t == 0]
    capped = weights.clip(upper=weights[weights > 0].quantile(0.9))
    np.testing.assert_allclose(trimmed.weights[data.t == 0], capped / capped.mean())
    assert trimmed.diagnostics["n_capped"] == (weights > capped * (1 + 1e-9)).sum() > 0
    assert effect(trimmed) == pytest.approx(
        data.y[data.t == 1].mean() - np.average(data.y[data.t == 0], weights=capped)
    )


def in_rows(people, length=0.5):
    rows = people.assign(id=people.index).loc[people.index.repeat(np.ceil(people.time / length).astype(int))]
    start = length * rows.groupby("id").cumcount().to_numpy()
    stop = np.minimum(start + length, rows.time)
    return rows.assign(start=start, stop=stop, status=rows.status * (stop == rows.time)).sample(frac=1, random_state=0)


@pytest.mark.parametrize("method", ["otci", "ipw"])
@pytest.mark.parametrize(("who", "one_row"), [({"id": "id"}, {}), ({"cluster": "id"}, {}), ({"cluster": "site"},) * 2])
def test_start_stop_rows_give_the_one_row_answer(data, method, who, one_row):
    rows, terms = in_rows(data), "t | ns(age, 2) + score"
    fit = cm.ate(f"Surv(start, stop, status) ~ {terms}", rows, method, **who)
    expected = cm.ate(f"Surv(time, status) ~ {terms}", data, method, **one_row)
    same(fit, expected, 1e-7)
    pd.testing.assert_frame_equal(fit.design.counts, expected.design.counts)
    np.testing.assert_allclose(fit.weights, expected.weights[rows.id], 1e-7)


def test_a_design_counts_people_too(data):
    rows = in_rows(data).reset_index(drop=True)
    rows.loc[rows.index[rows.id == 3][0], "age"] = np.nan
    fit = cm.design("t ~ age", rows, method="ipw", id="id").estimate("Surv(start, stop, status)")
    same(fit, cm.att("Surv(time, status) ~ t | age", data.drop(3), "ipw"))
    assert list(fit.design.counts[["rows_in", "missing"]].sum()) == [400, 1]
    with pytest.raises(cm.DataError, match="Give it id="):
        cm.design("t ~ score", rows, method="ipw", cluster="id").estimate("Surv(start, stop, status)")
    with pytest.warns(cm.ModelWarning, match="say who with id="):
        cm.att("Surv(start, stop, status) ~ t | score", rows, "ipw")


@pytest.mark.parametrize(
    ("column", "change", "message"),
    [
        ("t", lambda t: 1 - t, r"t changes between the rows of one person \(\d+\).*over_time"),
        ("score", lambda x: x + 1, "score changes"),
        ("start", lambda start: start + 0.1, "leave a gap"),
        ("start", lambda start: start - 0.1, "overlap"),
        ("status", lambda status: 1, "go on after an event"),
    ],
)
def test_rows_that_are_not_one_follow_up_are_refused(data, column, change, message):
    rows = in_rows(data).reset_index(drop=True)
    middle = rows.index[(rows.start == 0.5) & (rows.time > 1)][0]
    rows.loc[middle, column] = change(rows.loc[middle, column])
    with pytest.raises(cm.DataError, match=message):
        cm.att("Surv(start, stop, status) ~ t | score", rows, "ipw", id="id")


def test_censoring_may_have_terms_of_its_own(data):
    formula, data["status"] = "Surv(time, status) ~ t | age + score", data.status * (data.site > 10)
    same(*(cm.att(formula, data, "ipw", censoring=terms) for terms in ("covariates", "~ age + score")))
    assert effect(cm.att(formula, data, "ipw", censoring="~ site")) != effect(cm.att(formula, data, "ipw"))
