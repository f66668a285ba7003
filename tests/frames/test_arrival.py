"""Data as other programs' files and readers leave them."""

import datetime
import io
import pickle
import re
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from support import dataset, same

import pycausalmargin as cm
from pycausalmargin.diagnostics.missing_codes import far_codes
from pycausalmargin.frames.arrival import unpack_data

FORMULA = "y ~ t | age + score"


def fit(data, formula=FORMULA, **options):
    return cm.att(formula, data, "ipw", **options)


def code_warnings(call):
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        call()
    return [str(found.message) for found in seen if "code for missing" in str(found.message)]


@pytest.mark.parametrize(
    ("formula", "column", "code", "dtype"),
    [
        (FORMULA, "age", 999, float),
        (FORMULA, "age", -9, float),
        (FORMULA, "y", 999.9, np.float32),
        ("y ~ t | ns(age, 3)", "age", 998, float),
        ("Surv(time, status) ~ t | age", "time", 99, float),
        ("y_dose ~ dose | age", "dose", -99, float),
    ],
)
def test_missing_codes_are_named(data, formula, column, code, dtype):
    verb = cm.dose_response if "dose" in formula else cm.att
    assert not code_warnings(lambda: verb(formula, data, "unadjusted"))
    data[column] = data[column].where(data.index > 1, code).astype(dtype)
    (message,) = code_warnings(lambda: verb(formula, data, "unadjusted"))
    assert message.startswith(f"{column} is {code} in 2 of 400 rows")


def test_codes_that_a_term_deals_with_are_not_named(data):
    data["site"] = data.site.mod(3).where(data.index > 30, 99)
    assert not code_warnings(lambda: fit(data, "y ~ t | factor(site)"))
    assert not code_warnings(lambda: fit(data, "y ~ t | ifelse(site == 99, 0, site)"))


def test_several_codes_and_short_scales():
    scale = np.arange(200) % 5 + 1.0
    assert far_codes(np.append(scale, [7, 9])) == [7, 9]
    assert far_codes(np.append(scale * 20, [-8, -9, 997, 999])) == [-8, -9, 997, 999]
    assert far_codes(np.append(np.arange(18.0, 91), 99)) == []


def test_skewed_data_rarely_look_coded():
    rng = np.random.default_rng(0)
    draws = [
        lambda n: rng.lognormal(3, 1.5, n).round(),
        lambda n: rng.pareto(1.2, n).round(),
        lambda n: rng.negative_binomial(1, 0.5, n),
        lambda n: rng.normal(20, 8, n).round(),
    ]
    flagged = [bool(far_codes(draw(n) * 1.0)) for draw in draws for n in (50, 200, 2000) for _ in range(200)]
    assert np.mean(flagged) < 0.005
    for name in ("nsw_cps", "rotterdam", "nhefs"):
        numbers = dataset(name).select_dtypes("number")
        assert [column for column in numbers if far_codes(numbers[column].to_numpy(float))] == []


def test_sas_zeros_and_bytes(data):
    read = data.assign(stage=data.stage.str.encode("utf8")).replace({"status": {0: 2.0**-260}, "t": {0: 2.0**-260}})
    formula = "Surv(time, status) ~ t | age + I(stage == 'II')"
    same(fit(read, formula), fit(data, formula))


@pytest.mark.parametrize("term", ["I(h >= 5.7)", "I(h %in% c(5.3, 5.7))", "cut(h, c(0, 5.3, 9))", "I(10 * h > 53)"])
def test_float32_is_read_as_typed(data, term):
    data["h"] = np.array([5.1, 5.3, 5.7, 6.2])[data.site % 4]
    same(fit(data.astype({"h": np.float32}), f"y ~ t | {term}"), fit(data, f"y ~ t | {term}"))


def test_long_identifiers_never_pass_through_floats(needs, data):
    polars, arrow = needs("polars"), needs("pyarrow")
    ids = [None, *(10**16 + int(site) for site in data.site[1:])]
    expected, rest = fit(data[1:], cluster="site"), data[["y", "t", "age", "score"]]
    for frame in (
        rest.assign(site=pd.Series(ids, dtype=object)),
        rest.assign(site=[value and Decimal(value) for value in ids]),
        rest.assign(site=pd.Series(ids, dtype="int64[pyarrow]")),
        polars.from_pandas(rest).with_columns(site=polars.Series(ids)),
        arrow.table(rest).append_column("site", arrow.array(ids)),
    ):
        same(fit(frame, cluster="site"), expected)
    with pytest.raises(cm.DataError, match="site holds identifiers as floats"):
        fit(data.assign(site=data.site + 1e16), cluster="site")


def test_a_polars_categorical_does_not_follow_row_order(needs, data):
    polars = needs("polars")
    for descending in (True, False):
        frame = polars.from_pandas(data).sort("arm", descending=descending).cast({"arm": polars.Categorical})
        same(cm.ate("y ~ arm | age", frame, "ipw"), cm.ate("y ~ arm | age", data, "ipw"))


