"""Error and coverage of the default att(), beside DoubleML and IPW on the same draws.

python benchmarks/accuracy.py [suite] [harder] [fresh] [--reps 200]
"""

from functools import partial

import numpy as np
import pandas as pd
import scenarios
from doubleml import DoubleMLData, DoubleMLIRM
from harness import arguments, replicate, show
from lightgbm import LGBMClassifier, LGBMRegressor

import pycausalmargin as cm


def double_ml(data, rng):
    np.random.seed(rng.integers(2**31))  # noqa: NPY002 - DoubleML draws its folds from the global generator
    quiet = {"verbose": -1, "n_jobs": 1}
    outcome = LGBMRegressor(n_estimators=200, learning_rate=0.05, **quiet)
    treatment = LGBMClassifier(n_estimators=100, learning_rate=0.03, num_leaves=15, **quiet)
    fit = DoubleMLIRM(DoubleMLData(pd.get_dummies(data, dtype=float), "y", "t"), outcome, treatment, score="ATTE").fit()
    return fit.coef[0], fit.se[0]


def one(draw, rng):
    data = draw(rng)
    fit, ipw = cm.att("y ~ t | .", data), cm.att("y ~ t | .", data, "ipw")
    return fit.params.iloc[0], fit.bse.iloc[0], *double_ml(data, rng), fit.weights_only.estimate[0], ipw.params.iloc[0]


def rows(suite, reps):
    ratios = []
    for name, draw in suite.items():
        ours, error, theirs, their_error, plain, ipw = replicate(partial(one, draw), reps).T
        gaps = {"Default": ours - 1, "Weights only": plain - 1, "DoubleML": theirs - 1, "IPW": ipw - 1}
        ratios.append([np.abs(gaps["Default"]).mean() / np.abs(gaps[peer]).mean() for peer in ("DoubleML", "IPW")])
        yield {
            "Scenario": name,
            **{
                key: f"{np.abs(gap).mean():.3f} ({np.abs(gap).std() / np.sqrt(len(gap)):.3f})"
                for key, gap in gaps.items()
            },
            "Coverage": f"{np.mean(np.abs(ours - 1) < 1.96 * error):.3f}",
            "SE / SD": f"{error.mean() / ours.std(ddof=1):.2f}",
            "DoubleML's coverage": f"{np.mean(np.abs(theirs - 1) < 1.96 * their_error):.3f}",
        }
    against = np.exp(np.log(ratios).mean(axis=0))
    yield {"Scenario": "Ours / theirs, geometric mean", "DoubleML": f"{against[0]:.2f}", "IPW": f"{against[1]:.2f}"}


if __name__ == "__main__":
    suites = {"suite": scenarios.SUITE, "harder": scenarios.HARDER, "fresh": scenarios.FRESH}
    given = arguments(__doc__, suites, reps=200)
    for part in given.parts:
        show(part, rows(suites[part], given.reps))
