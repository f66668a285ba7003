"""Error and coverage of the default estimator, beside DoubleML and IPW on the same draws.

python benchmarks/accuracy.py [suite] [harder] [fresh] [--reps 200] [--effect varying] [--estimand ate]

A varying effect is judged against its mean in the rows drawn, so intervals for the population cover it more often.
"""

from functools import partial

import numpy as np
import pandas as pd
import scenarios
from doubleml import DoubleMLData, DoubleMLIRM
from harness import arguments, replicate, show
from lightgbm import LGBMClassifier, LGBMRegressor

import pycausalmargin as cm


def double_ml(data, estimand, rng):
    np.random.seed(rng.integers(2**31))  # noqa: NPY002 - DoubleML draws its folds from the global generator
    quiet = {"verbose": -1, "n_jobs": 1}
    outcome = LGBMRegressor(n_estimators=200, learning_rate=0.05, **quiet)
    treatment = LGBMClassifier(n_estimators=100, learning_rate=0.03, num_leaves=15, **quiet)
    score = {"att": "ATTE", "ate": "ATE"}[estimand]
    fit = DoubleMLIRM(DoubleMLData(pd.get_dummies(data, dtype=float), "y", "t"), outcome, treatment, score=score).fit()
    return fit.coef[0], fit.se[0]


def one(draw, effect, estimand, rng):
    """Each estimate's error, then our standard error and DoubleML's."""
    data, truth, verb = draw(rng), 1.0, getattr(cm, estimand)
    if {"constant": False, "varying": True}[effect]:
        data, effects = scenarios.varied(data)
        truth = effects[(data.t == 1) | (estimand == "ate")].mean()
    fit, ipw = verb("y ~ t | .", data), verb("y ~ t | .", data, "ipw")
    theirs, their_error = double_ml(data, estimand, rng)
    estimates = np.array([fit.params.iloc[0], fit.weights_only.estimate[0], theirs, ipw.params.iloc[0]])
    return *(estimates - truth), fit.bse.iloc[0], their_error


def rows(suite, given):
    ratios = []
    for name, draw in suite.items():
        found = replicate(partial(one, draw, given.effect, given.estimand), given.reps)
        ours, plain, theirs, ipw, error, their_error = found.T
        gaps = {"Default": ours, "Weights only": plain, "DoubleML": theirs, "IPW": ipw}
        ratios.append([np.abs(gaps["Default"]).mean() / np.abs(gaps[peer]).mean() for peer in ("DoubleML", "IPW")])
        yield {
            "Scenario": name,
            **{
                key: f"{np.abs(gap).mean():.3f} ({np.abs(gap).std() / np.sqrt(len(gap)):.3f})"
                for key, gap in gaps.items()
            },
            "Coverage": f"{np.mean(np.abs(ours) < 1.96 * error):.3f}",
            "SE / SD": f"{error.mean() / ours.std(ddof=1):.2f}",
            "DoubleML's coverage": f"{np.mean(np.abs(theirs) < 1.96 * their_error):.3f}",
        }
    against = np.exp(np.log(ratios).mean(axis=0))
    yield {"Scenario": "Ours / theirs, geometric mean", "DoubleML": f"{against[0]:.2f}", "IPW": f"{against[1]:.2f}"}


if __name__ == "__main__":
    suites = {"suite": scenarios.SUITE, "harder": scenarios.HARDER, "fresh": scenarios.FRESH}
    given = arguments(__doc__, suites, reps=200, effect="constant", estimand="att")
    for part in given.parts:
        show(part, rows(suites[part], given))
