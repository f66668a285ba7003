import numpy as np
import pandas as pd
import pytest
from support import LALONDE, ROTTERDAM, by_name, dataset, reference, same

import pycausalmargin as cm


@pytest.mark.parametrize("case", reference("matching")["cases"], ids=by_name)
def test_optimum_matches_optmatch(case):
    fit = cm.att(case["formula"], dataset(case["data"]), "full", **case["options"])
    assert fit.diagnostics["total_distance"] == pytest.approx(case["lp_optimum"], rel=1e-8)
    assert list(fit.design.counts["used"]) == [case["matched_controls"], case["matched_treated"]]


@pytest.mark.parametrize("case", reference("matching")["estimates"], ids=by_name)
def test_estimates_from_matchit_sets(case):
    data, call = dataset("lalonde").assign(sets=case["subclass"]), getattr(cm, case["estimand"].lower())
    fit, fixed = (call("re78 ~ treat", data, "given", sets="sets", cov_type=kind) for kind in (None, "HC0"))
    expected = [case["estimate"], case["se_cluster"], case["se_cluster_unadjusted"]]
    np.testing.assert_allclose([*fit.params, *fit.bse, *fixed.bse], expected, 1e-8)
    np.testing.assert_allclose(fit.weights[data.treat == 0][:10], case["control_weights_first10"], 1e-8)


def test_stratified_cox_from_matchit_sets():
    case = reference("matching")["stratified_cox"]
    data = dataset("rotterdam").query("nodes > 0").assign(sets=case["subclass"])
    fit = cm.att("Surv(dtime, death) ~ hormon", data, "given", sets="sets", hazard="within_sets")
    np.testing.assert_allclose([*fit.params, *fit.bse], [case["coef"], case["se"]], 1e-8)
    assert "within matched sets" in str(fit.summary())


@pytest.mark.parametrize("options", [{}, {"distance": "mahalanobis", "caliper": 3}, {"exact": "married"}])
def test_shuffling_changes_neither_margin_nor_sets(options):
    data = dataset("lalonde")
    fit, other = (
        cm.att(f"re78 ~ treat | {LALONDE}", d, "margin", **options) for d in (data, data.sample(frac=1, random_state=1))
    )
    pd.testing.assert_series_equal(fit.design.kept, other.design.kept.sort_index())
    pd.testing.assert_series_equal(fit.design.matched_sets, other.design.matched_sets.sort_index())
    same(fit, other)


def test_infeasible_limit_names_stratum_and_limit():
    with pytest.raises(cm.OverlapError, match=r"max_controls=3 is infeasible in the stratum married = 1.*35 treated"):
        cm.design(f"treat ~ {LALONDE}", dataset("lalonde"), method="full", exact="married", max_controls=3)


def test_unmatched_rows_are_counted_and_change_the_label():
    with pytest.warns(cm.OverlapWarning, match="2 rows of the target population are unmatched"):
        fit = cm.att(f"re78 ~ treat | {LALONDE}", dataset("lalonde"), "full", caliper=0.1)
    assert list(fit.design.counts["unmatched"]) == [65, 2]
    assert "among matched rows" in str(fit.summary())
    assert fit.design.matched_sets.notna().sum() == fit.nobs == len(fit.to_frame()) == 547


def test_categories_alone_give_the_stratified_estimate_and_its_error():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.integers(3, size=3000)})
    data["t"] = rng.binomial(1, 0.2 + 0.2 * data.x)
    data["y"] = data.x + data.t * data.x + rng.normal(size=3000)
    fit, saturated = (cm.att("y ~ t | factor(x)", data, method) for method in ("full", "ipw"))
    assert fit.diagnostics["n_sets"] == 3
    assert fit.params.iloc[0] == pytest.approx(saturated.params.iloc[0])
    assert fit.bse.iloc[0] == pytest.approx(saturated.bse.iloc[0], rel=0.01)


def test_limits_spread_ties_evenly():
    data = pd.DataFrame({"t": [1] * 10 + [0] * 30, "s": 0.0})
    sets = cm.design("t ~ 1", data, method="full", distance="s", max_controls=8).matched_sets
    assert set(sets.value_counts()) == {4}


def test_one_treated_unit_borrows_a_variance(data):
    fit = cm.att("y ~ t | age + score", data.assign(t=np.arange(400) == 7), "full", distance="mahalanobis")
    assert fit.bse.iloc[0] > 0.9 * data.y.std()


def test_many_arms_are_matched_in_pairs_with_a_joint_covariance():
    data = dataset("rotterdam")
    fit = cm.ate(f"Surv(dtime, death) ~ arm | {ROTTERDAM}", data, "margin")
    assert len(fit.params) == 6
    pair = cm.ate(f"Surv(dtime, death) ~ arm | {ROTTERDAM}", data[data.arm.isin(["chemo", "both"])], "margin")
    assert fit.params["both vs chemo"] == pytest.approx(pair.params["both vs chemo"])
    cov = fit.cov_params()
    assert cov.loc["both vs none", "both vs chemo"] > 0.3 * fit.bse["both vs none"] * fit.bse["both vs chemo"]
    assert cov.loc["chemo vs none", "both vs hormon"] == 0
    assert np.linalg.eigvalsh(cov).min() > 0
    with pytest.raises(cm.UnsupportedError, match="6 comparisons"):
        _ = fit.design.weights
    assert fit.design["both vs chemo"].kept.sum() == pair.nobs
