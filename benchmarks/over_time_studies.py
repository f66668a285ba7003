"""Simulated cohorts in which treatment changes a later confounder, and people drop out.

The marker `l` reflects a hidden prognosis and falls under treatment. A high marker makes treatment and drop-out more
likely. Both structural models hold exactly, so their true coefficients are known.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

LOG_HAZARD_RATIO = -0.5
MARKER_CHANGE, DIRECT_EFFECT, MARKER_EFFECT = -0.6, -0.2, 0.5
EFFECT_OF_A_PERIOD = DIRECT_EFFECT + MARKER_EFFECT * MARKER_CHANGE
STRATEGIES = {"never": 0, "always": 1, "once high": "l > 1 | lag(a) == 1"}
RULES = {"never": lambda _, before: 0 * before, "once high": lambda marker, before: np.maximum(marker > 1, before)}


def cohort(n, n_periods, seed, *, events, rule=None, n_noise=0, absorbing=False):
    """Person-period rows, with a time to event or a final outcome `y`. Under a `rule` nobody drops out.

    An event comes when the hazard, summed over the periods, reaches the person's exponential draw.
    """
    rng = np.random.default_rng(seed)
    v, x, draw = rng.binomial(1, 0.5, n), rng.normal(size=n), rng.exponential(size=n)
    frailty = (0.58 + np.log(draw)) / -1.28 if events else rng.normal(size=n)  # mean 0 and SD 1
    a, total, is_in, frames = np.zeros(n), np.zeros(n), np.ones(n, bool), []

    def marker():
        return 0.6 * frailty + 0.4 * x + MARKER_CHANGE * a + 0.7 * rng.normal(size=n)

    level, y = marker(), 2 * frailty + x + v + rng.normal(size=n)
    for period in range(n_periods):
        score = (-2.4 + 4.6 * a if period else -0.4) + 0.5 * level + 0.2 * x + 0.3 * v
        chosen = rng.random(n) < expit(score)
        a = rule(level, a) if rule else np.maximum(chosen, a * absorbing).astype(float)
        lost = (rng.random(n) < expit(-1.6 - np.log(n_periods) + 0.5 * level - 0.3 * a)) & (rule is None)
        row = {"id": np.arange(n), "start": period, "v": v, "x": x, "l": level, "a": a.astype(int), "lost": lost * 1}
        if events:
            hazard = 0.4 / n_periods * np.exp(LOG_HAZARD_RATIO * a + 0.3 * v)
            wait, total = (draw - total) / hazard, total + hazard
            event = (wait <= 1) & ~lost
            row |= {"stop": period + np.where(event, wait, 1), "event": event * 1}
        level = marker()
        y = y + DIRECT_EFFECT * a + MARKER_EFFECT * level
        if not events:
            row["y"] = np.where(lost | (period < n_periods - 1), np.nan, y)
        frames.append(pd.DataFrame(row)[is_in])
        is_in = is_in & ~lost & (~event if events else True)
    rows = pd.concat(frames).sort_values(["id", "start"], ignore_index=True)
    return rows.assign(**{f"z{at}": rng.normal(size=len(rows)) for at in range(n_noise)})


def simulated_effect(name, n_periods, *, events):
    """A strategy's effect against "never", from half a million people who follow each with the same draws."""
    outcome, n = "event" if events else "y", 100_000
    totals = [
        sum(cohort(n, n_periods, seed, events=events, rule=RULES[each])[outcome].sum() for seed in range(5))
        for each in (name, "never")
    ]
    return (totals[0] - totals[1]) / (5 * n)


def arguments(*, events, marker="l"):
    """The call of `over_time`. The weight models are right with the default `marker`."""
    return {
        "formula": "Surv(start, stop, event) ~ a + v" if events else "y ~ cumsum(a) + v",
        "treatment": f"a ~ I(start == 0) + lag(a) + v | x + {marker}",
        "censoring": f"lost ~ a + v | x + {marker}",
        "id": "id",
        "period": None if events else "start",
    }
