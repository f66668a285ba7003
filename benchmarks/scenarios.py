"""Simulated studies with a known effect. Each takes a random generator and returns a data frame.

The outcome is ``y``, the treatment ``t``, every other column a covariate, and the true effect 1. `varied` makes
the effect differ from row to row.
"""

from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit


def frame(x, t, y):
    return pd.DataFrame(x, columns=[f"x{c + 1}" for c in range(x.shape[1])]).assign(t=t, y=y)


def assign(rng, x, log_odds, baseline, noise=1.0):
    t = rng.binomial(1, expit(log_odds))
    return frame(x, t, baseline + t + noise * rng.normal(size=len(t)))


def varied(data):
    """The same study with an effect that curves in the first covariate and steps in the second, and those effects."""
    first, second = ((data[name] - data[name].mean()) / data[name].std() for name in ("x1", "x2"))
    effects = 1 + np.tanh(first) + 0.5 * (second > 0) * first.clip(-2, 2)
    return data.assign(y=data.y + data.t * (effects - 1)), effects


def yan_normal(rng, mean):
    root = rng.uniform(0, mean, (10, 10)) * np.sqrt(0.5)
    return lambda n: mean + rng.normal(size=(n, 10)) @ root.T


def yan_outcome(rng, treated, controls, first=None, second=None):
    x, t = np.vstack([treated, controls]), np.repeat([1, 0], [len(treated), len(controls)])
    first, second = rng.uniform(size=(2, 10)) if first is None else (first, second)
    return frame(x, t, np.sin(x @ first) + np.cos(x**2 @ second) + t + rng.normal(0, np.sqrt(0.1), len(t)))


def gaussian(rng, mean):
    return yan_outcome(rng, yan_normal(rng, 0.5)(1500), yan_normal(rng, mean)(1500))


def mixture(rng, share):
    first, second = yan_normal(rng, 0.5), yan_normal(rng, 1.0)
    arms = [np.where(rng.random((1500, 1)) < chance, first(1500), second(1500)) for chance in (0.5, share)]
    return yan_outcome(rng, *arms)


def linear(rng, n=2000, d=10, shift=-1.0):
    x = rng.normal(size=(n, d))
    s = x.sum(axis=1) / np.sqrt(d)
    return assign(rng, x, s + shift, s)


def quadratic(rng, n=2000):
    x = rng.normal(size=(n, 5))
    s = x[:, 0] + x[:, 1] ** 2 + x[:, 2] * x[:, 3]
    return assign(rng, x, (s - 1) / 2 - 1, s)


def kang_schafer(rng, n=2000):
    z1, z2, z3, z4 = rng.normal(size=(4, n))
    x = np.column_stack([np.exp(z1 / 2), z2 / (1 + np.exp(z1)) + 10, (z1 * z3 / 25 + 0.6) ** 3, (z2 + z4 + 20) ** 2])
    return assign(rng, x, -z1 + 0.5 * z2 - 0.25 * z3 - 0.1 * z4, 210 + 27.4 * z1 + 13.7 * (z2 + z3 + z4))


SUITE = {
    "Gaussian 0.8": partial(gaussian, mean=0.8),
    "Gaussian 1.2": partial(gaussian, mean=1.2),
    "Mixture 0.1": partial(mixture, share=0.1),
    "Linear": linear,
    "Quadratic": quadratic,
    "Kang-Schafer": kang_schafer,
}


def many_irrelevant(rng, n=2000):
    """Sixty correlated columns, of which five matter."""
    x = 0.5 * rng.normal(size=(n, 1)) + np.sqrt(0.75) * rng.normal(size=(n, 60))
    log_odds = 0.6 * x[:, 3] + 0.5 * np.tanh(2 * x[:, 17]) + 0.4 * x[:, 30] * x[:, 41] - 1
    return assign(rng, x, log_odds, x[:, 3] + np.maximum(x[:, 17], 0) + 0.7 * x[:, 30] * x[:, 41] + 0.5 * x[:, 55])


def discrete_and_skewed(rng, n=2000):
    """Like a registry: counts, an income with a heap at zero, a stage, flags, and noise that grows with risk."""
    visits, stage = rng.negative_binomial(2, 0.4, n), rng.integers(4, size=n)
    flags = rng.random((n, 3)) < [0.5, 0.2, 0.05]
    income, age = rng.lognormal(10, 1, n) * (rng.random(n) > 0.25), rng.integers(30, 90, n)
    risk = (
        0.6 * np.log1p(visits)
        + 0.8 * (stage == 3)
        + 0.7 * (income == 0)
        + 0.5 * flags[:, 1] * (age > 65)
        + (age - 60) / 40
    )
    x = np.column_stack([visits, stage, flags, income, age])
    return assign(rng, x, 0.8 * risk - 2, 1.5 * risk - 0.1 * np.log1p(income), 0.6 + 0.3 * np.abs(risk))


