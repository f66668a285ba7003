"""Nearest, optimal, coarsened exact and subclass matching.

peers     the whole design call beside MatchIt, in CPU seconds (needs Rscript with MatchIt and optmatch)
growth    time and peak memory as rows grow, with and without ties
coverage  bias and coverage of 95% intervals
"""

from functools import partial

import numpy as np
import pandas as pd
from harness import arguments, cpu_seconds, in_new_process, r_output, replicate, show
from scenarios import terms, timing_data
from scipy.special import expit

import pycausalmargin as cm

DESIGN = f"t ~ {terms()}"
RACES = [
    ("Nearest on a score", 500_000, cm.Nearest(distance="probability"), 'method = "nearest"'),
    ("Nearest, caliper 0.2", 500_000, cm.Nearest(caliper=0.2), 'link = "linear.logit", caliper = 0.2'),
    ("Nearest, Mahalanobis", 20_000, cm.Nearest(distance="mahalanobis", order="data"), 'distance = "mahalanobis"'),
    ("Optimal on a score", 20_000, cm.Optimal(distance="probability"), 'method = "optimal"'),
    ("CEM, 3 bins", 1_000_000, cm.CEM(bins=3), 'method = "cem", cutpoints = 3'),
]
DESIGNS = {
    "nearest, caliper 0.2": (cm.att, cm.Nearest(caliper=0.2)),
    "nearest 1:2, reuse": (cm.att, cm.Nearest(ratio=2, replace=True)),
    "optimal, caliper 0.2": (cm.att, cm.Optimal(caliper=0.2)),
    "cem": (cm.att, cm.CEM()),
    "subclass, ATT": (cm.att, cm.Subclass()),
    "subclass, ATE": (cm.ate, cm.Subclass()),
}


def peers(_):
    for task, n, method, options in RACES:
        data = timing_data(n).filter(regex=r"^(t|x\d+)$")
        ours, design = cpu_seconds(partial(cm.design, DESIGN, data, method=method))
        theirs, n_matched = r_output(
            data,
            f"""suppressMessages({{ library(MatchIt); library(optmatch) }}); options(optmatch_max_problem_size = Inf)
            used <- system.time(m <- suppressWarnings(matchit({DESIGN}, d, {options})))
            cat("\\n", used[[1]] + used[[2]], sum(m$weights > 0))""",
        )
        yield {
            "Task": f"{task}, {n:,}",
            "Ours (s)": f"{ours:.3g}",
            "MatchIt (s)": f"{theirs:.3g}",
            "Ratio": f"{theirs / ours:,.1f}",
            "Rows matched": f"{design.kept.sum():,} and {n_matched:,.0f}",
        }


def growth(_):
    for method in ("Nearest(caliper=0.2)", "Optimal()"):
        for tied in (False, True):
            row = {"Method": method, "Ties": "heavy" if tied else "none"}
            for n in (250_000, 1_000_000):
                call = f"cm.design({DESIGN!r}, {{}}, method=cm.{method})"
                setup = f"import pycausalmargin as cm, scenarios; d = scenarios.timing_data({n}, tied={tied})"
                taken, memory = in_new_process(f"{setup}; {call.format('d.head(2000)')}", call.format("d"))
                row[f"{n:,} rows"] = f"{taken:.2f} s, {memory:.2f} GB"
            yield row


def confounded(rng, is_discrete, n=1000):
    """A constant effect of 1, with noise that is larger in the treated. Discrete covariates suit every design."""
    x = rng.integers(2, size=(n, 2)) * 2.0 - 1 if is_discrete else rng.normal(size=(n, 2))
    t = rng.binomial(1, expit(x @ [0.6, 0.3] - 1.2))
    return pd.DataFrame(
        {"x1": x[:, 0], "x2": x[:, 1], "t": t, "y": t + x @ [0.5, 0.5] + (1 + t / 2) * rng.normal(size=n)}
    )


def coverage(reps):
    for is_discrete in (True, False):
        for name, (call, method) in DESIGNS.items():

            def once(rng, call=call, method=method, is_discrete=is_discrete):
                fit = call("y ~ t | x1 + x2", confounded(rng, is_discrete), method)
                low, high = fit.conf_int().iloc[0]
                return fit.params.iloc[0] - 1, fit.bse.iloc[0], low < 1 < high

            error, se, covered = replicate(once, reps).T
            yield {
                "Design": name,
                "Covariates": "discrete" if is_discrete else "normal",
                "Studies": len(error),
                "Bias": f"{error.mean():.3f}",
                "SE / SD": f"{np.sqrt(np.mean(se**2)) / error.std():.2f}",
                "Coverage": f"{covered.mean():.3f}",
            }


PARTS = {"peers": peers, "growth": growth, "coverage": coverage}

if __name__ == "__main__":
    given = arguments(__doc__, PARTS, reps=1000)
    for part in given.parts:
        show(part.capitalize(), PARTS[part](given.reps))
