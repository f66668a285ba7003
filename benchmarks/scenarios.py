"""Simulated studies with a known effect. Each takes a random generator and returns a data frame.

The outcome is ``y``, the treatment ``t``, every other column a covariate, and the true effect 1.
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
