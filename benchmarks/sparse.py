"""Diagnosis codes and a factor with many levels: time beside DoubleML, peak memory, and coverage.

python benchmarks/sparse.py [speed] [memory] [coverage] [--reps 200]
"""

import os
from functools import partial

import numpy as np
import pandas as pd
from harness import arguments, in_new_process, replicate, seconds, show
from scipy.special import expit

import pycausalmargin as cm

METHODS = ("otci", "ipw", "ebal", "full", "margin")


def _assign(rng, columns, risk):
    """Five measurements and `risk` drive both the treatment and the outcome. The effect is 1."""
    x = rng.normal(size=(len(risk), 5))
    t = rng.random(len(risk)) < expit(0.4 * x[:, 0] - 0.3 * x[:, 1] + 0.5 * risk - 1)
    y = t + x[:, 0] + 0.5 * x[:, 1] ** 2 + risk + rng.normal(size=len(risk))
    return pd.DataFrame({"y": y, "t": t.astype(int), **{f"x{j}": x[:, j] for j in range(5)}, **columns})


def codes(rng, n, width=300, store=np.asarray):
    """Code j is present with probability 0.2 / j^0.8 times a person's log-normal sickness."""
    sickness, effects = rng.lognormal(0, 0.5, n), rng.normal(0.2, 0.3, width)
    columns, risk = {}, np.zeros(n)
    for j in range(1, width + 1):
        has = rng.random(n) < 0.2 / j**0.8 * sickness
        risk[has] += effects[j - 1]
        columns[f"code{j}"] = store(has.astype(np.int8))
    return _assign(rng, columns, risk - risk.mean())


def hospitals(rng, n, width=500):
    hospital = rng.integers(0, width, n)
    return _assign(rng, {"hospital": pd.Categorical(hospital)}, 0.6 * rng.normal(size=width)[hospital])


def double_ml(data):
    """The factor goes in as indicators, since DoubleML takes only numbers."""
    from doubleml import DoubleMLData, DoubleMLIRM
    from lightgbm import LGBMClassifier, LGBMRegressor

    options = {"verbose": -1, "n_jobs": int(os.environ.get("OMP_NUM_THREADS", os.cpu_count()))}  # as many as ours
    given = DoubleMLData(pd.get_dummies(data, dtype=np.int8), "y", "t")
    return DoubleMLIRM(given, LGBMRegressor(**options), LGBMClassifier(**options), score="ATTE").fit()


def speed():
    for name, draw in (("300 codes", codes), ("500 levels", hospitals)):
        for n in (20_000, 100_000):
            data = draw(np.random.default_rng(0), n)
            ours, theirs = seconds(partial(cm.att, "y ~ t | .", data)), seconds(partial(double_ml, data), 2)
            yield {
                "Covariates": name, "Rows": f"{n:,}", "Default, s": f"{ours:.2f}", "DoubleML, s": f"{theirs:.2f}",
                "Ratio": f"{theirs / ours:.1f}",
            }  # fmt: skip


def memory():
    setup = """import numpy as np, pandas as pd, pycausalmargin as cm; from sparse import codes
data = codes(np.random.default_rng(0), 300_000, 1_500, pd.arrays.SparseArray)"""
    for method in METHODS:
        time, peak = in_new_process(setup, f"cm.att('y ~ t | .', data, {method!r}).balance()")
        yield {"300,000 rows, 1,500 codes": method, "Seconds": f"{time:.1f}", "Peak GB": f"{peak:.2f}"}


def _estimate(draw, n, rng):
    fit = cm.att("y ~ t | .", draw(rng, n))
    return fit.params.iloc[0] - 1, fit.bse.iloc[0]


def coverage(reps):
    for name, draw in (("300 codes", codes), ("200 levels", partial(hospitals, width=200))):
        error, se = replicate(partial(_estimate, draw, 4_000), reps).T
        yield {
            "4,000 rows": name, "Fits": len(se), "Bias": f"{error.mean():.4f} ({error.std() / len(se) ** 0.5:.4f})",
            "SD": f"{error.std(ddof=1):.4f}", "Mean SE": f"{se.mean():.4f}",
            "Coverage": f"{np.mean(np.abs(error) < 1.96 * se):.3f}",
        }  # fmt: skip


if __name__ == "__main__":
    given = arguments(__doc__, ("speed", "memory", "coverage"), reps=200)
    for part in given.parts:
        show(part, {"speed": speed, "memory": memory, "coverage": partial(coverage, given.reps)}[part]())
