"""Pooled effects, risks and tests against mice."""

import json
import os
import subprocess

import numpy as np
import pytest
from scipy import stats
from support import study

import pycausalmargin as cm

pytestmark = pytest.mark.skipif(not os.environ.get("REQUIRE_EXTRAS"), reason="needs R with mice")


def in_r(code):
    script = f"cat('[', paste(format({code}, digits = 15), collapse = ','), ']')"
    return json.loads(subprocess.run(["Rscript", "-e", script], capture_output=True, text=True, check=True).stdout)


def vector(values):
    return f"c({', '.join(map(repr, np.asarray(values, dtype=float).ravel().tolist()))})"


@pytest.fixture(scope="module")
def frames():
    data = study(600)
    data["end"] = np.where(data.status == 0, 0, 1 + (data.site < 8))
    return [
        data.assign(score=data.score.where(data.index > 250, rng.normal(size=600)))
        for rng in np.random.default_rng(0).spawn(5)
    ]


@pytest.mark.parametrize("cluster", [None, "site"])
def test_effects_and_risks(frames, cluster):
    formula = "Surv(time, end) ~ t | age + score"
    fit = cm.ate(formula, frames, "ipw", cause=1, measure="risk", time=1, cluster=cluster)
    tables, df = [own.tidy().iloc[0] for own in fit.fits], min(own.df.iloc[0] for own in fit.fits)
    table = f"data.frame(term = 'a', estimate = {vector([own.estimate for own in tables])}, "
    table += f"std.error = {vector([own.std_error for own in tables])})"
    pooled = f"mice::pool.table({table}, dfcom = {'Inf' if np.isinf(df) else df})"
    found = in_r(f"unlist({pooled}[c('estimate', 'std.error', 'df', 'conf.low', 'conf.high')])")
    np.testing.assert_allclose([*fit.params, *fit.bse, *fit.df, *fit.conf_int().iloc[0]], found)
    each = [own.risks() for own in fit.fits]
    table = f"data.frame(term = letters[1:4], estimate = {vector([own.risk for own in each])}, "
    table += f"std.error = {vector([own.std_error for own in each])})"
    found = in_r(f"unlist(mice::pool.table({table})[c('estimate', 'std.error')])")
    np.testing.assert_allclose([*fit.risks().risk, *fit.risks().std_error], found)


def test_chi_squared_tests(frames):
    """The rule of mitml, which mice::D2 calls."""
    fit = cm.ate("Surv(time, status) ~ t | age + score", frames, "ipw")
    statistics = vector([own.logrank().statistic for own in fit.fits])
    found = in_r(f"unlist(mitml:::.D2({statistics}, 1)[c('F', 'v')])")
    test = fit.logrank().iloc[0]
    np.testing.assert_allclose([test.statistic, test.p_value], [found[0], stats.f.sf(found[0], 1, found[1])])
