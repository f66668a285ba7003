"""Each option is honoured or refused, and the result is labelled as what it estimates."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from support import effect, study

import pycausalmargin as cm

FORMULA = "y ~ t | age + score + stage"


def test_given_weights_of_zero_leave_the_population():
    data = study(4000)
    data["given"] = cm.att(FORMULA, data, "ipw").weights * (data.score < 0)
    fit = cm.att(FORMULA, data, "given", weights="given", adjust="linear")
    alone = cm.att(FORMULA, data[(data.score < 0) | (data.t == 0)], "given", weights="given", adjust="linear")
    assert [effect(fit), fit.bse.iloc[0]] == pytest.approx([effect(alone), alone.bse.iloc[0]])
    assert effect(fit) == pytest.approx(1, abs=0.2)
    assert "all rows with" not in str(fit.summary())


def test_given_sets_may_be_missing(data):
    data["set"] = cm.att(FORMULA, data, "full").design.matched_sets
    partly = data.assign(set=data.set.mask(data.set % 3 == 0))
    options = {"sets": "set", "weights": "w", "adjust": "linear"}
    fit, alone = (cm.ato(FORMULA, each, "given", **options) for each in (partly, partly.dropna()))
    assert effect(fit) == pytest.approx(effect(alone))


def test_regression_averages_a_varying_effect_over_the_target():
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000)
    t = rng.binomial(1, expit(1.5 * x - 1))
    data = {"x": x, "t": t, "y": x + t * (1 + x)}
    assert effect(cm.att("y ~ t | x", data, "regression")) == pytest.approx(1 + x[t == 1].mean())
    assert effect(cm.ate("y ~ t | x", data, "regression")) == pytest.approx(1 + x.mean())
    single = cm.att("y ~ t | x", data, "regression", interactions=False)
    assert effect(single) == pytest.approx(np.linalg.lstsq(np.column_stack([t, x, t * 0 + 1]), data["y"])[0][0])
    assert "coefficient" in str(single.summary())


def test_a_conditional_hazard_ratio_is_the_weighted_cox_coefficient(data, needs):
    data["time"] += data.index / 1e6
    fit = cm.att("Surv(time, status) ~ t | age + score", data, "ipw", hazard="conditional")
    odds = fit.design.scores / (1 - fit.design.scores)
    frame = data[["time", "status", "t", "age", "score"]].assign(w=np.where(data.t, 1, odds))
    theirs = needs("lifelines").CoxPHFitter().fit(frame, "time", "status", weights_col="w", robust=True)
    assert effect(fit) == pytest.approx(theirs.params_["t"], abs=1e-5)


@pytest.mark.parametrize("formula", ["y ~ dose | age", "Surv(time, status) ~ t | age"])
def test_an_estimate_hook_is_refused_where_it_would_be_ignored(data, formula):
    @dataclass(frozen=True, kw_only=True)
    class Own(cm.Method):
        treatments: ClassVar = frozenset({"binary", "dose"})
        has_own_model: ClassVar = True
        adjust: ClassVar = "linear"

        def estimate(self, *arguments):
            raise AssertionError

    with pytest.raises(cm.UnsupportedError):
        (cm.dose_response if "dose" in formula else cm.ate)(formula, data, Own())


def test_one_comparison_of_a_design_can_be_resampled(data):
    part = cm.design("arm ~ age + score", data, "ATE", "ipw", overlap="crump")["b vs a"]
    resampled = part.estimate("y_arm", cov_type="bootstrap", n_boot=100)
    assert resampled.params.index.tolist() == ["b vs a"]
    assert resampled.bse.iloc[0] == pytest.approx(part.estimate("y_arm").bse.iloc[0], rel=3 / np.sqrt(2 * 100))


def test_the_tuning_plot_is_of_the_comparison_named(data):
    fit = cm.ate("y_arm ~ arm | age + score", data, "gbm", overlap="crump")
    for name in fit.design.comparisons:
        drawn = fit.plot("tuning", comparison=name).child_axes[1].lines[0].get_ydata()
        np.testing.assert_array_equal(drawn, fit.design[name].diagnostics["path"][:, 1])


def test_gbm_grows_trees_as_deep_as_asked():
    data = study(2000)
    theirs = HistGradientBoostingClassifier(
        max_depth=10, max_leaf_nodes=None, max_iter=3, min_samples_leaf=10, l2_regularization=1.0
    )
    x = data[["age", "score"]].round(1)
    ours = cm.design("t ~ age + score", data.assign(**x), "ATT", "gbm", depth=10, trees=3).scores
    assert np.corrcoef(ours, theirs.fit(x, data.t).predict_proba(x)[:, 1])[0, 1] > 0.99


def test_a_learner_gets_named_columns_in_their_own_units(data):
    def older(frame):
        assert frame.age.mean() > 50
        assert not frame.age.is_monotonic_increasing or len(frame) < 200  # rows to predict may come in order
        return frame[["age"]]

    learner = make_pipeline(make_column_transformer((FunctionTransformer(older), ["age"])), LinearRegression())
    named = cm.att("y ~ t | age + score", data, "given", weights="w", adjust=learner)
    assert effect(named) == pytest.approx(
        effect(cm.att("y ~ t | age", data, "given", weights="w", adjust="linear")), 0.1
    )


def test_a_classifier_never_sees_the_label_of_the_row_that_it_scores():
    # A row's neighbours are rows of other folds, so among identical rows its score cannot tell its arm.
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": np.repeat(np.arange(200), 4), "t": rng.binomial(1, 0.5, 800)})
    scores = cm.design("t ~ x", data, "ATE", "ipw", classifier=KNeighborsClassifier(20)).scores
    assert abs(np.corrcoef(scores, data.t)[0, 1]) < 3 / np.sqrt(800)


@pytest.mark.parametrize("ipm", ["wasserstein", "mmd", "linear"])
def test_cfrs_distances(needs, ipm):
    from pycausalmargin.methods.cfr import _imbalance

    torch = needs("torch")
    first, second = torch.eye(2)[[0, 0]], torch.eye(2)[[1, 1]]
    right = {"wasserstein": np.sqrt(2), "mmd": 2 - 2 / np.e, "linear": 2}[ipm]
    assert _imbalance(torch, first, second, ipm).item() == pytest.approx(right, rel=1e-5)
    fit = cm.att(FORMULA, study(1500), "cfr", ipm=ipm, steps=200, width=32)
    assert effect(fit) == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("method", ["dcb", "arb"])
def test_a_method_that_reads_every_outcome_refuses_missing_ones(data, method):
    with pytest.raises(cm.UnsupportedError, match="needs y in every row"):
        cm.att(FORMULA, data.assign(y=data.y.mask(data.index < 40)), method, missing="weight")
