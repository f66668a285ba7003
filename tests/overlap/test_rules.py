import numpy as np
import pandas as pd
import pytest
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import LinearSVC, LinearSVR
from support import ROTTERDAM, by_name, dataset, reference

import pycausalmargin as cm
from pycausalmargin.models.machines import libsvm
from pycausalmargin.overlap.crump import optimal_bound


@pytest.mark.parametrize("case", reference("svm")["cases"], ids=by_name)
def test_dual_objectives_match_e1071(case):
    data = dataset(case["data"])
    terms = case["covariates"].replace("factor(", "").replace(")", "").split(" + ")
    coded = data[terms].astype({term: "category" for term in terms if f"factor({term})" in case["covariates"]})
    x = pd.get_dummies(coded, drop_first=True, dtype=float)
    x, y, kernel = (
        ((x - x.mean()) / x.std()).to_numpy(),
        data[case["treatment"]],
        case["kernel"].replace("radial", "rbf"),
    )
    for pair in case.get("pairs", [case]):
        is_dose = pair is case
        rows = (
            np.ones(len(y), bool)
            if is_dose
            else y.astype(str).isin([str(pair["positive"]), str(pair["negative"])]).to_numpy()
        )
        own = ((y - y.mean()) / y.std() if is_dose else y.astype(str) == str(pair["positive"])).to_numpy()[rows]
        tol = 1e-3 if kernel == "linear" else 1e-7  # a constant linear machine converges very slowly
        machine = libsvm(
            x[rows],
            own,
            np.ones(len(own)),
            kernel=kernel,
            gamma=1 / x.shape[1],
            cost=1,
            epsilon=0.1 if is_dose else None,
            tol=tol,
        )
        dual, gram = (
            machine.dual_coef_[0],
            pairwise_kernels(machine.support_vectors_, metric=kernel, filter_params=True),
        )
        gain = dual @ own[machine.support_] - 0.1 * np.abs(dual).sum() if is_dose else np.abs(dual).sum()
        assert gain - dual @ gram @ dual / 2 == pytest.approx(pair["dual_objective"], rel=1e-6)


@pytest.mark.parametrize(("at", "treatment"), [(0, "both"), (1, "arm")])
def test_the_papers_run_keeps_e1071s_support_vectors(at, treatment):
    rule = cm.Margin(kernel="rbf", loss="hinge", rule="support", pairs="union")
    plan = cm.design(f"{treatment} ~ {ROTTERDAM}", dataset("rotterdam"), "ATE", "unadjusted", overlap=rule)
    assert np.any([plan[name].kept for name in plan], axis=0).sum() == reference("svm")["formula_defaults"][at]["n_sv"]


def test_the_papers_run_for_a_dose():
    case, rule = reference("svm")["formula_defaults"][2], cm.Margin(kernel="rbf", loss="hinge", rule="support")
    formula = case["call"].split("svm(")[1].split(", data")[0]
    assert cm.design(formula, dataset("nhefs"), "dose", "unadjusted", overlap=rule).kept.sum() == case["n_sv"]


def scaled(data):
    x = data[["age", "score"]].to_numpy()
    return (x - x.mean(axis=0)) / x.std(axis=0)


def test_default_margin_is_liblinears_band(data):
    data["t"] = (data.score + data.w > 1.4) * 1
    score = (
        LinearSVC(intercept_scaling=1e3, dual=False, tol=1e-12)
        .fit(scaled(data), data.t)
        .decision_function(scaled(data))
    )
    band = cm.Margin(one_arm="keep")
    kept = cm.design("t ~ age + score", data, "ATE", "margin", overlap=band).kept
    assert 50 < kept.sum() < 350
    np.testing.assert_array_equal(kept, np.abs(score) < 1)
    with pytest.warns(cm.OverlapWarning, match="outside the margin"):
        kept = cm.design("t ~ age + score", data, "ATT", "margin", overlap=band).kept
    np.testing.assert_array_equal(kept, (data.t == 1) | (score > min(-1, score[data.t == 1].min())))
    assert cm.design("t ~ age + score", data, "ATC", "margin").kept[data.t == 0].all()


def test_att_keeps_a_control_beyond_its_lowest_treated_unit():
    x = np.linspace(-5, 5, 201)
    data = pd.DataFrame({"x": x, "t": (x > 0) | (np.arange(201) == 30)})
    assert np.flatnonzero(~cm.design("t ~ x", data, "ATT", "margin").kept).tolist() == list(range(29))


def test_dose_margin_keeps_the_rows_outside_the_tube(data):
    dose = (data.dose - data.dose.mean()) / data.dose.std(ddof=0)
    machine = LinearSVR(epsilon=0.1, loss="squared_epsilon_insensitive", dual=False, intercept_scaling=1e3, tol=1e-12)
    fitted = machine.fit(scaled(data), dose).predict(scaled(data))
    np.testing.assert_array_equal(
        cm.design("dose ~ age + score", data, "dose", "margin").kept, np.abs(dose - fitted) >= 0.1
    )
    central = cm.design("dose ~ age + score", data, "dose", "margin", overlap=cm.Margin(rule="fitted")).kept
    np.testing.assert_array_equal(central, pd.Series(fitted).rank().between(21, 380))
    with pytest.raises(cm.OverlapError, match="hard tube"):
        cm.design("dose ~ age + score", data.assign(dose=data.score + data.w / 20), "dose", "margin")


def test_radial_margin_finds_a_ring(data):
    radius = np.hypot(*scaled(data).T)
    data["t"] = (radius + data.w / 2 < 1.8) * 1
    for loss in ("squared_hinge", "hinge"):
        kept = cm.design("t ~ age + score", data, "ATE", "unadjusted", overlap=cm.Margin(kernel="rbf", loss=loss)).kept
        assert kept[np.abs(radius - 1.15) < 0.1].mean() > 0.8 > 0.2 > kept[radius < 0.4].mean()


