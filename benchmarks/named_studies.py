"""Studies with a known effect, each of which once broke an estimator.

Each takes a random generator, and returns a call that takes a method, and the truth or a function of the fit that
gives it.
"""

from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

import pycausalmargin as cm


def _people(rng, n, p=4, offset=-0.5):
    data = pd.DataFrame(rng.normal(size=(n, p))).add_prefix("x")
    data["t"] = (rng.random(n) < expit(offset + 0.6 * data.x0 - 0.4 * data.x1)).astype(int)
    return data


def _follow(rng, data, log_hazard, censored_at):
    death = rng.exponential(np.exp(-log_hazard))
    return data.assign(time=np.minimum(death, censored_at), event=(death <= censored_at).astype(int))


def _call(outcome, data, extra="", verb=cm.att, **options):
    return partial(verb, f"{outcome} ~ t | {' + '.join(data.filter(regex='^x'))}{extra}", data, **options)


def case_control(rng, n=10_000):
    """All cases and a fifth of the others are sampled."""
    data = _people(rng, n).assign(y=lambda d: (rng.random(n) < expit(0.5 * d.x0 - 3)).astype(int))
    data = data[(data.y == 1) | (rng.random(n) < 0.2)].assign(w=lambda d: 5 - 4 * d.y)
    return _call("y", data, sampling_weights="w"), 0


def oversampled(rng, n=4000):
    """A group with worse outcomes, not in the formula, is sampled three times as often."""
    group = rng.random(n) < 0.25
    data = _people(rng, n).assign(y=lambda d: d.x0 + group + rng.normal(size=n), w=np.where(group, 1, 3))
    return _call("y", data[group | (rng.random(n) < 1 / 3)], sampling_weights="w"), 0


def rare_outcome(rng, n=2000):
    """Randomised, with about one event among the treated."""
    data = pd.DataFrame({"x0": rng.normal(size=n), "t": np.arange(n) < 140, "y": rng.random(n) < 0.0075})
    return _call("y", data), 0


def two_treated_sites(rng, n=1000):
    site = rng.integers(0, 30, n)
    data = _people(rng, n).assign(site=site, t=site < 2)
    data["y"] = data.x0 + 0.5 * rng.normal(size=30)[site] + rng.normal(size=n)
    return _call("y", data, cluster="site"), 0


def one_large_site(rng, n=1000):
    data = _people(rng, n).assign(site=np.where(rng.random(n) < 0.8, 0, rng.integers(1, 30, n)))
    return _call("y", data.assign(y=data.x0 + rng.normal(size=n)), cluster="site"), 0


def hundred_hospitals(rng, n=2000):
    hospital = rng.integers(0, 100, n)
    habit = 0.6 * rng.normal(size=100)[hospital]
    data = _people(rng, n).assign(h=pd.Categorical(hospital), y=rng.random(n) < expit(habit - 1))
    data["t"] = rng.random(n) < expit(habit + 0.4 * data.x0 - 0.7)
    return _call("y", data, " + h"), 0


def varying_effect(rng, n=3000):
    data = _people(rng, n, offset=-2)
    data["y"] = data.x0 + data.t * (1 + data.x0) + rng.normal(size=n)
    return _call("y", data, verb=cm.ate), lambda fit: 1 + data.x0[fit.design.kept].mean()


def curved_hazard(rng, n=1500):
    data = _people(rng, n, 10)
    frailty = ((data[["x0", "x1", "x2"]] ** 2).sum(axis=1) - 3) / 6**0.5
    data["t"] = rng.random(n) < expit(frailty - 0.7)
    return _call("Surv(time, event)", _follow(rng, data, 0.7 * frailty, rng.exponential(4, n))), 0


def dropouts(rng, n=1500):
    """The sicker of the treated leave early."""
    data = _people(rng, n, 2, offset=0)
    return _follow(rng, data, data.x0, np.minimum(rng.exponential(2 * np.exp(-data.x0 * data.t)), 3))


def dropout_hazard(rng):
    return _call("Surv(time, event)", dropouts(rng)), 0


def dropout_rmst(rng):
    return _call("Surv(time, event)", dropouts(rng), measure="rmst", time=2), 0


def delayed_entry(rng, n=1500):
    data = _people(rng, n, 12)
    frailty = data.filter(regex="^x").sum(axis=1) / 12**0.5
    data = data.assign(t=rng.random(n) < expit(frailty - 1), entry=rng.uniform(-0.1, 0.1, n).clip(0))
    data = _follow(rng, data, 0.8 * frailty, 2)
    return _call("Surv(entry, time, event)", data[data.time > data.entry], measure="rmst", time=1), 0


STUDIES = [
    case_control, oversampled, rare_outcome, two_treated_sites, one_large_site, hundred_hospitals, varying_effect,
    curved_hazard, dropout_hazard, dropout_rmst, delayed_entry,
]  # fmt: skip
BEYOND_TEXTBOOK_METHODS = (curved_hazard, dropout_hazard, dropout_rmst)
LITTLE_INFORMATION = (rare_outcome, two_treated_sites, one_large_site)
