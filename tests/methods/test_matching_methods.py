"""Nearest, optimal, coarsened exact and subclass matching."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from support import LALONDE, REFERENCE, dataset, effect, reference, same, study

import pycausalmargin as cm

FORMULA = "y ~ a | x1 + x2 + x3 + b + g"
STUDY = "y ~ t | age + score + stage"
CASES = {case["name"]: case for case in reference("extensions")["cases"]}
DESIGNS = {
    "nearest": cm.Nearest(caliper=0.2),
    "reuse": cm.Nearest(ratio=2, replace=True),
    "optimal": cm.Optimal(ratio=2, caliper=0.2),
    "cem": cm.CEM(bins=4),
    "subclass": cm.Subclass(n_subclasses=4),
}


@pytest.fixture
def cohort():
    return pd.read_csv(REFERENCE / "matching.csv")


def pairs_of(design):
    comparison = design.plan.comparisons[0]
    return comparison.rows[comparison.weighting.pairs]


def stored_pairs(case):
    rows = zip(case["treated_rows"], case["matches"], strict=True)
    return sorted([row - 1, partner - 1] for row, partners in rows for partner in partners if partner)


def check_estimate(fit, case, cohort):
    assert effect(fit) == pytest.approx(case["estimate"], abs=1e-6)
    assert list(fit.design.counts["used"]) == [case["n_controls"], case["n_treated"]]
    weights = fit.weights[fit.design.kept & (cohort.a == 0)]
    np.testing.assert_allclose(weights[:10], case["control_weights_first10"], 1e-6)


@pytest.mark.parametrize(
    ("case", "method"),
    [
        (CASES["nearest_1to1"], cm.Nearest(distance="probability")),
        (CASES["nearest_1to2_caliper"], cm.Nearest(ratio=2, caliper=0.2)),
        (CASES["nearest_1to2_caliper"], cm.Nearest(ratio=2, caliper={"score": 0.2, "x1": 100})),
        (CASES["nearest_1to2_replacement"], cm.Nearest(distance="probability", ratio=2, replace=True, order="data")),
        (CASES["nearest_mahalanobis"], cm.Nearest(distance="mahalanobis", order="data")),
        (CASES["nearest_exact"], cm.Nearest(distance="probability", exact=["b", "g"])),
        (CASES["optimal_pair"]["mahalanobis"], cm.Optimal(distance="mahalanobis")),
    ],
)
def test_pairs_estimates_and_errors_equal_matchits(case, method, cohort):
    fit = cm.att(FORMULA, cohort, method)
    assert sorted(pairs_of(fit.design).tolist()) == stored_pairs(case)
    check_estimate(fit, case, cohort)
    assert fit.bse.iloc[0] == pytest.approx(case.get("se_cluster") or case["se_cluster_set_and_unit"], abs=1e-6)
    if "total_distance" in case:
        assert fit.diagnostics["total_distance"] == pytest.approx(case["total_distance"], abs=1e-6)


def test_optimal_pairs_on_a_score_use_matchits_controls(cohort):
    case, fit = CASES["optimal_pair"], cm.att(FORMULA, cohort, "optimal")
    assert fit.diagnostics["total_distance"] == pytest.approx(case["total_distance"], abs=1e-6)
    assert set(pairs_of(fit.design)[:, 1]) == {partner for _, partner in stored_pairs(case)}
    check_estimate(fit, case, cohort)
    # Several pairings of those rows are optimal, so the error is compared on MatchIt's.
    cohort["pair"] = pd.Series({row: at for at, pair in enumerate(stored_pairs(case)) for row in pair})
    assert cm.att(FORMULA, cohort, "given", sets="pair").bse.iloc[0] == pytest.approx(case["se_cluster"], abs=1e-6)


@pytest.mark.parametrize(
    ("case", "call", "formula", "method"),
    [
        (CASES["cem"]["sturges_att"], cm.att, "y ~ a | x1 + x2 + b", cm.CEM()),
        (CASES["cem"]["chosen_bins_ate"], cm.ate, FORMULA, cm.CEM(bins={"x1": "q4", "x2": 3, "x3": [1, 2.5]})),
        (CASES["subclass"]["att"], cm.att, FORMULA, cm.Subclass()),
        (CASES["subclass"]["ate"], cm.ate, FORMULA, cm.Subclass(n_subclasses=5)),
    ],
)
def test_strata_and_estimates_equal_matchits(case, call, formula, method, cohort):
    fit = call(formula, cohort, method)
    ours, theirs = fit.design.matched_sets, pd.Series(case["subclass"])
    np.testing.assert_array_equal(pd.factorize(ours)[0], pd.factorize(theirs)[0])
    check_estimate(fit, case, cohort)
    if "cuts" in case:
        np.testing.assert_allclose(fit.diagnostics["cuts"], case["cuts"][1:-1], atol=1e-6)


def test_subclasses_get_the_stratified_error(cohort):
    fit = cm.ate(FORMULA, cohort, "subclass", n_subclasses=5)
    cells = cohort.groupby([fit.design.matched_sets, "a"]).y.agg(["mean", "var", "size"]).unstack()
    shares = cells["size"].sum(axis=1) / len(cohort)
    within = shares**2 @ (cells["var"] / cells["size"]).sum(axis=1)
    between = shares @ (cells["mean"][1] - cells["mean"][0] - effect(fit)) ** 2 / len(cohort)
    # The sandwich also takes the noise out of the between term, and has small-sample factors: under 1% together.
    assert fit.bse.iloc[0] == pytest.approx(np.sqrt(within + between), rel=0.01)


def test_a_reused_control_counts_once_in_the_error():
    # Twenty controls each serve 10 treated rows with no noise, so the estimate is minus a mean of 20 outcomes.
    y = np.random.default_rng(0).normal(size=20)
    data = pd.DataFrame({"t": [0] * 20 + [1] * 200, "s": np.arange(220) % 20, "y": np.append(y, np.zeros(200))})
    options = {"distance": "s", "replace": True, "cov_type": "HC0"}
    assert cm.att("y ~ t", data, "nearest", **options).bse.iloc[0] == pytest.approx(y.std() / np.sqrt(20))
    clustered = cm.att("y ~ t", data.assign(row=np.arange(220)), "nearest", cluster="row", **options)
    assert clustered.bse.iloc[0] == pytest.approx(y.std() / np.sqrt(20), rel=0.01)  # G / (G - 1) for 220 clusters


@pytest.mark.parametrize("distance", ["logit", "mahalanobis"])
@pytest.mark.parametrize("name", ["nearest", "optimal", "full"])
def test_named_calipers_and_exact_hold_in_every_set(name, distance, data):
    data = data.rename(columns={"score": "lab"})[["t", "age", "lab", "stage", "w"]]
    formula, options = "t ~ age + lab + stage", {"distance": distance, "exact": "stage"}
    log_odds = logit(cm.design(formula, data, method="full").scores)
    design = cm.design(formula, data, method=name, caliper={"score": 0.3, "age": 2, "w": 0.5}, **options)
    rows = data.assign(log_odds=log_odds, set=design.matched_sets).dropna()
    pairs = rows[rows.t == 1].merge(rows[rows.t == 0], on="set")
    assert len(pairs) > 50 and (pairs.stage_x == pairs.stage_y).all()
    assert (pairs.age_x - pairs.age_y).abs().max() == 2
    assert 0.45 < (pairs.w_x - pairs.w_y).abs().max() <= 0.5
    assert 0.25 < (pairs.log_odds_x - pairs.log_odds_y).abs().max() / log_odds.std() <= 0.3


def test_a_gap_equal_to_the_caliper_is_allowed_despite_rounding():
    data = pd.DataFrame({"t": [1, 0, 1, 0], "s": [0, 0, 1, 1], "dose": [0.8, 0.7, 1.1, 1.0]})
    assert cm.design("t ~ 1", data, method="nearest", distance="s", caliper={"dose": 0.1}).kept.all()


def test_the_dot_keeps_columns_that_calipers_and_bins_name(cohort):
    for method in (cm.Nearest(caliper={"x1": 1}), cm.CEM(bins={"x1": 2, "x2": 2})):
        same(cm.att("y ~ a | .", cohort, method), cm.att(FORMULA, cohort, method))


@pytest.mark.parametrize("method", [*DESIGNS.values(), cm.Nearest(distance="mahalanobis"), cm.Nearest(order="random")])
def test_shuffling_tied_rows_changes_nothing(method, data):
    data = data.assign(age=data.age.round(-1), score=data.score.round())
    fit, other = (cm.att(STUDY, rows, method) for rows in (data, data.sample(frac=1, random_state=0)))
    same(fit, other)
    pd.testing.assert_series_equal(fit.weights, other.weights.sort_index())


@pytest.mark.parametrize(
    "method", [cm.Nearest(), cm.Nearest(replace=True), cm.Nearest(distance="mahalanobis"), cm.Optimal()]
)
def test_data_sorted_by_outcome_do_not_bias_the_choice_among_ties(method):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.integers(3, size=4000), "y": np.sort(rng.normal(size=4000))})
    data["t"] = rng.binomial(1, 0.05 + 0.1 * data.x)
    fit = cm.att("y ~ t | x", data, method)
    assert abs(effect(fit)) < 3 * fit.bse.iloc[0] < 0.2
    assert list(fit.design.counts["used"]) == [data.t.sum()] * 2


@pytest.mark.parametrize("method", [cm.Nearest(caliper=0.2), cm.Optimal(ratio=2, caliper=0.2), cm.CEM()])
def test_the_atc_mirrors_the_att(method, cohort):
    assert effect(cm.atc(FORMULA, cohort.assign(a=1 - cohort.a), method)) == pytest.approx(
        -effect(cm.att(FORMULA, cohort, method))
    )


def test_order_decides_who_gets_a_contested_control():
    data = pd.DataFrame({"t": [1, 1, 1, 0], "s": [2.0, 1, 3, 2.2]})
    for order, winner in (("largest", 2), ("smallest", 1), ("data", 0)):
        design = cm.design("t ~ 1", data, method="nearest", distance="s", caliper=9, order=order)
        assert pairs_of(design).tolist() == [[winner, 3]]


def test_values_on_a_cut_go_up_in_any_units():
    data = pd.DataFrame({"t": [0, 1] * 5, "x": np.repeat([0, 1, 2, 3, 6], 2)})
    for x, bins in ((data.x, 3), (data.x * 0.1 + 0.7, 3), (data.x, {"x": [2, 6]})):
        sets = cm.design("t ~ x", data.assign(x=x), method="cem", bins=bins).matched_sets
        assert sets[::2].tolist() == [1, 1, 2, 2, 3]
    assert cm.design("t ~ x", data, method="cem", bins=0).diagnostics["n_sets"] == 5


def test_more_strata_than_an_integer_can_number():
    x = np.random.default_rng(0).normal(size=(50, 30))
    data = pd.DataFrame(np.vstack([x, x])).add_prefix("x").assign(t=np.repeat([0, 1], 50))
    sets = cm.design("t ~ .", data, method="cem").matched_sets.to_numpy()
    assert len(set(sets)) == 50 and (sets[:50] == sets[50:]).all()


@pytest.mark.parametrize("method", [cm.Nearest(caliper=0.01), cm.Nearest(caliper=0.01, replace=True), cm.CEM()])
def test_unmatched_treated_rows_change_the_label_and_counts(method, cohort):
    with pytest.warns(cm.OverlapWarning, match="rows of the target population are unmatched"):
        fit = cm.att(FORMULA, cohort, method)
    assert "among matched rows" in str(fit.summary())
    assert fit.design.counts["unmatched"].iloc[1] == (~fit.design.kept & (cohort.a == 1)).sum() > 0
    assert "among matched rows" not in str(cm.att(FORMULA, cohort, "nearest").summary())


@pytest.mark.parametrize("name", DESIGNS)
def test_works_with_overlap_rules_corrections_outcomes_and_tables(name):
    data, method = study(600), DESIGNS[name]
    for options in ({"overlap": "margin"}, {"overlap": "crump"}, {"overlap": "tree"}, {"adjust": "linear"},
                    {"adjust": "flexible"}, {"cluster": "site", "sampling_weights": "w"}):  # fmt: skip
        fit = cm.att(STUDY, data, method, **options)
        assert abs(effect(fit) - 1) < 4 * fit.bse.iloc[0]
    fit = cm.att("Surv(time, status) ~ t | age + score + stage", data, method)
    assert abs(effect(fit) + 0.5) < 4 * fit.bse.iloc[0]
    assert len(fit.to_frame()) == fit.nobs
    assert fit.design.balance().diff_after.abs().max() < 0.3


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"method": "nearest", "ratio": 3}, cm.OverlapError, "Too few controls.*needs 555 with treat = 0.*are 429"),
        ({"method": "optimal", "estimand": "ATC"}, cm.OverlapError, "Too few controls.*needs 429 with treat = 1"),
        ({"method": "nearest", "ratio": 500, "replace": True}, cm.OverlapError, "Too few controls.*needs 500"),
        ({"method": "nearest", "exact": "treat"}, cm.OverlapError, r"No pair of rows is allowed by exact"),
        ({"method": "optimal", "caliper": {"treat": 0.5}}, cm.OverlapError, r"No pair of rows is allowed by caliper"),
        ({"method": "nearest", "caliper": {"agee": 2}}, cm.InputError, "agee.*Did you mean 'age'"),
        ({"method": "full", "caliper": {"race": 1}}, cm.DataError, "race"),
        ({"method": "nearest", "caliper": {"age": -1}}, cm.InputError, "The caliper on age must be"),
        ({"method": "nearest", "caliper": [0.2, 2]}, cm.InputError, "Name each part of caliper"),
        ({"method": "nearest", "estimand": "ATE"}, cm.UnsupportedError, "estimands ATC, ATT"),
        ({"method": "subclass", "n_subclasses": 60}, cm.OverlapError, r"Subclass \d+ of 60.*no row with treat = 0"),
        ({"method": "subclass", "distance": "mahalanobis"}, cm.InputError, "Subclasses need a score"),
        ({"method": "cem", "bins": {"agee": 3}}, cm.InputError, "bins names 'agee'.*Did you mean 'age'"),
        ({"method": "cem", "bins": [30, 40]}, cm.InputError, "Cuts belong to one covariate"),
    ],
)
def test_impossible_requests_name_their_cause(options, error, message):
    with pytest.raises(error, match=message):
        cm.design(f"treat ~ {LALONDE}", dataset("lalonde"), **options)


def test_no_shared_stratum_is_an_error(cohort):
    with pytest.raises(cm.OverlapError, match="None of the 600 strata holds both arms"):
        cm.att(FORMULA, cohort, "cem", bins=0)


@pytest.mark.parametrize(
    ("loose", "tight"),
    [(cm.Nearest(caliper=0.2), cm.Nearest(caliper=0.02)), (cm.Subclass(n_subclasses=4), cm.Subclass(n_subclasses=40))],
)
def test_a_gap_in_the_score_that_biases_the_estimate_is_named(loose, tight, recwarn):
    data = study(5000)
    with pytest.warns(cm.BalanceWarning, match=r"still differ by 0\.\d+ SDs in the score"):
        biased = cm.att(STUDY, data, loose)
    assert effect(biased) - 1 > 2 * biased.bse.iloc[0]
    for fit in (cm.att(STUDY, data, tight), cm.att(STUDY, data, loose, adjust="linear")):
        assert abs(effect(fit) - 1) < 3 * fit.bse.iloc[0]
    recwarn.clear()
    cm.att(STUDY, data, tight)
    assert not [found for found in recwarn if found.category is cm.BalanceWarning]
