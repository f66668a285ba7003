"""The time of the whole default att(), beside DoubleML with LightGBM's defaults on the same data.

python benchmarks/double_ml.py [small] [large] [--clock wall]

"cpu" is the clock for a machine that is doing other work.
"""

import time

from doubleml import DoubleMLData, DoubleMLIRM
from harness import arguments, show
from lightgbm import LGBMClassifier, LGBMRegressor
from scenarios import terms, timing_data

import pycausalmargin as cm

SHAPES = {
    "small": [(2000, 10), (2000, 100), (20_000, 10)],
    "large": [(20_000, 100), *((n, d) for n in (100_000, 400_000, 1_000_000) for d in (10, 100))],
}


def ours(data):
    return cm.att(f"y ~ t | {terms(data.shape[1] - 2)}", data).params.iloc[0]


def theirs(data):
    learners = LGBMRegressor(verbose=-1), LGBMClassifier(verbose=-1)
    return DoubleMLIRM(DoubleMLData(data, "y", "t"), *learners, score="ATTE").fit().coef[0]


def timed(estimator, data, clock):
    start = clock()
    estimate = estimator(data)
    return clock() - start, estimate


def rows(shapes, clock):
    for n, d in shapes:
        data = timing_data(n, d).filter(regex=r"^(x\d+|t|y)$")
        # The first of two runs pays for imports and compiling, which large shapes hardly feel.
        own, other = (min(timed(each, data, clock) for _ in range(1 + (n <= 20_000))) for each in (ours, theirs))
        yield {
            "Shape": f"{n:,} x {d}",
            "Ours (s)": f"{own[0]:.3g}",
            "DoubleML (s)": f"{other[0]:.3g}",
            "Ratio": f"{other[0] / own[0]:.1f}",
            "Estimates of 1": f"{own[1]:.3f} and {other[1]:.3f}",
        }


if __name__ == "__main__":
    given = arguments(__doc__, SHAPES, clock="wall")
    for part in given.parts:
        show(part, rows(SHAPES[part], {"wall": time.perf_counter, "cpu": time.process_time}[given.clock]))
