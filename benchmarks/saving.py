"""Saving and loading a million rows, and R's calls beside those of another release.

files: the seconds to save and to load, and the same in ipw fits.
r: the seconds of some R calls. Run it under each release's R_LIBS and PYTHONPATH.
"""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import arguments, seconds
from tabulate import tabulate

import pycausalmargin as cm

R_CALLS = """
suppressMessages({library(causalmargin); library(survival)})
for (n in c(500, 1e4, 1e5)) {
  set.seed(1)
  d <- as.data.frame(matrix(rnorm(n * 10), n))
  d <- transform(d, t = rbinom(n, 1, plogis(V1 / 2)), y = V1 + rnorm(n), time = rexp(n), died = rbinom(n, 1, 0.7))
  for (outcome in c("y", "Surv(time, died)")) for (method in c("ipw", "ebal", "full")) {
    formula <- as.formula(paste(outcome, "~ t |", paste0("V", 1:10, collapse = " + ")))
    repeats <- if (n < 1e5) 10 else 2
    once <- function() sum(system.time(for (k in 1:repeats) suppressWarnings(att(formula, d, method)))[1:2]) / repeats
    cat(n, outcome, method, min(replicate(4, once())), "\\n")
  }
}
"""


def files(rows):
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.normal(size=(rows, 10))).add_prefix("x")
    covariates = " + ".join(data)
    data = data.assign(t=(rng.logistic(size=rows) < data.x0 / 2) * 1, y=data.x0 + rng.normal(size=rows))
    data = data.assign(time=rng.exponential(size=rows), died=rng.binomial(1, 0.7, rows))
    table = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "fit.cmfit"
        for outcome in ("y", "Surv(time, died)"):
            fit = partial(cm.att, f"{outcome} ~ t | {covariates}", data, "ipw")
            times = np.array([seconds(task) for task in (fit, partial(fit().save, path), partial(cm.load, path))])
            table.append([outcome, *times, *(times[1:] / times[0]), path.stat().st_size / 1e6])
    print(
        tabulate(
            table, ["Outcome", "Fit (s)", "Save (s)", "Load (s)", "Save / fit", "Load / fit", "MB"], "github", ".3g"
        )
    )


if __name__ == "__main__":
    given = arguments(__doc__, ["files", "r"], rows=1_000_000)
    if "files" in given.parts:
        files(given.rows)
    if "r" in given.parts:
        subprocess.run(["Rscript", "-"], input=R_CALLS, text=True, check=True)
