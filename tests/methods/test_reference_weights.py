"""Agreement with WeightIt and cobalt."""

import numpy as np
import pytest
from scipy.interpolate import CubicSpline
from scipy.stats import norm
from support import LALONDE, ROTTERDAM, by_name, dataset, reference

import pycausalmargin as cm

MEASURES = {"log_risk_ratio": "ratio", "log_odds_ratio": "odds_ratio"}
NHEFS = "sex + race + age + factor(education) + smokeintensity + smokeyrs + factor(exercise) + factor(active) + wt71"
CASES = [case for case in reference("weights")["cases"] if case["estimand"] != "slope"]


def values(stored):
    return list(stored.values()) if isinstance(stored, dict) else [stored]


@pytest.mark.parametrize("case", CASES, ids=by_name)
def test_estimates_errors_and_weights(case):
    options = dict(case["options"])
    options |= {"measure": MEASURES.get(options.pop("scale", None)), "treated": options.pop("focal", None)}
    call, data = getattr(cm, case["estimand"].lower()), dataset(case["data"])
    method = case["method"].replace("glm", "ipw")
    fit, fixed = (
        call(case["formula"], data, method, cov_type=kind, **options)
        for kind in ("CR1" if "cluster" in options else None, "HC0")
    )
    # WeightIt fits its multinomial model by BFGS, to about 2e-5.
    tolerance = 1e-4 if isinstance(case["estimate"], dict) else 1e-6
    np.testing.assert_allclose(fit.params, values(case["estimate"]), tolerance)
    np.testing.assert_allclose(fit.bse, values(case["se"]), tolerance)
    np.testing.assert_allclose(fixed.bse, values(case["se_hc0"]), tolerance)
    np.testing.assert_allclose(fit.design.ess[list(case["ess"])], values(case["ess"]), tolerance)
    if "control_weights_first10" in case:
        ratios = fit.weights[data.treat == 0][:10] / case["control_weights_first10"]
        np.testing.assert_allclose(ratios, ratios.mean(), tolerance)


def test_normal_dose_weights():
    case = reference("weights")["other"][0]
    fit = cm.dose_response(case["formula"], dataset("nhefs"), "ipw", cov_type="HC0")
    np.testing.assert_allclose(
        [*fit.params, *fit.bse, *fit.design.ess], [case["estimate"], case["se_hc0"], case["ess"]], 1e-6
    )
    ratios = fit.weights[:10] / case["weights_first10"]
    np.testing.assert_allclose(ratios, ratios.mean(), 1e-6)


def test_experimental_difference():
    case, fit = reference("weights")["other"][2], cm.ate("re78 ~ treat", dataset("nsw"), "unadjusted")
    np.testing.assert_allclose([*fit.params, *fit.bse], [case["estimate"], case["se_hc0"]], 1e-9)


@pytest.mark.parametrize("case", reference("balance")["cases"], ids=by_name)
def test_balance(case):
    data, treatment = dataset(case["data"]), "qsmk" if case["data"] == "nhefs" else "treat"
    terms = {
        "lalonde": LALONDE,
        "nhefs": NHEFS,
        "nsw_cps": "age + educ + black + hisp + marr + nodegree + re74 + re75",
    }[case["data"]]
    options = {"estimand": case["estimand"], "sampling_weights": "sw" if "sampling" in case["name"] else None}
    plan = cm.design(f"{treatment} ~ {terms}", data, method="ipw", **options)
    # cobalt's table starts with the score, and shows NHEFS's factors as their codes.
    shown = f"{treatment} ~ score + {terms.replace('factor', '')}"
    given = cm.design(shown, data.assign(score=plan.scores), method="ipw", scores="score", **options)
    table = given.balance(binary=case["binary"])
    names = [name.replace("[", "_").rstrip("]") for name in table.index[1:]]
    assert names == case["variable"][1:]
    for column in table:
        np.testing.assert_allclose(table[column], np.array(case[column], dtype=float), 1e-6, 1e-9, err_msg=column)


def test_balance_of_many_arms():
    case = reference("balance")["multi_category"]
    table = cm.design(f"arm ~ {ROTTERDAM}", dataset("rotterdam"), "ATE", "ipw").balance()
    for column in ("diff_before", "diff_after", "ks_before", "ks_after"):
        np.testing.assert_allclose(table[column], case[f"max_{column}"], 2e-4)  # the multinomial fit, as above


def test_balance_of_a_dose():
    case, data = reference("balance")["continuous"], dataset("nhefs")
    dose, fitted = data.smkintensity82_71, cm.design(f"smkintensity82_71 ~ {NHEFS}", data, "dose", "ipw").scores
    spread, grid = (dose - fitted).std(ddof=0), np.linspace(dose.min(), dose.max(), 50)
    numerator = CubicSpline(grid, norm.pdf(grid[:, None], fitted, spread).mean(axis=1))(dose)  # WeightIt's
    data["w"] = numerator / norm.pdf(dose, fitted, spread)
    table = cm.design(
        f"smkintensity82_71 ~ {NHEFS.replace('factor', '')}", data, "dose", "given", weights="w"
    ).balance()
    np.testing.assert_allclose(table.correlation_before, case["correlation_before"], 1e-9)
    np.testing.assert_allclose(
        table.correlation_after, case["correlation_after"], atol=1e-5
    )  # the spline's ends differ
