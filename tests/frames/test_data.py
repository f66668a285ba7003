from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from support import effect, same

import pycausalmargin as cm

FORMULA = "y ~ t | age + score + stage"


def fit(data, formula=FORMULA, **options):
    return cm.att(formula, data, "ipw", **options)


@pytest.mark.parametrize(
    "convert",
    [
        lambda d: d.convert_dtypes(),
        lambda d: d.astype(object),
        lambda d: d.to_dict("list"),
        lambda d: d.assign(age=d.age.map(Decimal), stage=pd.Categorical(d.stage, ["0", "III", "II", "I"])),
        lambda d: d.assign(age=pd.Timestamp("2000-01-01", tz="UTC") + pd.to_timedelta(d.age, "D")),
        lambda d: d.assign(age=(pd.Timestamp("2000-01-01") + pd.to_timedelta(d.age, "D")).dt.date),
        lambda d: d.assign(age=pd.to_timedelta(d.age, "h"), unused=np.nan),
        lambda d: d.assign(t=d.t == 1),
        lambda d: d.assign(t=d.t.astype(str)),
        lambda d: d.assign(t=d.t.map({0: "NO", 1: "Yes"})),
        lambda d: d.assign(t=pd.Categorical(d.t.map({0: "Control", 1: "Treated"}), ["Treated", "Control"])),
        lambda d: d.set_index(["arm", "site"]),
    ],
)
def test_other_forms_give_the_same_answer(data, convert):
    data.loc[[2, 9], "score"] = np.nan
    same(fit(convert(data)), fit(data))


def test_arrow_and_polars(needs, data):
    polars, arrow = needs("polars"), needs("pyarrow")
    data.loc[2, "stage"], data.loc[5, "age"] = None, np.nan
    frame = polars.from_pandas(data)
    for form in (
        data.convert_dtypes(dtype_backend="pyarrow"),
        frame,
        frame.lazy(),
        frame.cast({"stage": polars.Categorical}),
        arrow.table(data),
    ):
        same(fit(form), fit(data))


def test_who_is_treated_is_never_guessed(data):
    expected = effect(fit(data))
    for labels in ({0: "placebo", 1: "drug"}, {0: "B", 1: "A"}, {0: 2, 1: 3}):
        named = data.assign(t=data.t.map(labels))
        with pytest.raises(cm.InputError, match="treated="):
            fit(named)
        result = fit(named, treated=labels[1])
        assert effect(result) == pytest.approx(expected)
        assert f"treated: {labels[1]}" in str(result.summary())
        same(fit(named, reference=labels[0]), result)
    assert effect(fit(data, treated=0)) == pytest.approx(-effect(cm.atc(FORMULA, data, "ipw")))
    assert list(cm.ate("y ~ arm | age", data, "ipw", reference="b").params.index) == ["a vs b", "c vs b"]
    same(fit(data, 'y ~ I(arm == "c") | age'), fit(data.assign(t=data.arm == "c"), "y ~ t | age"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda d: d.assign(score=d.score.astype(str).str.replace(".", ",")),
            "score holds numbers as text, such as '-",
        ),
        (
            lambda d: d.assign(age=d.age.astype(object).where(d.index != 3, "n/a")),
            "age holds numbers as text, such as 'n/a'",
        ),
        (lambda d: d.assign(age=" " + d.age.astype(str)), "age holds numbers as text"),
        (lambda d: d.assign(y=d.y.astype(str)), "y holds numbers as text"),
        (lambda d: d.assign(stage=[f"2020-01-{1 + at % 28:02}" for at in d.index]), "stage holds dates as text"),
        (
            lambda d: d.assign(t=np.where(d.index == 3, "yes ", d.t.map({0: "No", 1: "Yes"}))),
            "only in case or spaces: 'Yes', 'yes '",
        ),
        (lambda d: d.assign(stage=d.stage.where(d.index != 3, "ii")), "stage has labels that differ only in case"),
        (lambda d: d.assign(stage=[f"patient {at}" for at in d.index]), "stage has 400 values in 400 rows"),
        (lambda d: d.assign(age=d.age.where(d.index > 1, np.inf)), "age is infinite in 2 rows"),
        (lambda d: d.assign(y=np.inf), "y is infinite in 400 rows"),
        (
            lambda d: d.assign(t=np.where(d.index < 9, "n/a", d.t.map({0: "no", 1: "yes"}))),
            "'n/a', which is not an arm",
        ),
        (lambda d: d.assign(t=1), "t has one arm only"),
        (lambda d: d.assign(y=2.0), "y is 2 in all"),
        (lambda d: d.assign(age=np.nan), r"None of the 400 rows is complete. Missing: age \(400\)"),
        (lambda d: d.iloc[:0], "no rows"),
        (lambda d: pd.concat([d, d.age], axis=1), "2 columns named 'age'"),
        (lambda d: d.assign(age=[[1]] * 400), "age holds lists"),
        (lambda d: d.to_numpy(), "must be a data frame"),
    ],
)
def test_untidy_data_are_explained(data, change, message):
    with pytest.raises(cm.InputError, match=message):
        fit(change(data))


