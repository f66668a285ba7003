import numpy as np
import pandas as pd
import pytest
from support import same

import pycausalmargin as cm


def columns(terms, data, **options):
    plan = cm.design(f"t ~ {terms}", data, method="unadjusted", **options)
    covariates = plan.plan.study.covariates
    return pd.DataFrame(covariates.values, data.index[plan.kept], covariates.names)


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    values = {"t": np.arange(40) % 2, "k": rng.integers(1, 9, 40), "x": rng.normal(size=40), "g": list("abcd") * 10}
    return pd.DataFrame(values).assign(**{"re.74": rng.uniform(1, 2, 40), "my col": rng.normal(size=40)})


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("I(k^2)", lambda d: d.k**2),
        ("I(x + k^2)", lambda d: d.x + d.k**2),
        ("I(-x^2)", lambda d: -(d.x**2)),
        ("I(k^-1^2)", lambda d: 1 / d.k),
        ("I(2 * k %% 3)", lambda d: 2 * (d.k % 3)),
        ("sqrt(k)", lambda d: d.k**0.5),
        ("log(re.74)", lambda d: np.log(d["re.74"])),
        ("np.log(k, base = 2)", lambda d: np.log2(d.k)),
        ("`my col`", lambda d: d["my col"]),
        ("I(k > 2 & x < 0 | k == 1)", lambda d: ((d.k > 2) & (d.x < 0)) | (d.k == 1)),
        ("I(!k > 2 & TRUE)", lambda d: d.k <= 2),
        ("I(g %in% c('a', \"c\"))", lambda d: d.g.isin(["a", "c"])),
        ("I(k %in% 2:4)", lambda d: d.k.between(2, 4)),
        ("ifelse(x > 0, log(x), 0)", lambda d: np.log(d.x.where(d.x > 0, 1))),
        ("scale(x)", lambda d: (d.x - d.x.mean()) / d.x.std()),
        ("I(x > median(x))", lambda d: d.x > d.x.median()),
        ("pmin(k, 4)", lambda d: d.k.clip(upper=4)),
    ],
)
def test_terms_follow_r(frame, term, expected):
    np.testing.assert_allclose(columns(term, frame).iloc[:, 0], expected(frame))


@pytest.mark.parametrize(
    ("terms", "names"),
    [
        ("(k + x)^2", ["k", "x", "k:x"]),
        ("k * x - k", ["x", "k:x"]),
        (". - g - re.74", ["k", "x", "my col"]),
        ("relevel(factor(g), ref = 'c') - 1", [f"relevel(factor(g), ref = 'c')[{g}]" for g in "abcd"]),
        ("as.factor(k > 4)", ["as.factor(k > 4)[False]", "as.factor(k > 4)[True]"]),
        ("x:g", [f"x:g[{g}]" for g in "abcd"]),
        (
            "poly(x, 2) + splines::ns(k, 2)",
            ["poly(x, 2)[1]", "poly(x, 2)[2]", "splines::ns(k, 2)[1]", "splines::ns(k, 2)[2]"],
        ),
    ],
)
def test_term_algebra(frame, terms, names):
    assert list(columns(terms, frame)) == names


def test_splines_match_r(frame):
    # ns(1:10, df = 3)[4, ] and bs(1:10, df = 4)[4, ] in R 4.5.3.
    data = pd.DataFrame({"t": np.arange(10) % 2, "x": np.arange(1, 11)})
    np.testing.assert_allclose(
        columns("ns(x, df = 3)", data).iloc[3], [-0.0142689462, 0.5428068386, -0.3618712257], atol=1e-9
    )
    np.testing.assert_allclose(
        columns("bs(x, df = 4)", data).iloc[3], [0.5185185185, 0.3703703704, 0.0740740741, 0.0000000000], atol=1e-9
    )
    assert columns("cr(x, df = 4)", frame).shape[1] >= 3


def test_dot_leaves_out_every_named_column(data):
    data = data[["y", "t", "age", "stage", "site", "w"]]
    options = {"method": "ipw", "cluster": "site", "sampling_weights": "w"}
    same(cm.att("y ~ t | .", data, **options), cm.att("y ~ t | age + stage", data, **options))


def test_missing_values_pass_through_terms(frame):
    frame.loc[2, "x"] = np.nan
    for term in ("I(x > 0)", "scale(x)", "center(x)", "poly(x, 2)", "ns(x, 2)", "I(x %in% c(1, 2) | x > 0)"):
        assert len(columns(term, frame)) == 39
    assert len(columns("ifelse(is.na(x), 0, x)", frame)) == 40
    assert columns("center(k) + x", frame).iloc[:, 0].mean() == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("x ~ t | log(k - 1)", r"log\(k - 1\) is infinite in \d+ rows"),
        ("x ~ t | sqrt(k - 3)", r"sqrt\(k - 3\) is not a number"),
        ("x ~ t | kk", "no column 'kk'. Did you mean 'k'"),
        ("x ~ t | K", "Did you mean 'k'"),
        ("x ~ t + k", "treatment must be one variable"),
        ("x ~ t | k | g", "Write the formula as"),
        ("x", "Write the formula as"),
        ("x ~ t | k +", "Cannot read"),
        ("x ~ t | k > 3", r"Wrap a calculation in I\(\)"),
        ("x ~ t | lgo(k)", "unknown function 'lgo'"),
        ("x ~ t | __import__('os')", "unknown function"),
        ("x ~ t | I(g == 'z')", "'z' is not among the levels"),
        ("x ~ t | log(g)", "needs numbers"),
        ("x ~ t | k + t:k", "contains the treatment"),
        ("x ~ t | k + I(x^2)", "outcome's column x"),
        ("x ~ k | g", r"factor\(k\).*dose_response"),
        ("g ~ t | k", "Say which is the event"),
    ],
)
def test_bad_formulas_are_explained(frame, formula, message):
    with pytest.raises(cm.InputError, match=message):
        cm.att(formula, frame, "ipw")


def test_estimate_refuses_an_outcome_that_the_design_saw_or_that_is_missing(data):
    with pytest.raises(cm.FormulaError, match="outcome's column y"):
        cm.design("t ~ .", data[["t", "age", "y"]], method="ipw").estimate("y")
    data.loc[3, "y"] = np.nan
    plan = cm.design("t ~ age", data, method="ipw")
    data["y"] = 0.0
    with pytest.raises(cm.DataError, match="y is missing for 1 rows"):
        plan.estimate("y")
