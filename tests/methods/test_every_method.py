"""Properties of all registered methods, read from their declarations."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from support import effect, same, study

import pycausalmargin as cm

NAMES = [*cm.METHODS, "margin"]
EXTRAS = {"bart": "stochtree", "cfr": "torch"}
OPTIONS = {
    "given": {"weights": "w"},
    "nearest": {"caliper": 0.2},
    "optimal": {"caliper": 0.2},
    "bart": {"draws": 60, "burn_in": 60, "trees": 30},
    "cfr": {"steps": 200, "width": 32},
}
TREATMENTS = {"binary": "t", "many": "arm", "dose": "dose"}
OUTCOMES = {"numeric": "y", "binary": "event", "survival": "Surv(time, status)"}
COVARIATES = "age + score + stage"


@pytest.fixture(params=NAMES)
def name(request, needs):
    if request.param in EXTRAS:
        needs(EXTRAS[request.param])
    return request.param


def declared(name, kind="binary"):
    return cm.METHODS[name if name != "margin" else "gbm" if kind == "dose" else "full"]


def run(name, data, outcome="y", **options):
    call = cm.att if "ATT" in declared(name).estimands else cm.ato
    return call(f"{outcome} ~ t | {COVARIATES}", data, name, **OPTIONS.get(name, {}), **options)


def test_runs_what_it_declares_and_refuses_the_rest(name):
    data = study(240)
    for kind, estimand, outcome in product(TREATMENTS, ("ATT", "ATC", "ATE", "ATO"), OUTCOMES):
        if kind == "dose" and estimand != "ATE":
            continue
        method, call = declared(name, kind), cm.dose_response if kind == "dose" else getattr(cm, estimand.lower())
        options = OPTIONS.get(name, {}) | ({"treated": "b", "reference": "a"} if kind == "many" else {})
        formula = f"{OUTCOMES[outcome]} ~ {TREATMENTS[kind]} | {COVARIATES}"
        if not (kind in method.treatments and estimand in method.estimands and outcome in method.outcomes):
            with pytest.raises(cm.UnsupportedError, match="It supports the estimands"):
                call(formula, data, name, **options)
            continue
        fit = call(formula, data, name, **options)
        assert np.isfinite(fit.params).all()
        assert name == "cfr" or (fit.bse > 0).all()
        assert fit.params.index[0] in str(fit.summary())
        e_values = fit.sensitivity().e_values
        np.testing.assert_array_equal(np.sign(np.log(e_values.risk_ratio).round(12)), np.sign(fit.params.round(12)))
        ratios = np.maximum(e_values.risk_ratio, 1 / e_values.risk_ratio)
        np.testing.assert_allclose(e_values.e_value, ratios + np.sqrt(ratios * (ratios - 1)))


def test_recovers_a_known_effect(name):
    fit = run(name, study(1500, seed=1))
    if name in ("unadjusted", "given"):
        assert effect(fit) > 1.7
    else:
        # With this much noise an efficient estimate has an SD near 0.06, and the crude one is off by 0.9.
        assert effect(fit) == pytest.approx(1, abs=0.25)


def test_row_order_does_not_matter(name, data):
    data = pd.concat([data, data.head(60).assign(y=lambda d: d.y + 1)], ignore_index=True)
    fit, other = run(name, data), run(name, data.sample(frac=1, random_state=0))
    same(fit, other, 1e-7)
    np.testing.assert_allclose(other.weights.sort_index(), fit.weights, rtol=1e-6, atol=1e-9)
    if not declared(name).uses_outcome and name not in ("nearest", "optimal"):  # pairs take one of two copies
        np.testing.assert_allclose(fit.weights[:60], fit.weights[400:], rtol=1e-9)


def test_units_and_reference_levels_do_not_matter(name, data):
    if "units" in declared(name).invariances:  # this includes how a two-valued column is coded
        data["stage"], coded = data.stage == "III", data.assign(stage=5 * (data.stage == "III"))
        same(run(name, data), run(name, coded), 1e-6)
        data = study()
    changed = data.assign(
        age=data.age * 365.25 + 7, score=data.score / 1000, stage=pd.Categorical(data.stage, ["III", "I", "II"])
    )
    same(run(name, data), run(name, changed), 1e-6)


def test_the_outcomes_units_scale_the_effect(name, data):
    assert effect(run(name, data.assign(y=1000 * data.y + 5))) == pytest.approx(
        1000 * effect(run(name, data)), rel=1e-6
    )


def test_outcome_is_unused_unless_declared(name, data):
    if declared(name).uses_outcome:
        with pytest.raises(cm.UnsupportedError, match="needs the outcome"):
            cm.design(f"t ~ {COVARIATES}", data, method=name)
        return
    fit = run(name, data)
    np.testing.assert_array_equal(fit.weights, run(name, data, "event").weights)
    plan = cm.design(f"t ~ {COVARIATES}", data, fit.glance().estimand[0], name, **OPTIONS.get(name, {}))
    same(plan.estimate("y"), fit, 1e-12)


def test_weights_have_mean_one_on_the_callers_index(name, data):
    data.index = [f"row {at % 150}" for at in range(400)]
    data.iloc[3, data.columns.get_loc("age")] = np.nan
    before, design = data.copy(), run(name, data).design
    pd.testing.assert_frame_equal(data, before)
    assert design.weights.index.equals(data.index)
    assert np.flatnonzero(design.weights.isna()).tolist() == [3]
    kept = design.kept.to_numpy()
    np.testing.assert_allclose(design.weights[kept].groupby(data.t.to_numpy()[kept]).mean(), 1)


@pytest.mark.parametrize("covariates", ["score", "I(age > 60) + I(score > 0)"])
def test_one_covariate_or_only_binary_ones(name, covariates):
    call = next(getattr(cm, each.lower()) for each in ("ATE", "ATT", "ATO") if each in declared(name).estimands)
    treatment, options = ("arm", {"treated": "b"}) if "many" in declared(name).treatments else ("t", {})
    fit = call(f"y ~ {treatment} | {covariates}", study(300), name, **OPTIONS.get(name, {}), **options)
    assert np.isfinite(fit.params).all()


@pytest.mark.parametrize("name", ["ipw", "aipw", "cbps", "ebal", "regression"])
def test_sampling_weights_act_as_repeated_rows(name, data):
    data["copies"] = 1 + np.arange(400) % 3
    repeated = data.loc[data.index.repeat(data.copies)]
    assert effect(run(name, data, sampling_weights="copies")) == pytest.approx(effect(run(name, repeated)), rel=1e-6)


@pytest.mark.parametrize("name", ["otci", "margin", "full", "gbm"])
def test_sampling_weights_move_the_population_and_clusters_widen_errors(name):
    data = study(1500)
    data["y"] += 2 * data.t * (data.stage == "I")
    data["w"] = np.where(data.stage == "I", 5, 1)
    treated = data[data.t == 1]
    fit = run(name, data, sampling_weights="w")
    assert abs(effect(fit) - 1 - 2 * np.average(treated.stage == "I", weights=treated.w)) < 3 * fit.bse.iloc[0]
    data["y"] += data.t * np.random.default_rng(0).normal(0, 2, 30)[data.site]
    assert run(name, data, cluster="site").bse.iloc[0] > 1.5 * run(name, data).bse.iloc[0]


def test_a_users_own_method(data):
    class Older(cm.Method):
        def weigh(self, sample, target):
            assert sample.outcome is None
            return cm.Weighting(sample.covariates.values[:, 0])

    means = [np.average(arm.y, weights=arm.age) for _, arm in data.groupby("t")]
    assert effect(cm.ate("y ~ t | age", data, Older())) == pytest.approx(means[1] - means[0])
    with pytest.raises(cm.ConvergenceError, match="non-negative"):
        cm.ate("y ~ t | score", data, Older())


@pytest.mark.parametrize("name", EXTRAS)
def test_a_missing_extra_gives_its_install_command(name, data, monkeypatch):
    monkeypatch.setitem(__import__("sys").modules, EXTRAS[name], None)
    with pytest.raises(cm.MissingExtraError, match=rf'pip install ".\[{name}\]"'):
        run(name, data)
