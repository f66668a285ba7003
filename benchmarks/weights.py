"""The default weights: their balance on real data, how often clean studies warn, and what blocks cost.

    python benchmarks/weights.py [real] [clean] [blocks] [growth] [--reps 100] [--rows 100000]

Times are CPU seconds.
"""

import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import scenarios
from harness import arguments, replicate, show
from scipy.special import expit

import pycausalmargin as cm

JOBS = "treat ~ age + educ + black + hisp + marr + nodegree + re74 + re75"
TUMOURS = "age + meno + size + grade + nodes + pgr + er"
SMOKERS = "sex + race + age + factor(education) + smokeintensity + smokeyrs + factor(exercise) + factor(active) + wt71"


def real_studies():
    """The first six were used in choosing the defaults, and the rest were not."""
    from lifelines import datasets as survival
    from statsmodels import datasets

    load, lalonde = cm.datasets.load, Path(__file__).parents[1] / "tests" / "reference" / "lalonde.csv"
    yield "nsw", JOBS, load("nsw")
    yield "nsw_cps", JOBS, load("nsw_cps")
    yield "lalonde", "treat ~ age + educ + race + married + nodegree + re74 + re75", pd.read_csv(lalonde)
    yield "nhefs", f"qsmk ~ {SMOKERS}", load("nhefs")
    yield "rotterdam, hormon", f"hormon ~ {TUMOURS}", load("rotterdam")
    yield "rotterdam, chemo", f"chemo ~ {TUMOURS}", load("rotterdam")
    yield "the same, node-positive", f"chemo ~ {TUMOURS}", load("rotterdam").query("nodes > 0")
    gbsg2 = "I(horTh == 'yes') ~ age + menostat + tsize + tgrade + pnodes + progrec + estrec"
    yield "gbsg2", gbsg2, survival.load_gbsg2()
    yield "rossi", "wexp ~ fin + age + race + mar + paro + prio", survival.load_rossi()
    fair = "I(religious > 2) ~ age + yrs_married + children + educ + factor(occupation) + factor(occupation_husb)"
    yield "fair", fair, datasets.fair.load_pandas().data
    yield "randhie", "idp ~ lpi + physlm + disea + hlthg + hlthf + hlthp", datasets.randhie.load_pandas().data
    yield "anes96", "vote ~ popul + TVnews + age + educ + income + selfLR", datasets.anes96.load_pandas().data


def balance_cell(formula, data, estimand, method, **options):
    """The largest standardised difference and KS distance, and the least effective size of a reweighted arm."""
    design = cm.design(formula, data, estimand, method, **options)
    table, sizes = design.balance(), list(design.ess.values)
    size = sizes[0] if estimand == "ATT" else min(sizes)
    return f"{table.diff_after.abs().max():.3f}, {table.ks_after.max():.2f}, {size:,.0f}"


def real(_):
    for estimand in ("ATT", "ATE"):
        for name, formula, data in real_studies():
            if (name, estimand) != ("nsw_cps", "ATE"):  # no trainee resembles most of the survey
                cell = partial(balance_cell, formula, data, estimand)
                yield {
                    "Data": name,
                    "Estimand": estimand,
                    "Default": cell("otci"),
                    "calibrate=False": cell("otci", calibrate=False),
                    "Energy": cell("energy"),
                }


def warns(n, d, estimand, n_arms, rng):
    x = rng.normal(size=(n, d))
    x[:, ::3] = x[:, ::3] > 0.3
    score = 0.7 * (x - x.mean(axis=0)).sum(axis=1) / np.sqrt(d)
    t = rng.binomial(n_arms - 1, expit(score - 0.5 * (n_arms == 2)))
    options = {"treated": n_arms - 1, "reference": 0}
    design = cm.design(f"factor(t) ~ {scenarios.terms(d)}", scenarios.frame(x, t, 0), estimand, **options)
    return bool(design.warnings), design.balance().diff_after.abs().max()


def clean(given):
    for n, d, n_arms in ((200, 5, 2), (1000, 10, 2), (2000, 30, 2), (1000, 5, 3)):
        row = {"Rows, columns, arms": f"{n:,}, {d}, {n_arms}"}
        for estimand in ("ATT", "ATC", "ATE"):
            warned, worst = replicate(partial(warns, n, d, estimand, n_arms), given.reps).T
            row[f"{estimand}: share that warn, worst difference"] = f"{warned.mean():.2f}, {worst.max():.3f}"
        yield row


def timed(call, data, **options):
    start = time.process_time()
    fit = call("y ~ t | .", data, **options)
    return fit, time.process_time() - start


def blocks(given):
    rng = np.random.default_rng(0)
    studies = {
        "Linear, 10 columns, ATT": (cm.att, scenarios.linear(rng, given.rows)),
        "Linear, 10 columns, ATE": (cm.ate, scenarios.linear(rng, given.rows // 2)),
        "Linear, 100 columns, ATT": (cm.att, scenarios.linear(rng, given.rows // 4, 100)),
        "Registry, ATT": (cm.att, scenarios.discrete_and_skewed(rng, given.rows)),
        "Slanted, ATT": (cm.att, scenarios.slanted(rng, given.rows)),
    }
    timed(cm.att, scenarios.linear(rng))  # loads the compiled code
    for name, (call, data) in studies.items():
        row = {"Study": name, "Rows": f"{len(data):,}"}
        for label, solver in (("Blocks", None), ("Exact", "sparse")):
            fit, seconds = timed(call, data, solver=solver)
            row[f"{label}: error (SE), time"] = f"{fit.params.iloc[0] - 1:.4f} ({fit.bse.iloc[0]:.5f}), {seconds:.1f}"
        yield row


def growth(given):
    rng = np.random.default_rng(0)
    timed(cm.att, scenarios.linear(rng, 12_000))
    for d in (10, 100):
        sizes = (given.rows // 5, 2 * given.rows)
        small, large = (timed(cm.att, scenarios.linear(rng, n, d))[1] for n in sizes)
        times = {f"{n:,} rows": f"{seconds:.2f}" for n, seconds in zip(sizes, (small, large), strict=True)}
        yield {"Columns": d, **times, "Ratio": f"{large / small:.1f}"}


if __name__ == "__main__":
    parts = {part.__name__: part for part in (real, clean, blocks, growth)}
    given = arguments(__doc__, parts, reps=100, rows=100_000)
    for part in given.parts:
        show(part, parts[part](given))
