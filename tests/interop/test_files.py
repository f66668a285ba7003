"""One study, written in five formats and read back by pandas, polars and haven with their defaults."""

import numpy as np
import pandas as pd
import pytest
from support import same, study

import pycausalmargin as cm
from pycausalmargin.frames.arrival import unpack_data

STAGES = {1: "early", 2: "middle", 5: "late"}
FORMULAS = ["y ~ t | age + factor(stage) + I(h >= 5.7) + region", "Surv(time, status) ~ t | ns(age, 2) + factor(stage)"]
OPTIONS = {"method": "ipw", "sampling_weights": "w", "cluster": "site"}


@pytest.fixture
def r(needs):
    needs("rpy2.robjects")
    from rpy2 import robjects

    return robjects.r


@pytest.fixture
def written(needs, tmp_path):
    readstat, _ = needs("pyreadstat"), needs("pyarrow")
    data = study()[["y", "t", "age", "stage", "time", "status", "site", "w", "arm"]].rename(columns={"arm": "region"})
    data = data.assign(stage=data.stage.map({"I": 1, "II": 2, "III": 5}), h=5.5 + data.site % 4 / 10).round(6)
    data.loc[3, "age"], data.loc[5:9, "w"] = np.nan, 0
    labels = {"stage": STAGES, "t": {0: "control", 1: "treated"}, "status": {0: "alive", 1: "dead"}}
    data.to_stata(tmp_path / "d.dta", write_index=False, value_labels=labels)
    readstat.write_sav(data, tmp_path / "d.sav", variable_value_labels=labels)
    readstat.write_xport(data, tmp_path / "d.xpt", file_format_version=5)
    data.to_parquet(tmp_path / "d.parquet")
    data.to_csv(tmp_path / "d.csv", index=False)
    return data, tmp_path


def agree(frames, data):
    for formula in FORMULAS:
        expected = cm.att(formula, data, **OPTIONS)
        for frame in frames:
            same(cm.att(formula, frame, **OPTIONS), expected)


def test_pandas_and_polars(needs, written):
    polars, (data, folder) = needs("polars"), written
    readers = [(pd.read_stata, "dta"), (pd.read_spss, "sav"), (pd.read_sas, "xpt"), (pd.read_parquet, "parquet")]
    readers += [(pd.read_csv, "csv"), (polars.read_parquet, "parquet"), (polars.read_csv, "csv")]
    agree([read(folder / f"d.{ending}") for read, ending in readers], data)


def test_haven(r, written):
    data, folder = written
    r("ns <- splines::ns")
    complete = "(function(d) d[!is.na(d$age) & d$w > 0, ])"  # R's ns() would learn from the dropped rows too
    agree([r(f'{complete}(haven::read_{ending}("{folder}/d.{ending}"))') for ending in ("dta", "sav", "xpt")], data)


def test_rs_objects_and_options_through_rpy2(r):
    def fit(data, **options):
        return cm.att("mpg ~ am | qsec", unpack_data(data, options), "ipw", **options)

    expected = cm.att("mpg ~ am | qsec", r("mtcars"), "ipw", cluster="carb", sampling_weights="wt")
    same(fit(r("survey::svydesign(~carb, weights = ~wt, data = mtcars)")), expected)
    same(fit(r("mtcars"), cluster=r("~carb"), sampling_weights=r("'wt'")), expected)
    options = {"caliper": r("c(0.2, age = 2)"), "exact": r("~ a + b"), "time": r("c(median = 5)")}
    unpack_data(r("mtcars"), options)
    assert options == {"caliper": {"score": 0.2, "age": 2}, "exact": ["a", "b"], "time": 5}
    r("imputed <- mice::mice(within(mtcars[c('mpg', 'am', 'qsec')], qsec[1:5] <- NA), 3, printFlag = FALSE, seed = 1)")
    pooled = fit([r(f"mice::complete(imputed, {at})") for at in (1, 2, 3)])
    for form in ("imputed", "mice::complete(imputed, 'long', include = TRUE)", "mice::complete(imputed, 'all')"):
        same(fit(r(form)), pooled)


@pytest.mark.parametrize(
    "terms", ["old + score + stage", "stage + old + age", "score * stage", "age + score * old", "stage * arm"]
)
def test_the_e1071_margin_has_its_support_vectors(r, tmp_path, terms):
    data = study().assign(old=lambda d: d.age > 60)
    data.assign(old=data.old * 1).to_csv(tmp_path / "d.csv")
    if not r("nzchar(system.file(package = 'e1071'))")[0]:
        pytest.skip("needs e1071")
    read = f'transform(read.csv("{tmp_path}/d.csv", stringsAsFactors = TRUE), old = old == 1)'
    theirs = np.array(r(f"e1071::svm(factor(t) ~ {terms}, {read})$index")) - 1
    rule = cm.Margin(kernel="rbf", loss="hinge", rule="support")
    kept = cm.design(f"t ~ {terms}", data, "ATE", "unadjusted", overlap=rule).kept
    assert set(np.flatnonzero(kept)) == set(theirs)
