"""Analyses of sparse covariates, against the same data held dense."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge

import pycausalmargin as cm
from pycausalmargin.core import sparse
from pycausalmargin.frames import matrix

FORMULA = "y ~ t | . - time - event - dose - w - clinic - arm - sick"


def claims(n=1500, n_codes=110, n_levels=12, seed=0):
    rng = np.random.default_rng(seed)
    x, site = rng.normal(size=(n, 2)), rng.integers(0, n_levels, n)
    has = rng.random((n, n_codes)) < np.maximum(0.3 / np.arange(1, n_codes + 1), 0.03)
    risk = has @ rng.normal(0, 0.3, n_codes) + 0.4 * x[:, 0] + 0.3 * rng.normal(size=n_levels)[site]
    t = rng.random(n) < expit(0.6 * risk - 0.3)
    columns = {
        "y": t + risk + x[:, 1] ** 2 + (x[:, 0] > 1) + rng.normal(size=n), "t": t.astype(int),
        "sick": rng.random(n) < expit(risk), "time": rng.exponential(np.exp(-risk)), "event": rng.random(n) < 0.7,
        "dose": risk + rng.normal(0, 3, n), "w": rng.uniform(0.5, 2, n), "clinic": rng.integers(0, 40, n),
        "arm": np.where(rng.random(n) < 0.33, 2, t), "site": pd.Categorical(site),
    }  # fmt: skip
    codes = {f"c{j}": has[:, j].astype(bool if j % 2 else np.int8) for j in range(n_codes)}
    return pd.DataFrame({**columns, **codes, "age": 60 + 10 * x[:, 0], "x": x[:, 1]})


DATA = claims()


def formula(outcome="y", treatment="t"):
    return f"{outcome} ~ {treatment} | . - y - t{FORMULA.split('.')[1]}"


def is_sparse(fit):
    return isinstance(fit.design.plan.study.covariates.values, sparse.SparseMatrix)


def agree(monkeypatch, run, tolerance=1e-7, *, may_copy=False):
    with monkeypatch.context() as patch:
        patch.setattr(matrix, "_sparse_columns", lambda *_: {})
        dense = run()
    if not may_copy:  # a few columns, or a few rows, may be copied
        monkeypatch.setattr(sparse, "MOST_COPIED_CELLS", 60_000)
    fit = run()
    assert is_sparse(fit) and not is_sparse(dense)
    np.testing.assert_allclose([fit.params, fit.bse], [dense.params, dense.bse], rtol=tolerance)
    assert list(map(str, fit.design.plan.warnings)) == list(map(str, dense.design.plan.warnings))
    pd.testing.assert_frame_equal(fit.balance(), dense.balance(), atol=10 * tolerance, rtol=0)
    return fit, dense


@pytest.mark.parametrize("verb", [cm.att, cm.ate])
@pytest.mark.parametrize("method", ["otci", "ipw", "ebal", "full", "margin"])
def test_no_dense_copy_and_the_same_answer(monkeypatch, method, verb):
    agree(monkeypatch, lambda: verb(FORMULA, DATA, method))


@pytest.mark.parametrize(
    ("method", "outcome", "treatment", "options"),
    [
        ("otci", "y", "t", {"sampling_weights": "w", "cluster": "clinic"}),
        ("otci", "y", "factor(arm)", {}),
        ("otci", "sick", "t", {}),
        ("otci", "Surv(time, event)", "t", {}),
        ("aipw", "sick", "t", {}),
        ("ipw", "y", "factor(arm)", {}),
        ("ipw", "Surv(time, event)", "t", {}),
        ("ipw", "sick", "t", {"overlap": "crump"}),
        ("ebal", "y", "t", {"moments": 2}),
        ("nearest", "y", "t", {}),
    ],
)
def test_options(monkeypatch, method, outcome, treatment, options):
    verb = cm.att if method == "nearest" else cm.ate
    agree(monkeypatch, lambda: verb(formula(outcome, treatment), DATA, method, **options))


@pytest.mark.parametrize(
    ("method", "outcome", "options"),
    [
        ("cbps", "y", {}),
        ("regression", "y", {"interactions": False}),
        ("regression", "Surv(time, event)", {}),
        ("otci", "y", {"calibrate": False, "adjust": "none"}),
        ("full", "y", {"distance": "mahalanobis"}),
        ("ipw", "y", {"overlap": "tree"}),
        ("ipw", "y", {"overlap": cm.Margin(kernel="rbf")}),
        ("ipw", "y", {"classifier": LogisticRegression(solver="newton-cholesky")}),
        ("ipw", "y", {"adjust": Ridge()}),
    ],
)
def test_other_methods_take_a_dense_copy_or_refuse_by_name(monkeypatch, method, outcome, options):
    def run():
        return cm.att(formula(outcome), DATA.iloc[:1000], method, **options)

    agree(monkeypatch, run, may_copy=True)
    monkeypatch.setattr(sparse, "MOST_COPIED_CELLS", 60_000)
    with pytest.raises(
        cm.SizeLimitError,
        match=r"(cbps|regression|calibrate=False|mahalanobis|tree|rbf|ipw|cross-fitted).* needs .* 60,000 cells",
    ):
        run()


def test_too_many_arms_for_the_columns_are_refused():
    data = pd.DataFrame({"y": np.arange(4000.0), "arm": np.arange(4000) % 19, "site": np.arange(4000) % 700})
    with pytest.raises(cm.SizeLimitError, match="ipw is limited to 12,000 arms times covariate columns"):
        cm.ate("y ~ factor(arm) | factor(site)", data, "ipw")


def test_effect_by(monkeypatch):
    fit, dense = agree(monkeypatch, lambda: cm.att(FORMULA, DATA))
    np.testing.assert_allclose(fit.effect_by("age + c3").bse, dense.effect_by("age + c3").bse, rtol=1e-7)


def test_tables(monkeypatch):
    fit, dense = agree(monkeypatch, lambda: cm.att(FORMULA, DATA, "ipw"))
    pd.testing.assert_frame_equal(fit.balance(binary="raw"), dense.balance(binary="raw"))
    pd.testing.assert_frame_equal(fit.table_one(), dense.table_one())
    assert str(fit.summary()) == str(dense.summary())


@pytest.mark.parametrize(("outcome", "adjust"), [("y", "linear"), ("Surv(time, event)", "none")])
def test_a_dose(monkeypatch, outcome, adjust):
    agree(monkeypatch, lambda: cm.dose_response(formula(outcome, "dose"), DATA, "ipw", adjust=adjust), may_copy=True)


@pytest.mark.parametrize("missing", ["drop", "indicator"])
def test_pandas_sparse_columns_with_missing_values(monkeypatch, missing):
    plain = DATA.assign(c2=DATA.c2.mask(DATA.index % 50 == 0), c4=DATA.c4.astype("float32"))
    held = plain.astype(
        {
            name: pd.SparseDtype(plain[name].dtype, plain[name].dtype.type(0))
            for name in plain.filter(regex=r"c\d|^t$|age")
        }
    )
    fit = agree(monkeypatch, lambda: cm.att(FORMULA, held, "ipw", missing=missing))[0]
    by_hand = plain.dropna() if missing == "drop" else plain.fillna({"c2": 0}).assign(unknown=plain.c2.isna())
    expected = cm.att(FORMULA, by_hand, "ipw")
    np.testing.assert_allclose([fit.params, fit.bse], [expected.params, expected.bse], rtol=1e-9)


def test_constant_repeated_and_one_arm_codes_are_named():
    data = DATA.assign(never=0, again=DATA.c7, treated_only=DATA.t * (DATA.index % 10 == 0))
    fit = cm.att(FORMULA, data, adjust="none")
    said = " ".join(map(str, fit.design.plan.warnings))
    assert is_sparse(fit)
    assert "constant: never" in said and "earlier terms: again" in said and "where treated_only = 1" in said
    with pytest.raises(cm.OverlapError, match="none has treated_only = 1"):
        cm.att(FORMULA, data, "ebal")
    with pytest.raises(cm.OverlapError, match="Separation: treated_only"):
        cm.att(FORMULA, data, "ipw")


def test_a_margin_refuses_arms_that_many_codes_separate():
    data = DATA.iloc[:400].assign(t=lambda own: own.filter(regex=r"^c\d\d$").iloc[:, :15].any(axis=1).astype(int))
    with pytest.raises(cm.OverlapError, match="convex hulls"):
        cm.att(FORMULA, data, "margin")


def test_the_default_ignores_row_order_and_how_codes_are_written():
    fit = cm.att(FORMULA, DATA)
    assert fit.balance().diff_after.abs().max() < 0.05
    shuffled = cm.att(FORMULA, DATA.sample(frac=1, random_state=0))
    recoded = cm.att(FORMULA, DATA.assign(**{name: 1 + 2 * DATA[name] for name in DATA.filter(regex=r"^c\d")}))
    assert not is_sparse(recoded)
    for other in (shuffled, recoded):
        np.testing.assert_allclose([other.params, other.bse], [fit.params, fit.bse], rtol=1e-6)


@pytest.mark.parametrize("method", ["otci", "ipw", "margin"])
def test_saving(tmp_path, method):
    data = DATA.astype({"c0": pd.SparseDtype(np.int8, 0), "c20": pd.SparseDtype(float), "c21": pd.SparseDtype(bool)})
    fit = cm.att(FORMULA, data, method)
    fit.save(tmp_path / "fit")
    loaded = cm.load(tmp_path / "fit")
    assert is_sparse(loaded) and str(loaded.summary()) == str(fit.summary())
    pd.testing.assert_frame_equal(loaded.balance(), fit.balance())
    pd.testing.assert_frame_equal(
        loaded.to_frame()[["c0", "c20", "c21"]], fit.to_frame()[["c0", "c20", "c21"]], check_dtype=False
    )
    np.testing.assert_allclose(loaded.design.estimate("y").bse, fit.bse, rtol=1e-9)


def test_memory_stays_far_below_the_dense_matrix():
    data = claims(40_000, 200, 200)
    cm.att(FORMULA, DATA, "ipw")
    tracemalloc.start()
    fit = cm.att(FORMULA, data, "ipw")
    fit.balance(), fit.table_one()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40_000 * 400 * 8 / 2