def test_hull_distance_and_refusal():
    data = pd.DataFrame({"x": [0, 1, 2, 4, 5, 6.0], "t": [0, 0, 0, 1, 1, 1]})
    table = cm.design("t ~ x", data, method="unadjusted").relaxed_overlap()
    assert not table.hulls_meet[0]
    assert table.distance[0] == pytest.approx(2 / data.x.std(ddof=0))
    with pytest.raises(cm.OverlapError, match="convex hulls"):
        cm.design("t ~ x", data, method="margin")


def test_rotterdam_has_no_treated_node_negative_patient():
    with pytest.warns(cm.OverlapWarning, match="No row has hormon = 1 where nodes <= 0"):
        plan = cm.design(f"hormon ~ {ROTTERDAM}", dataset("rotterdam"), "ATE", overlap=cm.Margin(one_arm="keep"))
    assert "nodes <= 0" in list(plan.one_arm_regions().region)


@pytest.mark.parametrize("estimand", ["ATE", "ATT"])
def test_the_margin_leaves_out_rotterdams_node_negative_patients(estimand):
    data = dataset("rotterdam")
    with pytest.warns(cm.OverlapWarning, match=r"nodes <= 0 \(1,436 rows\).*left out of the margin"):
        kept = cm.design(f"hormon ~ {ROTTERDAM}", data, estimand, "margin").kept
    assert kept[data.nodes == 0].sum() <= (estimand == "ATT")  # the one control just beyond the treated may stay
    assert estimand == "ATE" or kept[data.hormon == 1].all()


@pytest.mark.parametrize("call", [cm.ate, cm.att])
def test_a_threshold_for_treatment_does_not_bias_the_margin(call):
    # Nobody at stage 0 is treated, and they live far longer. A straight band runs through them.
    rng = np.random.default_rng(0)
    stage, age = rng.integers(8, size=6000) * (rng.random(6000) < 0.6), rng.normal(size=6000)
    t = (stage > 0) & (rng.random(6000) < 1 / (1 + np.exp(0.5 - age)))
    data = pd.DataFrame(
        {"time": rng.exponential(np.exp(2 * (stage == 0) + 0.5 * t)), "t": t, "stage": stage, "age": age}
    )
    fit = call("Surv(time, time > 0) ~ t | stage + age", data, "margin", hazard="within_sets")
    assert abs(fit.params.iloc[0] + 0.5) < 3 * fit.bse.iloc[0]
    crossed = call(
        "Surv(time, time > 0) ~ t | stage + age",
        data,
        "margin",
        overlap=cm.Margin(one_arm="keep"),
        hazard="within_sets",
    )
    assert crossed.params.iloc[0] + 0.5 > 3 * crossed.bse.iloc[0]


def test_the_margin_keeps_treated_rows_that_no_control_resembles():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=600), "flag": np.arange(600) < 100})
    data["t"] = data.flag | (rng.random(600) < 0.4)
    assert cm.design("t ~ x + flag", data, "ATT", "margin").kept[data.t].all()
    assert not cm.design("t ~ x + flag", data, "ATE", "margin").kept[data.flag].any()


def test_crump_check_values():
    def cutoff(scores):
        return 0.5 - np.sqrt(0.25 - 1 / optimal_bound(1 / (scores * (1 - scores)), np.ones(len(scores))))

    assert cutoff(np.array([0.5, 0.5, 0.2, 0.01])) == pytest.approx(0.2)
    assert cutoff(np.linspace(0, 1, 200_001)[1:-1]) == pytest.approx(0.1018, abs=1e-4)


def test_fixed_cutoff_and_tree_rules_in_the_users_units(data):
    scores = cm.design("t ~ age + score", data, method="ipw").scores
    trimmed = cm.design("t ~ age + score", data, "ATE", "ipw", overlap=cm.Crump(cutoff=0.25))
    np.testing.assert_array_equal(trimmed.kept, scores.between(0.25, 0.75))
    assert "after trimming" in str(trimmed.summary())
    plan = cm.design("t ~ age + score", data, "ATE", "ipw", overlap=cm.Tree(cutoff=0.25))
    rules = plan.rules()
    assert (data.eval(" or ".join(f"({rule})" for rule in plan.diagnostics["rules"])) != plan.kept).sum() <= len(rules)
    assert rules.rows.sum() == len(data)
    assert (plan.kept == trimmed.kept).mean() > 0.85


def test_margin_sizes_centre_on_the_observed_size():
    plan = cm.design(f"hormon ~ {ROTTERDAM}", dataset("rotterdam"), "ATE", "margin")
    sizes = plan.margin_sizes(40).iloc[:, 0]
    assert sizes.quantile(0.1) < plan.kept.sum() < sizes.quantile(0.9)


def test_terms_made_constant_by_the_margin_are_dropped_and_named(data):
    data.loc[data.index[data.t == 0][:40], "stage"] = "IV"
    with pytest.warns(cm.DroppedTermWarning, match="constant among the rows kept: I"):
        cm.design("t ~ age + I(stage == 'IV')", data, "ATE", "ipw", overlap="crump")


@pytest.mark.parametrize(
    ("options", "message"), [({"overlap": "crump"}, "own overlap rule"), ({"kernel": "rbf"}, r"cm.Margin\(kernel")]
)
def test_margin_recipe_refuses_misplaced_options(data, options, message):
    with pytest.raises(cm.InputError, match=message):
        cm.att("y ~ t | age", data, "margin", **options)
