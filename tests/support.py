"""Data sets, R's stored values, and small simulated studies."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import pycausalmargin as cm

REFERENCE = Path(__file__).parent / "reference"
LALONDE = "age + educ + race + married + nodegree + re74 + re75"
ROTTERDAM = "age + meno + size + grade + nodes + pgr + er"


@cache
def reference(name):
    return json.loads((REFERENCE / f"{name}.json").read_text())


def by_name(case):
    return case.get("name") or case.get("model")


@cache
def _dataset(name):
    if name == "lalonde":
        data, row = pd.read_csv(REFERENCE / "lalonde.csv"), np.arange(614)
        return data.assign(sw=1 + row % 4 / 2, cl=row % 40, employed=(data.re78 > 0).astype(int))
    data = cm.datasets.load(name)
    if name == "rotterdam":
        data = data.assign(entry=365 * data.age, exit=365 * data.age + data.dtime, both=(data.arm == "both") * 1)
    return data


def dataset(name):
    return _dataset(name).copy()


def study(n=400, seed=0):
    """Confounded by age, score and stage. Effects: 1 for t, 0.5 for dose, and 0, 1, 2 for the arms a, b, c."""
    rng = np.random.default_rng(seed)
    age, score, stage = rng.normal(60, 10, n).round(), rng.normal(size=n), rng.choice(["I", "II", "III"], n)
    risk = (age - 60) / 20 + score / 2 + (stage == "III") / 2
    t, dose = rng.binomial(1, expit(risk - 0.6)), risk / 2 + rng.normal(size=n)
    arm = np.argmax(np.outer([0, 0.4, 0.7], risk) + rng.gumbel(size=(3, n)), axis=0)
    noise, time = 2 * risk + rng.normal(size=n), rng.exponential(np.exp(0.5 * t - risk / 2))
    return pd.DataFrame(
        {
            "t": t, "dose": dose, "arm": np.array(["a", "b", "c"])[arm], "age": age, "score": score, "stage": stage,
            "y": t + noise, "y_dose": dose / 2 + noise, "y_arm": arm + noise,
            "event": rng.binomial(1, expit(risk + t / 2 - 0.5)),
            "time": np.minimum(time, 2).round(2) + 0.01, "status": (time < 2) * 1,
            "site": rng.integers(30, size=n), "w": rng.uniform(0.5, 2, n),
        }
    )  # fmt: skip


def effect(fit):
    return fit.params.iloc[0]


def same(fit, other, tolerance=1e-9):
    np.testing.assert_allclose(fit.params, other.params, rtol=tolerance, atol=tolerance / 100)
    np.testing.assert_allclose(fit.bse, other.bse, rtol=tolerance)


def extension(name):
    return next(case for case in reference("extensions")["cases"] if case["name"] == name)


def reference_data(name):
    return pd.read_csv(REFERENCE / f"{name}.csv")
