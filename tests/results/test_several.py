import numpy as np
import pytest
from scipy import stats
from support import effect, same, study

import pycausalmargin as cm

FORMULA = "y ~ t | age + score"


def test_subgroups_are_designed_afresh_and_tested(data):
    data.loc[0, "age"] = np.nan
    fits = cm.att(FORMULA, data, "ipw", by="stage")
    for level, part in data.groupby("stage"):
        same(fits[level], cm.att(FORMULA, part, "ipw"))
        assert fits[level].design.counts.rows_in.sum() == len(part)
    precision = fits.bse**-2
    q = precision @ (fits.params - np.average(fits.params, weights=precision)) ** 2
    assert fits.heterogeneity.pvalue == pytest.approx(stats.chi2.sf(q, 2))
    assert "Heterogeneity" in str(fits.summary())
    assert len(fits.balance()) == 6


def test_subgroups_that_share_clusters_are_correlated():
    data = study(2000)
    data["y"] += data.t * np.random.default_rng(0).normal(0, 2, 30)[data.site]
    cov = cm.att(FORMULA, data, "ipw", by="stage", cluster="site").cov_params().to_numpy()
    assert cov[0, 1] > 0.6 * np.sqrt(cov[0, 0] * cov[1, 1])


def test_a_subgroup_without_an_arm_is_named(data):
    with pytest.raises(cm.DataError, match="stage = I: No rows have t = 1"):
        cm.att(FORMULA, data.assign(t=data.t * (data.stage != "I")), "ipw", by="stage")


def test_rubins_rules(data):
    rng = np.random.default_rng(0)
    frames = [data.assign(score=data.score.where(data.index > 80, rng.normal(size=400))) for _ in range(5)]
    pooled, fits = cm.att(FORMULA, frames, "ipw"), [cm.att(FORMULA, frame, "ipw") for frame in frames]
    within, between = (
        np.mean([fit.bse.iloc[0] ** 2 for fit in fits]),
        1.2 * np.var([effect(fit) for fit in fits], ddof=1),
    )
    df = 4 * (1 + within / between) ** 2
    assert effect(pooled) == pytest.approx(np.mean([effect(fit) for fit in fits]))
    assert pooled.conf_int().iloc[0, 1] - effect(pooled) == pytest.approx(
        stats.t.ppf(0.975, df) * np.sqrt(within + between)
    )
    assert "pooled over 5 imputations" in str(pooled.summary())
    both = cm.att(FORMULA, frames, "ipw", by="stage")
    same(both["II"], cm.att(FORMULA, [frame[frame.stage == "II"] for frame in frames], "ipw"))


def test_compare_methods_keeps_going_past_a_failure(data):
    methods = ["ipw", cm.Ebal(moments=2), "svm", "nonsense", cm.Given(weights="w"), cm.Full(max_controls=1)]
    table = cm.compare_methods(FORMULA, data, "ATT", methods)
    assert table.estimate["ebal(moments=2)"] == pytest.approx(effect(cm.att(FORMULA, data, "ebal", moments=2)))
    assert table.estimate["given(weights='w')"] == pytest.approx(effect(cm.att(FORMULA, data, "given", weights="w")))
    assert table.estimate.isna().tolist() == [False, False, True, True, False, True]
    assert "does not support the ATT" in table.error["svm"]
    assert "all rows with t = 1" in str(table)
    assert table.seconds["ipw"] > 0


def test_tidy_and_glance(data):
    fit = cm.ate("event ~ arm | age", data, "ipw", measure="ratio")
    table = fit.tidy(alpha=0.1, exponentiate=True).set_index("term")
    np.testing.assert_allclose(table[["conf_low", "conf_high"]], np.exp(fit.conf_int(0.1)))
    np.testing.assert_allclose(table.p_value, 2 * stats.norm.sf(np.abs(fit.params / fit.bse)))
    assert fit.glance().loc[0, ["estimand", "nobs", "ess"]].tolist() == ["ATE", 400, fit.design.ess.min()]
