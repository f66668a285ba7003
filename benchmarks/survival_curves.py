"""Survival curves beyond the validity grid.

bands       how often a 95% band holds an arm's whole true curve
robustness  bias when some of the models are wrong on purpose
trial       spread in a randomised trial, over that of the unadjusted estimate
peers       time beside riskRegression and mets (needs Rscript with both)
cost        time and memory beside the default call with a numeric outcome
"""

from functools import partial

import numpy as np
import pandas as pd
from harness import arguments, in_new_process, in_r, replicate, seconds, show
from peers import race
from random_studies import TIMES, Cell
from scenarios import terms, timing_data
from scipy.special import expit
from validity import world_of

import pycausalmargin as cm

RISK = {"measure": "risk", "time": 1}


def _band_covers(world, truths, rng):
    table = world.draw(rng)[0](None).survival(TIMES[1:-1])
    curves = [(own.dropna(subset="band_low"), truths[arm]) for arm, own in table.groupby("arm")]
    inside = [(own, np.interp(own.time, TIMES, truth)) for own, truth in curves]
    return [((own.band_low <= truth) & (truth <= own.band_high)).all() for own, truth in inside]


def bands(draws):
    for cell in (
        Cell("risk", "two arms", "ATT", "independent", 600, "varying", follow_up="drop-out"),
        Cell("risk", "two arms", "ATE", "clustered", 600, "constant", follow_up="crossing"),
        Cell("risk", "two arms", "ATE", "weighted", 2000, "varying", follow_up="entry"),
        Cell("risk", "two arms", "ATC", "independent", 200, "constant", follow_up="plain"),
    ):
        world = world_of(cell, seed=0)
        truths = {str(arm): world.population_survival(arm) for arm in (0, 1)}
        covered = replicate(partial(_band_covers, world, truths), draws).mean(axis=0)
        yield {"Study": str(cell), "Controls": f"{covered[0]:.3f}", "Treated": f"{covered[1]:.3f}"}


def _cohort(rng, log_hazard, selection=0.8, drop_out=0.7, n=1500):
    """No effect of t. Treatment and drop-out follow x1 and x2 as a logistic and a Cox model have it."""
    data = pd.DataFrame(rng.normal(size=(n, 3)).clip(-2.5, 2.5), columns=["x1", "x2", "x3"])
    data["t"] = rng.binomial(1, expit(selection * (data.x1 - data.x2 / 2 - 0.5)))
    onset = rng.exponential(np.exp(0.7 - log_hazard(data)))
    leaving = rng.exponential(np.exp(1.2 - drop_out * data.x1 - 0.6 * drop_out * data.t)).clip(max=2)
    return data.assign(time=np.minimum(onset, leaving), status=onset < leaving, one=1.0)


def _effects(data, analyses):
    formula = "Surv(time, status) ~ t | x1 + x2 + x3"
    return [cm.att(formula, data, **options).params.iloc[0] for options in analyses]


def _curved(data):
    return 1.2 * np.abs(data.x1 + 0.3) + data.x1 * data.x2 / 2 - 1


def _proportional(data):
    return 0.8 * data.x1 - data.x2 / 2


def robustness(draws):
    unweighted = {"method": "given", "weights": "one", "censoring": "independent"}
    for wrong, log_hazard, analyses in (
        ("the outcome model", _curved, {"aipw": {"method": "aipw"}, "regression": {"method": "regression"}}),
        (
            "the weights and the censoring model",
            _proportional,
            {f'adjust="{name}"': {**unweighted, "adjust": name} for name in ("linear", "flexible", "none")},
        ),
    ):
        options = [own | RISK for own in analyses.values()]
        found = replicate(lambda rng, f=log_hazard, o=options: _effects(_cohort(rng, f), o), draws)
        for name, estimates in zip(analyses, found.T, strict=True):
            yield {"Wrong": wrong, "Analysis": name, "Bias in SDs": f"{estimates.mean() / estimates.std(ddof=1):+.2f}"}


def trial(draws):
    analyses = [{"method": method, **measure} for measure in ({}, RISK) for method in ("otci", "unadjusted")]
    for name, log_hazard in (("not at all", lambda data: 0 * data.x1), ("well", _proportional)):
        found = replicate(lambda rng, f=log_hazard: _effects(_cohort(rng, f, 0, 0, 600), analyses), draws)
        spreads = found.std(axis=0, ddof=1)
        ratios = [f"{ratio:.3f}" for ratio in spreads[::2] / spreads[1::2]]
        yield {"Covariates predict": name, "Log hazard ratio": ratios[0], "Risk difference": ratios[1]}


def peers(_):
    formula, x = f"Surv(time, status) ~ t | {terms()}", terms()
    aipw = {"method": "aipw", **RISK}
    for task, n, options, peer, code in (
        ("aipw's risks", 4000, aipw, "riskRegression::ate", f"""d$t <- factor(d$t)
            ate(coxph(Surv(time, status > 0) ~ t + {x}, d, x = TRUE), glm(t ~ {x}, binomial, d),
                coxph(Surv(time, status == 0) ~ t + {x}, d, x = TRUE), data = d, times = 1, verbose = FALSE)"""),
        ("aipw's risks", 100_000, aipw, "mets::binregATE", f"""d$t <- factor(d$t)
            binregATE(Event(time, status) ~ t + {x}, d, cause = 1, time = 1, treat.model = t ~ {x})"""),
        ("Fine-Gray", 100_000, {"method": "regression", "cause": 1, "hazard": "subdistribution"}, "mets::cifreg",
            f"cifreg(Event(time, status) ~ t + {x}, d, cause = 1, propodds = NULL)"),
    ):  # fmt: skip
        data = timing_data(n)
        data["status"] *= 1 + ("cause" in options) * (np.arange(n) % 3 == 0)
        theirs = in_r(data, f"library(survival); library({peer.split(':')[0]})", code)[0]
        yield race(f"{task}, {n:,} rows", seconds(partial(cm.ate, formula, data, **options)), peer, theirs)


def cost(_):
    for n in (2000, 20_000, 200_000, 1_000_000):
        setup = f"import pycausalmargin as cm, scenarios; d = scenarios.timing_data({n})"
        calls = [f"cm.att('{outcome} ~ t | {terms()}', {{}})" for outcome in ("y", "Surv(time, status)")]
        numeric, survival = (in_new_process(f"{setup}; {c.format('d.head(2000)')}", c.format("d")) for c in calls)
        yield {
            "Rows": f"{n:,}",
            "Numeric (s)": f"{numeric[0]:.3g}",
            "Survival (s)": f"{survival[0]:.3g}",
            "Ratio": f"{survival[0] / numeric[0]:.2f}",
            "Peak (GB)": f"{survival[1]:.2f}",
        }


if __name__ == "__main__":
    parts = {part.__name__: part for part in (bands, robustness, trial, peers, cost)}
    given = arguments(__doc__, parts, draws=400)
    for name in given.parts:
        show(name, parts[name](given.draws))
