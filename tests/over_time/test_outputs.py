"""Summaries, plots, reports and saved files."""

import pickle
from functools import cache

import pandas as pd
import pytest
from over_time_studies import STRATEGIES, arguments, cohort
from sklearn.linear_model import LinearRegression, LogisticRegression
from support import REFERENCE, same

import pycausalmargin as cm


@cache
def results(events):
    data = cohort(400, 3, 0, events=events).assign(secret="private", site=lambda d: d.id % 20)
    options = {"cluster": "site", "classifier": LogisticRegression()} if events else {"trim": 0.99}
    fit = cm.over_time(data=data.set_axis("row " + data.index.astype(str)), **arguments(events=events), **options)
    strategies = {"<b>never</b>": 0, "always": 1}
    return fit, fit.strategies(
        strategies, time=[2, 3] if events else None, adjust="linear" if events else LinearRegression()
    )


@pytest.mark.parametrize("events", [True, False])
def test_a_saved_result_shows_the_same(events, tmp_path):
    for result in results(events):
        for loaded in (cm.load(result.save(tmp_path / "result.cmfit")), pickle.loads(pickle.dumps(result))):
            assert type(loaded) is type(result)
            assert (repr(loaded), repr(loaded.methods_text())) == (repr(result), repr(result.methods_text()))
            for table in ("tidy", "glance", "balance", "by_period", "followers"):
                pd.testing.assert_frame_equal(getattr(loaded, table)(), getattr(result, table)())
        assert b"private" not in pickle.dumps(result)


def test_a_loaded_fit_compares_new_strategies(tmp_path):
    fit = results(True)[0]
    loaded = cm.load(fit.save(tmp_path / "result.cmfit"))
    pd.testing.assert_series_equal(loaded.weights, fit.weights)
    same(*(each.strategies(STRATEGIES, time=2, adjust="linear") for each in (loaded, fit)))


def test_an_r_data_frame_through_rpy2(needs):
    needs("rpy2")
    from rpy2 import robjects

    path, call = REFERENCE / "periods.csv", {"id": "id", "censoring": "censored ~ a | l"}
    formula, treatment = "Surv(start, stop, event) ~ a", "a ~ lag(a) | l"
    from_r = cm.over_time(formula, robjects.r["read.csv"](str(path)), treatment=robjects.Formula(treatment), **call)
    same(from_r, cm.over_time(formula, pd.read_csv(path), treatment=treatment, **call))


def test_plots_show_the_tables():
    fit, compared = results(True)
    curves = [layer.data["y"][1:].tolist() for layer in compared.plot_data().layers if layer.mark == "line"]
    assert [risk for curve in curves for risk in curve] == compared.risks().risk.tolist()
    assert fit.plot_data("balance").layers[-1].data["y"].tolist() == fit.balance().diff_after.abs().tolist()
    assert fit.plot("weights").get_yscale() == "log"
    with pytest.raises(cm.InputError, match="followers"):
        results(False)[1].plot("incidence")


@pytest.mark.parametrize(("events", "which", "n_figures"), [(True, 1, 5), (False, 0, 4)])
def test_the_report(events, which, n_figures, tmp_path):
    page = results(events)[which].report(tmp_path / "report.html").read_text("utf-8")
    assert page.count("<img") == n_figures
    assert "<b>" not in page
    assert ("&lt;b&gt;never" if which else "capped at their 0.99 quantile") in page
