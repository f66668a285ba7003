"""Bias and coverage of 95% intervals in simulations with a known truth.

python benchmarks/intervals.py [margin] [dose] [methods] [bootstrap] [--reps 500]
"""

from functools import partial

import numpy as np
import scenarios
from harness import arguments, replicate, show
from scipy.special import expit

import pycausalmargin as cm

LOG_HAZARD_RATIO = -0.5
SLOPE = 0.4


def poor_overlap(rng, *, bent=False, n=1000):
    x = rng.normal(size=(n, 5))
    s = x.sum(axis=1) / np.sqrt(5) + bent * (0.5 * (x[:, 0] ** 2 - 1) + 0.5 * x[:, 1] * x[:, 2])
    return scenarios.assign(rng, x, 2.5 * s - 1, s)


def with_survival(rng, data, strength=0.5):
    """Replace y by a censored time whose hazard ratio is exp(-0.5) given the covariates."""
    x = data.filter(regex="^x")
    time = rng.exponential(np.exp(-strength * x.sum(axis=1) / np.sqrt(x.shape[1]) - LOG_HAZARD_RATIO * data.t))
    censoring = rng.uniform(0, 4, len(data))
    return data.drop(columns="y").assign(time=np.minimum(time, censoring), status=time <= censoring)


def marginal_truths():
    """The treated's marginal log hazard ratio and RMST difference to time 2, from a huge randomised twin."""
    rng = np.random.default_rng(0)
    treated = scenarios.linear(rng, 3_000_000).query("t == 1")
    trial = with_survival(rng, treated.assign(t=rng.integers(2, size=len(treated))))
    fits = (
        cm.ate("Surv(time, status) ~ t", trial, "unadjusted", **how) for how in ({}, {"measure": "rmst", "time": 2})
    )
    return [fit.params.iloc[0] for fit in fits]


def doses(rng, n, kind, *, curved=False):
    x = rng.normal(size=(n, 5))
    s = x[:, :4].sum(axis=1) / 2
    bend = 0.5 * (x[:, 0] ** 2 - 1) + 0.5 * x[:, 1] * x[:, 2]
    mean, baseline = {"mild": (0.3 * s, s), "strong": (0.8 * s, s), "nonlinear": (0.3 * s + 0.4 * bend, s + bend)}[kind]
    dose = mean + rng.normal(size=n)
    return scenarios.frame(x, dose, baseline + SLOPE * dose - curved * 0.2 * dose**2 + rng.normal(size=n))


def mild(rng, n=600):
    """Every model is right: a logistic treatment and a linear outcome, with good overlap."""
    x = rng.normal(size=(n, 3))
    return scenarios.frame(
        x, t := rng.binomial(1, expit(0.3 * x.sum(axis=1) - 0.5)), t + x.sum(axis=1) / 2 + rng.normal(size=n)
    )


def interval(draw, call, formula, options, rng):
    fit = call(formula, draw(rng), **options)
    return fit.params.iloc[0], fit.bse.iloc[0], *fit.conf_int().iloc[0]


def row(name, truth, reps, draw, call, formula="y ~ t | .", **options):
    estimate, error, low, high = replicate(partial(interval, draw, call, formula, options), reps).T
    covered, spread = np.mean((low <= truth) & (truth <= high)), estimate.std(ddof=1)
    return {
        "Setting": name,
        "Reps": len(estimate),
        "Bias (MC error)": f"{estimate.mean() - truth:.3f} ({spread / np.sqrt(len(estimate)):.3f})",
        "SE / SD": f"{error.mean() / spread:.2f}",
        "Coverage (MC error)": f"{covered:.3f} ({np.sqrt(covered * (1 - covered) / len(estimate)):.3f})",
    }


def margin(reps):
    surv, (hazard, rmst) = "Surv(time, status) ~ t | .", marginal_truths()
    for call in (cm.ate, cm.att):
        yield row(f"margin, {call.__name__}, linear selection", 1, reps, poor_overlap, call, method="margin")
        yield row(
            f"margin, {call.__name__}, nonlinear selection",
            1,
            reps,
            partial(poor_overlap, bent=True),
            call,
            method="margin",
        )
        yield row(
            f"margin, {call.__name__}, hazard ratio",
            LOG_HAZARD_RATIO,
            reps,
            lambda r: with_survival(r, poor_overlap(r)),
            call,
            surv,
            method="margin",
        )
    yield row("otci, hazard ratio", hazard, reps, lambda r: with_survival(r, scenarios.linear(r)), cm.att, surv)
    yield row(
        "otci, RMST", rmst, reps, lambda r: with_survival(r, scenarios.linear(r)), cm.att, surv, measure="rmst", time=2
    )


def inside_band(n, rng):
    curve = cm.dose_response("y ~ bs(t, df=4) | .", doses(rng, n, "nonlinear", curved=True)).curve()
    truth = SLOPE * curve.dose - 0.2 * curve.dose**2
    return ((curve.band_low <= truth) & (truth <= curve.band_high)).all()


def dose(reps):
    for n in (500, 2000):
        for kind in ("mild", "strong", "nonlinear"):
            for method in ("gbm", "margin"):
                yield row(
                    f"{method}, {kind}, n = {n:,}",
                    SLOPE,
                    reps,
                    partial(doses, n=n, kind=kind),
                    cm.dose_response,
                    method=method,
                )
        covered = replicate(partial(inside_band, n), reps).mean()
        figure = f"{covered:.3f} ({np.sqrt(covered * (1 - covered) / reps):.3f})"
        yield {"Setting": f"gbm, whole curve in the band, n = {n:,}", "Reps": reps, "Coverage (MC error)": figure}


def methods(reps):
    for name in (
        "otci",
        "margin",
        "full",
        "gbm",
        "ipw",
        "aipw",
        "cbps",
        "ebal",
        "arb",
        "dcb",
        "otw",
        "energy",
        "regression",
    ):
        yield row(name, 1, reps, mild, cm.att, method=name)
    yield row("cbps, over-identified", 1, reps, mild, cm.att, method="cbps", over=True)
    yield row("svm", 1, reps, mild, cm.ato, method="svm")
    yield row("bart", 1, reps // 4, mild, cm.att, method="bart")
    for name in ("ipw", "ebal", "regression"):
        yield row(f"{name}, dose", SLOPE, reps, partial(doses, n=600, kind="mild"), cm.dose_response, method=name)


def bootstrap(reps):
    for name, count in (("ipw", reps), ("full", reps), ("otci", reps // 3), ("margin", reps // 3)):
        yield row(
            f"{name}, 40 resamples",
            1,
            count,
            partial(mild, n=400),
            cm.att,
            method=name,
            cov_type="bootstrap",
            n_boot=40,
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (margin, dose, methods, bootstrap)}
    given = arguments(__doc__, parts, reps=500)
    for name in given.parts:
        show(name, parts[name](given.reps))