@pytest.mark.parametrize("label_is_used", [True, False])
def test_partly_labelled_numbers_are_refused(data, tmp_path, label_is_used):
    data["age"] = data.age.clip(50, 70).astype(int)
    data.to_stata(tmp_path / "d.dta", value_labels={"age": {70 if label_is_used else 99: "top"}})
    read = pd.read_stata(tmp_path / "d.dta")
    for term in ("age", "as.numeric(age)", "log(age)"):
        with pytest.raises(cm.DataError, match=r"age holds numbers as categories.*convert_categoricals=False"):
            fit(read, f"y ~ t | {term}")
    same(*(cm.att("y ~ t | factor(age)", frame, "regression") for frame in (read, data)))


def test_misread_files_are_explained(data):
    with pytest.raises(cm.FormulaError, match=r'not split into columns. Read it with sep=";"'):
        fit(pd.read_csv(io.StringIO(data.to_csv(sep=";"))))
    with pytest.raises(cm.DataError, match="rule under the header"):
        fit(pd.concat([pd.DataFrame("-", [0], data.columns), data.astype(str)]))
    with pytest.raises(cm.DataError, match="how an accent is stored"):
        fit(data.assign(stage=data.stage.map({"I": "caf\u00e9", "II": "cafe\u0301", "III": "tea"})), "y ~ t | stage")


@pytest.mark.parametrize("dtype", [object, "datetime64[s]"])
def test_the_last_date(data, dtype):
    dates = [datetime.date(9999, 12, 31), *(datetime.date(1950, 1, 1) + datetime.timedelta(a) for a in data.age[1:])]
    data["born"] = np.array(dates, dtype=dtype)
    (message,) = code_warnings(lambda: cm.att("y ~ t | born", data, "unadjusted"))
    assert message.startswith("born is 9999-12-31 in 1 of")


def test_odd_names_under_the_dot_and_a_bracketed_bar(data):
    odd = data[["y", "t", "age", "score"]].rename(columns={"age": "it`s \\ age", "score": ""})
    same(fit(odd, "y ~ (t | .)"), fit(data))
    assert "it`s \\ age" in fit(odd, "y ~ t | .").balance().index


def test_a_logical_without_its_margin_is_a_factor(data):
    data["old"] = data.age > 60
    same(fit(data, "y ~ t | score:old"), fit(data, "y ~ t | score:factor(old)"))


def test_breaks_at_quantiles_leave_no_row_without_a_bin(data):
    term = "cut(score, quantile(score, c(0, 0.5, 1)))"
    same(
        fit(data, f"y ~ t | {term}"),
        fit(data.assign(high=data.score > data.score.median()).drop(data.score.idxmin()), "y ~ t | high"),
    )


def test_a_status_with_labels(data):
    formula, expected = "Surv(time, st) ~ t | age", fit(data, "Surv(time, status) ~ t | age")
    for labels in (["alive", "Died"], ["censored", "a relapse"]):
        same(fit(data.assign(st=pd.Categorical(np.array(labels)[data.status])), formula), expected)
    data["st"] = np.array(["in care", "moved"])[data.status]
    with pytest.raises(cm.DataError) as caught:
        fit(data, formula)
    same(fit(data, re.search(r"as in (.*)\.$", str(caught.value))[1] + " ~ t | age"), expected)


def test_a_duration_prints_its_unit(data):
    data["time"] = pd.to_timedelta(data.time, "W")
    assert "time in days" in str(fit(data, "Surv(time, status) ~ t | age").summary())


def test_a_dose_basis_is_evaluated_between_the_doses(data):
    data["dose"] = np.array([0, 1, 2, 5, 10])[data.site % 5]
    data["y"] = np.minimum(data.dose, 2)
    curve = cm.dose_response("y ~ bs(dose, degree=1, knots=2)", data, "unadjusted")
    np.testing.assert_allclose(pickle.loads(pickle.dumps(curve)).curve([0.5, 3.5, 7.5]).estimate, [0.5, 2, 2])
    quartic = cm.dose_response("I(dose2^4) ~ poly(dose, 4)", data.assign(dose2=data.dose), "unadjusted")
    np.testing.assert_allclose(quartic.curve([3.5, 7.5]).estimate, [3.5**4, 7.5**4])


@pytest.mark.parametrize(("name", "others"), [(".imp", [".id"]), ("_mi_m", ["_mi_id"]), ("_Imputation_", [])])
def test_stacked_imputations_are_split(data, name, others):
    frames = [data.assign(score=data.score + shift * data.w) for shift in range(3)]
    stacked = pd.concat([frame.assign(**{name: at}, **dict.fromkeys(others, 1)) for at, frame in enumerate(frames)])
    for found, expected in zip(unpack_data(stacked, {}), frames[1:], strict=True):
        pd.testing.assert_frame_equal(found, expected)
    assert len(unpack_data(stacked[stacked[name] == 1], {})) == len(data)