def hundred_rows(rng):
    x = np.column_stack([rng.normal(size=(100, 3)), rng.random(100) < 0.4])
    return assign(rng, x, 0.7 * x[:, 0] + 0.6 * x[:, 3] - 0.7, x[:, 0] + 0.4 * x[:, 1] ** 2 + x[:, 3])


def steps(rng, n=2000):
    """Sharp thresholds that drive both the treatment and the outcome."""
    x = rng.uniform(size=(n, 6))
    s = 2 * (x[:, 0] > 0.6) * (x[:, 1] > 0.3) + (x[:, 2] > 0.8) + np.exp(2 * x[:, 3]) / 3
    return assign(rng, x, s - 2.5, 2 * s)


def slanted(rng, n=2000):
    """A threshold on a sum, and a kink in a difference: breaks that follow no column."""
    x = rng.normal(size=(n, 6))
    s = 1.5 * (x[:, 0] + x[:, 1] > 0.5) + np.abs(x[:, 2] - x[:, 3])
    return assign(rng, x, s - 2.5, 1.5 * s)


HARDER = {
    "60 columns": many_irrelevant,
    "Registry": discrete_and_skewed,
    "Small": hundred_rows,
    "Steps": steps,
    "Slanted": slanted,
}


def lab_panel(rng, n=1500):
    """Eighty columns in a chain of correlations, a quarter of them flags. Six matter."""
    x = rng.normal(size=(n, 80))
    for column in range(1, 80):
        x[:, column] = 0.6 * x[:, column - 1] + 0.8 * x[:, column]
    x[:, ::4] = x[:, ::4] > 0.7
    log_odds = 0.7 * x[:, 9] - 0.8 * x[:, 20] + 0.5 * np.abs(x[:, 33]) + 0.4 * x[:, 61] - 1.2
    baseline = np.sin(x[:, 9]) + x[:, 20] * (x[:, 47] - 1) + 0.4 * x[:, 33] ** 2 + 0.8 * x[:, 61] + 0.5 * x[:, 74]
    return assign(rng, x, log_odds, baseline)


def claims(rng, n=2500):
    """Insurance claims: counts, a cost with a long tail, a region, age bands, and skewed noise."""
    frailty = rng.gamma(2, 0.5, n)
    admissions, drugs = rng.poisson(0.5 * frailty), rng.poisson(4 * frailty)
    cost = (500 * frailty * (1 + rng.pareto(2, n))).round(-1)
    region, band, insured = rng.integers(6, size=n), rng.binomial(7, 0.6, n), rng.random(n) < 0.85
    habit = np.array([0, 0.5, -0.4, 0.2, 0.8, -0.2])[region]
    t = rng.binomial(1, expit(0.6 * (admissions > 0) + 0.12 * drugs + 0.3 * np.log1p(cost) + habit + insured - 4.6))
    baseline = 0.7 * np.sqrt(drugs) + 0.5 * np.log1p(cost) + 0.15 * admissions * band + 0.6 * habit
    y = baseline + t + rng.gamma(2, 0.7, n)
    return frame(np.column_stack([admissions, drugs, cost, region, band, insured]), t, y).astype({"x4": "category"})


def pilot_study(rng):
    """A hundred rows with six covariates, one of them skewed."""
    x = np.column_stack([rng.normal(size=(100, 3)), rng.exponential(size=100), rng.random((100, 2)) < [0.5, 0.25]])
    log_odds = 0.5 * x[:, 0] + 0.5 * x[:, 3] - 0.7 * x[:, 4] - 0.6
    return assign(rng, x, log_odds, 0.8 * x[:, 0] + 1.2 * np.sqrt(x[:, 3]) - x[:, 4] + 0.5 * x[:, 1] * x[:, 5])


FRESH = {"80 columns": lab_panel, "Discrete, skewed": claims, "100 rows": pilot_study}


def timing_data(n, d=10, *, share=0.25, tied=False):
    """The linear scenario with a survival time and a dose. Tied data take three values in each column."""
    rng = np.random.default_rng(0)
    data = linear(rng, n, d, 1.2 * np.log(share / (1 - share)))
    if tied:
        data.iloc[:, :d] = data.iloc[:, :d].round().clip(-1, 1)
    extra = {"time": rng.exponential(np.exp(-data.y / 3)).round(4) + 1e-4, "status": (rng.random(n) < 0.7) * 1}
    return data.assign(**extra, dose=data.x1 / 2 + data.x2 / 3 + rng.normal(size=n), event=(data.y > 1) * 1)


def terms(d=10):
    return " + ".join(f"x{c + 1}" for c in range(d))
