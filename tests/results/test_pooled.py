"""Pooled designs and fits. tests/interop/test_pooling.py holds them to mice."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import same, study

import pycausalmargin as cm

DATA = study(500).assign(end=lambda d: np.where(d.status == 0, 0, 1 + (d.site < 4)))
FRAMES = [
    DATA.assign(score=DATA.score.where(DATA.index >= 150, np.random.default_rng(k).normal(size=500))) for k in range(4)
]


def check_rubin(pooled, tables, column):
    values, errors = (np.array([table[name] for table in tables]) for name in (column, "std_error"))
    variance = (errors**2).mean(axis=0) + 1.25 * values.var(axis=0, ddof=1)
    np.testing.assert_allclose(pooled[column], values.mean(axis=0))
    np.testing.assert_allclose(pooled.std_error, np.sqrt(variance))


@pytest.mark.parametrize("adjust", ["none", "linear"])
def test_risks_curves_and_the_effect_agree(adjust):
    fit = cm.ate("Surv(time, end) ~ t | age + score", FRAMES, "ipw", cause=1, measure="risk", time=1, adjust=adjust)
    times, risks = [0.02, 1], fit.risks([0.02, 1])
    check_rubin(risks, [own.risks(times) for own in fit.fits], "risk")
    check_rubin(fit.survival(times), [own.survival(times) for own in fit.fits], "survival")
    assert ((risks.conf_low >= 0) & (risks.conf_low <= risks.risk) & (risks.conf_high <= 1)).all()
    own = risks.query("cause == '1' and time == 1")
    np.testing.assert_allclose(own[["risk", "std_error", "conf_low", "conf_high"]], fit.means())
    limits = own[["difference", "difference_low", "difference_high"]].iloc[1]
    np.testing.assert_allclose(limits, [fit.params.iloc[0], *fit.conf_int().iloc[0]])
    curve = next(layer for layer in fit.plot_data("incidence", horizon=1).layers if layer.mark == "line")
    assert curve.data["y"][-1] == pytest.approx(own.risk.iloc[0])


def test_means_and_sensitivity():
    fit = cm.ate("y ~ t | age + score", FRAMES, "ipw")
    check_rubin(fit.means(), [own.means() for own in fit.fits], "mean")
    ratio = cm.ate("event ~ t | age + score", FRAMES, "full", measure="ratio")
    found, risk_ratio = ratio.sensitivity([1, 2]), np.exp(abs(ratio.params.iloc[0]))
    assert found.e_values.e_value[0] == pytest.approx(risk_ratio + np.sqrt(risk_ratio * (risk_ratio - 1)))
    each = [own.sensitivity([1, 2]).rosenbaum.p_value for own in ratio.fits]
    np.testing.assert_allclose(found.rosenbaum.p_value, np.max(each, axis=0))


def test_effect_by_belongs_to_a_single_fit():
    fit = cm.ate("y ~ t | age + score", FRAMES[:2], "ipw", adjust="linear")
    assert list(fit[0].effect_by("age").params.index) == ["Intercept", "age"]
    with pytest.raises(cm.UnsupportedError, match="single fit"):
        fit.effect_by("age")


def test_dose_curves():
    fit, doses = cm.dose_response("y_dose ~ ns(dose, 2) | age + score", FRAMES, "ipw"), [-1, 0, 1]
    curve = fit.curve(doses)
    check_rubin(curve, [own.curve(doses) for own in fit.fits], "estimate")
    check_rubin(fit.contrast(1, -1), [own.contrast(1, -1) for own in fit.fits], "estimate")
    assert (curve.band_high > curve.conf_high).all()
    assert (curve.conf_high - curve.estimate > stats.norm.ppf(0.975) * curve.std_error).all()


def test_balance_and_table_one():
    fit = cm.att("y ~ t | age + score", FRAMES, "ipw")
    each = pd.concat([own.balance().diff_after for own in fit.fits], axis=1)
    np.testing.assert_allclose(fit.balance().diff_after, each.mean(axis=1))
    np.testing.assert_allclose(fit.balance().worst_after, each.abs().max(axis=1))
    table, mean = fit.table_one(), np.mean([own.score[own.t == 1].mean() for own in FRAMES])
    assert table.loc["score, mean (SD)", "t = 1, before"].startswith(f"{mean:.2f}")
    assert table["Imputed"].tolist() == ["", "", "", "150"]
    ranges = next(own.data for own in fit.plot_data().layers if (own.mark, own.label) == ("segments", "After"))
    np.testing.assert_allclose(np.sort(ranges["xend"]), np.sort(each.abs().max(axis=1)))
    assert "Imputed" not in cm.att("y ~ t | age + score", [DATA, DATA[::-1]], "ipw").table_one()


def test_a_pooled_design_gives_the_pooled_fit(tmp_path):
    fit = cm.att("y ~ t | age + score", FRAMES, "ipw")
    design = cm.design("t ~ age + score", FRAMES, method="ipw")
    same(design.estimate("y"), fit)
    same(cm.load(design.save(tmp_path / "design.cmfit", columns="y")).estimate("y"), fit)
    assert "in each of 4 imputations" in str(design)
    pd.testing.assert_frame_equal(design.balance(), fit.balance())


@pytest.mark.parametrize("by", [None, "stage"])
def test_one_warning_of_each_kind(by):
    with pytest.warns(cm.BalanceWarning) as given:
        fit = cm.att("y ~ t | age + score", FRAMES, "unadjusted", by=by)
    assert [str(own.message) for own in given] == list(map(str, fit.warnings))
    (warning,) = (str(own) for own in fit.warnings if isinstance(own, cm.BalanceWarning))
    assert warning.endswith("Likewise in stage = II; stage = III." if by else "3 more of the 4 imputations.")


def test_reports_describe_the_imputation_and_the_subgroups(tmp_path):
    formula, options = "Surv(time, end) ~ t | age + score", {"cause": 1}
    page = cm.att(formula, FRAMES[:2], "ipw", **options).report(tmp_path / "a.html", methods=[]).read_text("utf-8")
    assert all(text in page for text in ("<h2>Imputation", "score (150)", "Rubin DB (1987)"))
    groups = cm.att(formula, [own.assign(old=own.age > 60) for own in FRAMES[:2]], "ipw", by="old", **options)
    np.testing.assert_allclose(groups.risks(1).loc["old = True"].risk, groups[True].risks(1).risk)
    page = groups.report(tmp_path / "b.html").read_text("utf-8")
    assert all(text in page for text in ("<h2>old = True", "Heterogeneity", "There were 500 observations"))
