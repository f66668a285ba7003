"""The share of a million-row ipw fit that goes to checking the input: python benchmarks/input_checks.py.

Times are CPU seconds, and the least of several runs. Set OMP_NUM_THREADS=1 for a steady figure.
"""

import warnings

import numpy as np
import pandas as pd
from harness import cpu_seconds
from scipy.special import expit

import pycausalmargin as cm
from pycausalmargin.frames.codes import alert_codes
from pycausalmargin.frames.source import FrameSource

ROWS, COVARIATES, RUNS = 1_000_000, 10, 5


def main():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({f"x{at}": rng.normal(size=ROWS) for at in range(COVARIATES)})
    data["t"] = rng.binomial(1, expit(data.x0 / 2))
    data["y"] = data.t + data.x0 + rng.normal(size=ROWS)
    warnings.simplefilter("ignore")
    fit, _ = cpu_seconds(lambda: cm.att("y ~ t | .", data, "ipw"), RUNS)
    # A new source converts each column, so this includes the search for SAS's zeros and for long identifiers.
    checks, _ = cpu_seconds(lambda: alert_codes(FrameSource(data, snapshot=False), data.columns, slice(None)), RUNS)
    print(f"fit {fit:.3f} s; converting and checking the columns {checks:.3f} s, or {checks / (fit - checks):.1%} more")


if __name__ == "__main__":
    main()
