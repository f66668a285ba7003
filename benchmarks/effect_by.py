"""Coverage of effect_by()'s intervals, and the size of its test, where the effect is linear in the terms.

python benchmarks/effect_by.py [varying] [constant] [--reps 400]
"""

from functools import partial

import numpy as np
import pandas as pd
from harness import arguments, replicate, show
from scipy.special import expit

import pycausalmargin as cm

STUDIES = {
    "ATT, 1,000 rows": (cm.att, 1000, {}),
    "ATE, 300 rows": (cm.ate, 300, {}),
    "ATT, margin, 600 rows": (cm.att, 600, {"method": "margin"}),
    "ATE, 40 clusters": (cm.ate, 600, {"cluster": "site"}),
    "ATT, sampled on the outcome": (cm.att, 1000, {"sampling_weights": "w"}),
}


def study(rng, n, options, slopes):
    """Curved confounding, and an effect of ``1 + slopes @ (x, sex)``."""
    x, u, v = rng.normal(size=(3, n))
    sex, site = (rng.random(n) < 0.4) * 1, rng.integers(40, size=n)
    risk = 0.8 * x + 0.5 * np.abs(u) + 0.5 * sex * v
    t = rng.binomial(1, expit(0.7 * risk - 0.8))
    shared = 0.5 * rng.normal(size=(2, 40))[:, site] * ("cluster" in options)
    y = risk + t * (1 + slopes[0] * x + slopes[1] * sex + shared[0] * x) + shared[1] + rng.normal(size=n)
    data = pd.DataFrame({"x": x, "u": u, "v": v, "sex": sex, "site": site, "t": t, "y": y, "w": np.where(y > 1, 1, 3)})
    return data[rng.random(n) < 1 / data.w] if "sampling_weights" in options else data


def one(verb, n, options, slopes, rng):
    found = verb("y ~ t | x + u + v + sex", study(rng, n, options, slopes), **options).effect_by("x + sex")
    low, high = found.conf_int().to_numpy().T
    truth = np.array([1, *slopes])
    return *((low <= truth) & (truth <= high)), found.test.pvalue < 0.05, *found.params, *found.bse


def rows(slopes, reps):
    for name, settings in STUDIES.items():
        found = replicate(partial(one, *settings, slopes), reps)
        yield {
            "Study": name,
            "Coverage": " ".join(f"{share:.3f}" for share in found[:, :3].mean(axis=0)),
            "SE / SD": " ".join(f"{ratio:.2f}" for ratio in found[:, 7:].mean(axis=0) / found[:, 4:7].std(axis=0)),
            "Test rejects": f"{found[:, 3].mean():.3f}",
        }


if __name__ == "__main__":
    effects = {"varying": (0.5, -0.5), "constant": (0, 0)}
    given = arguments(__doc__, effects, reps=400)
    for part in given.parts:
        show(f"{part}: the intercept, x and sex", rows(effects[part], given.reps))