def test_dot_refuses_an_identifier(data):
    with pytest.raises(cm.DataError, match="pid differs in every row"):
        fit(data[["y", "t", "age"]].assign(pid=np.arange(400) + 1000), "y ~ t | .")


def test_missing_options(data):
    complete = data.drop([1, 2, 3])
    data.loc[1, "age"], data.loc[2, "stage"], data.loc[3] = np.nan, " ", None
    with pytest.warns(cm.MissingDataWarning, match=r"Dropped 3 of 400 rows.*age \(2\).*stage \(2\)") as caught:
        dropped = fit(data, cluster="site")
    assert caught[0].filename == __file__
    same(dropped, fit(complete, cluster="site"))
    assert dropped.design.counts.missing.sum() == 2
    assert "1 more rows had no arm" in str(dropped.summary())
    with pytest.raises(cm.DataError, match=r"missing in .*age \(2\)"):
        fit(data, missing="raise")
    kept = cm.att(FORMULA, data, "regression", missing="indicator")
    filled = data.drop(3).assign(
        gap=lambda d: d.age.isna(), age=lambda d: d.age.fillna(0), stage=lambda d: d.stage.replace(" ", "?")
    )
    same(kept, cm.att(f"{FORMULA} + gap", filled, "regression"))
    assert {"is.na(age)", "stage[(missing)]"} <= set(kept.balance().index)


def test_a_gross_outlier_is_named_and_gets_no_transport(data):
    row = data.index[data.t == 0][0]
    with pytest.warns(cm.ModelWarning, match=r"score reaches 1e\+09"):
        plan = cm.design("t ~ age + score", data.assign(score=data.score.where(data.index != row, 1e9)))
    np.testing.assert_allclose(plan.weights.drop(row), cm.design("t ~ age + score", data.drop(row)).weights, 0.02, 0.02)


def test_long_identifiers_stay_distinct(data):
    same(fit(data.assign(site=data.site + 2**60), cluster="site"), fit(data, cluster="site"))


def test_rs_integer_na_is_missing(data):
    data["age"] = data.age.astype(np.int32).where(data.index != 4, -(2**31))
    same(fit(data), fit(data.drop(4)))


@pytest.mark.parametrize("method", ["ipw", "otci", "ebal", cm.Full(distance="mahalanobis")])
def test_aliased_and_constant_terms_are_dropped_and_named(data, method):
    data = data.assign(months=12 * data.age, one="x", late=data.stage == "III")
    with pytest.warns(cm.DroppedTermWarning) as caught:
        padded = cm.att(f"{FORMULA} + months + one + late", data, method)
    assert "constant: one" in str([w.message for w in caught])
    assert "aliased with earlier terms: months, late" in str([w.message for w in caught])
    same(padded, cm.att(FORMULA, data, method))


def test_sampling_weights(data):
    with pytest.raises(cm.DataError, match="w has 1 negative"):
        fit(data.assign(w=data.w.where(data.index != 0, -1)), sampling_weights="w")
    same(
        fit(data.assign(w=data.w * 1e6 * (data.index > 9)), sampling_weights="w"), fit(data[10:], sampling_weights="w")
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "otcy"}, "Did you mean 'otci'"),
        ({"alpah": 0.3}, "Did you mean 'alpha'.*Valid options"),
        ({"alpha": 2}, "between 0 and 1"),
        ({"gamma": "0.1"}, "gamma must be a finite number"),
        ({"seed": 1.5}, "whole number"),
        ({"cluster": np.arange(400)}, "takes a column name"),
        ({"treated": "2"}, "not a level of t"),
        ({"measure": "odds_ratio"}, "numeric outcome, which supports"),
        ({"method": "aipw", "adjust": "none"}, "own outcome model"),
        ({"method": "given"}, "needs weights= or sets="),
        ({"strata": "site"}, "only to a hazard ratio"),
    ],
)
def test_bad_options_are_explained(data, options, message):
    with pytest.raises(ValueError, match=message) as caught:
        cm.att(FORMULA, data, **options)
    assert isinstance(caught.value, cm.CausalMarginError)


def test_whole_floats_and_letter_case_are_accepted(data):
    same(cm.att(FORMULA, data, "EBAL", moments=2.0, seed=3.0), cm.att(FORMULA, data, cm.Ebal(moments=2)))
