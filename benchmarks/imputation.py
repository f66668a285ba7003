"""Coverage of pooled effects and risks, with a confounder missing at random.

    python benchmarks/imputation.py [studies]

Each study has 600 rows, two competing causes and drop-out. The confounder z is missing more often where x is large and
under treatment. It is imputed five times from a Bayesian linear model on x, the treatment and the outcome.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

import pycausalmargin as cm

N_ROWS, N_IMPUTATIONS, TIME, COMPETING_RATE = 600, 5, 1.0, 0.2


def covariates(rng, n):
    x = rng.normal(size=n)
    return x, 0.5 * x + rng.normal(size=n)


def rate(x, z, t):
    return 0.4 * np.exp(0.3 * x + 0.4 * z - 0.5 * t)


def truths():
    rates = [rate(*covariates(np.random.default_rng(1), 4_000_000), t) for t in (0, 1)]
    risks = [np.mean(own / (own + COMPETING_RATE) * -np.expm1(-(own + COMPETING_RATE) * TIME)) for own in rates]
    return {"mean difference": 1, "risk, controls": risks[0], "risk, treated": risks[1],
            "risk difference": risks[1] - risks[0], "risk ratio": risks[1] / risks[0]}  # fmt: skip


def simulate(rng):
    x, z = covariates(rng, N_ROWS)
    t = rng.binomial(1, expit(0.4 * x + 0.6 * z - 0.3))
    times = rng.exponential([np.full(N_ROWS, 4), 1 / rate(x, z, t), np.full(N_ROWS, 1 / COMPETING_RATE)])
    z_seen = np.where(rng.random(N_ROWS) < expit(0.8 * x + 0.6 * t - 1.2), np.nan, z)
    columns = {"x": x, "z": z_seen, "t": t, "y": t + x + z + rng.normal(size=N_ROWS)}
    return pd.DataFrame(columns | {"time": times.min(axis=0), "end": times.argmin(axis=0)})


def impute(rng, data):
    """The cumulative hazards are proportional to time, so time and the causes stand for the follow-up."""
    basis = np.column_stack([np.ones(len(data)), data[["x", "t", "y", "time"]], data.end == 1, data.end == 2])
    known = data.z.notna().to_numpy()
    coefficients, squares = np.linalg.lstsq(basis[known], data.z[known])[:2]
    spread = np.sqrt(squares[0] / rng.chisquare(known.sum() - basis.shape[1]))
    drawn = rng.multivariate_normal(coefficients, spread**2 * np.linalg.inv(basis[known].T @ basis[known]))
    return data.assign(z=np.where(known, data.z, basis @ drawn + rng.normal(0, spread, len(data))))


def intervals(frames, adjust):
    fit = cm.ate("y ~ t | x + z", frames, "ipw", adjust=adjust)
    survival = cm.ate("Surv(time, end) ~ t | x + z", frames, "ipw", adjust=adjust, cause=1, measure="risk", time=TIME)
    risks = survival.risks().query("cause == '1'")
    arms = risks[["conf_low", "conf_high"]].to_numpy()
    return [fit.conf_int().iloc[0], *arms, survival.conf_int().iloc[0], risks[["ratio_low", "ratio_high"]].iloc[1]]


if __name__ == "__main__":
    warnings.simplefilter("ignore", cm.CausalMarginWarning)
    n_studies, truth, found = int(sys.argv[1]) if len(sys.argv) > 1 else 400, truths(), {"none": [], "linear": []}
    for rng in np.random.default_rng(0).spawn(n_studies):
        data = simulate(rng)
        frames = [impute(rng, data) for _ in range(N_IMPUTATIONS)]
        for adjust, own in found.items():
            own.append(
                [
                    low <= value <= high
                    for (low, high), value in zip(intervals(frames, adjust), truth.values(), strict=True)
                ]
            )
    print(pd.DataFrame({f"adjust={name}": np.mean(own, axis=0) for name, own in found.items()}, list(truth)).round(3))
    print(f"Monte Carlo error at 0.95: {np.sqrt(0.95 * 0.05 / n_studies):.3f}")
