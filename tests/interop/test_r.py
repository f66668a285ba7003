"""The same analyses from Python, through rpy2, and from the R package."""

import os
import subprocess

import numpy as np
import pandas as pd
import pytest
from support import dataset, same

import pycausalmargin as cm

TERMS = "age + meno + size + grade + I(nodes^2) + log1p(er)"
ANALYSES = [
    ("att", f"pgr ~ hormon | {TERMS}", "otci"),
    ("att", f"Surv(dtime, death) ~ hormon | {TERMS}", "margin"),
    ("ate", f"Surv(dtime, death) ~ arm | {TERMS}", "margin"),
    ("dose_response", f"death ~ pgr | {TERMS}", "margin"),
    ("dose_response", "death ~ splines::ns(age, df = 3) | size + grade", "ipw"),
]
# Integer, logical, character, factor and double NAs.
READ = """d <- read.csv("{path}", na.strings = "")
    d$meno <- d$meno == 1; d$grade <- factor(d$grade); d$er <- as.double(d$er)
    d$arm <- factor(d$arm, c("none", "chemo", "hormon", "both")); stopifnot(is.integer(d$age), is.character(d$size))"""


@pytest.fixture(scope="module")
def holed(tmp_path_factory):
    data, path = (
        dataset("rotterdam").astype({"size": object, "grade": "category"}).convert_dtypes(),
        tmp_path_factory.mktemp("r") / "d.csv",
    )
    for row, column in enumerate(["age", "meno", "size", "grade", "er", "hormon", "arm", "death"]):
        data.loc[row, column] = None
    data.to_csv(path, index=False)
    return data.assign(meno=data.meno == 1), READ.format(path=path)


@pytest.fixture
def r(needs):
    needs("rpy2.robjects")
    from rpy2 import robjects

    return robjects.r


@pytest.mark.parametrize(("verb", "formula", "method"), ANALYSES)
def test_rpy2_agrees_with_python(r, holed, verb, formula, method):
    data, read = holed
    call, frame = getattr(cm, verb), r(f"{read}; d")
    expected, fit = call(formula, data, method), call(r(formula), frame, method)
    same(fit, expected, 1e-10)
    assert list(fit.params.index) == list(expected.params.index)
    assert fit.nobs == expected.nobs


def test_r_package_agrees_with_python(holed):
    if not os.environ.get("REQUIRE_EXTRAS"):
        pytest.skip("needs the installed R package; set REQUIRE_EXTRAS to run it")
    data, read = holed
    calls = "; ".join(f'show({verb}({formula}, d, "{method}"))' for verb, formula, method in ANALYSES)
    show = 'show <- function(fit) cat(sprintf("%.17g", c(coef(fit), sqrt(diag(vcov(fit))))), "\\n")'
    output = subprocess.run(
        ["Rscript", "-"],
        input=f"library(causalmargin); {read}; {show}; {calls}",
        capture_output=True,
        text=True,
        check=True,
    )
    for line, (verb, formula, method) in zip(output.stdout.splitlines(), ANALYSES, strict=True):
        fit = getattr(cm, verb)(formula, data, method)
        np.testing.assert_allclose(np.array(line.split(), dtype=float), [*fit.params, *fit.bse], 1e-10)


@pytest.mark.parametrize("from_r", [True, False])
def test_exports_go_straight_into_coxph_and_lm(r, holed, from_r):
    data = r(f"{holed[1]}; d") if from_r else holed[0]
    fit = cm.att(r(ANALYSES[1][1]), data, "margin", hazard="within_sets")
    cox = r("library(survival); function(d) coef(coxph(Surv(dtime, death) ~ hormon + strata(matched_set), d))")
    assert cox(fit.to_r())[0] == pytest.approx(fit.params.iloc[0], abs=1e-7)
    plan = cm.design("hormon ~ age + size", data, method="ebal")
    assert r("function(d) coef(lm(pgr ~ hormon, d, weights = weights))")(plan.to_r())[1] == pytest.approx(
        plan.estimate("pgr").params.iloc[0]
    )
    pd.testing.assert_series_equal(plan.to_frame().age.astype(float), holed[0].age[plan.kept].astype(float))


def test_r_errors_become_ours(r):
    with pytest.raises(cm.FormulaError, match=r"no column 'wtt'\. Did you mean 'wt'"):
        cm.att("mpg ~ am | wtt", r("mtcars"))
    assert cm.att("mpg ~ am | qsec", r("mtcars"), "ipw", cluster="cyl").weights.index[0] == "Mazda RX4"
