"""How time and memory grow, and what each interface adds.

    python benchmarks/scaling.py [grid] [outputs] [interfaces] [limits] [--budget 4]

The grid skips a size once the size before it predicts more than the budget, in seconds.
"""

import resource
import signal
import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from itertools import product
from pathlib import Path

import matplotlib.pyplot as plt
from harness import PREAMBLE, arguments, in_new_process, in_r, seconds, show
from scenarios import terms, timing_data

import pycausalmargin as cm

SIZES = (500, 20_000, 200_000)
QUADRATIC = ("otw", "energy", "svm")
SURVIVAL = "Surv(time, status)"
FITS = {
    **{name: ("att", "y ~ t", name) for name in (*cm.METHODS, "margin") if name not in ("given", "svm")},
    "svm": ("ato", "y ~ t", "svm"),
    "otci, binary": ("att", "event ~ t", "otci"),
    "otci, survival": ("att", f"{SURVIVAL} ~ t", "otci"),
    "margin, survival": ("att", f"{SURVIVAL} ~ t", "margin"),
    "margin, dose": ("dose_response", "y ~ dose", "margin"),
}


def fit(name, data, d):
    verb, left, method = FITS[name]
    return getattr(cm, verb)(f"{left} | {terms(d)}", data, method)


def peak(task):
    tracemalloc.start()
    task()
    used = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return used


def grid(budget):
    frames = {(d, tied, n): timing_data(n, d, tied=tied) for d, tied, n in product((5, 100), (False, True), SIZES)}
    for name in FITS:
        row = {"Method": name}
        fit(name, timing_data(200, 2), 2)
        for d, tied in product((5, 100), (False, True)):
            cells, expected = [], 0.0
            for n, following in zip(SIZES, (*SIZES[1:], 0), strict=True):
                task = partial(fit, name, frames[d, tied, n], d)
                try:
                    taken = seconds(task, 1) if expected < budget else None
                except cm.CausalMarginError as error:
                    cells.append("limit" if isinstance(error, cm.SizeLimitError) else "refused")
                    continue
                cells.append("-" if taken is None else f"{taken:.2g}")
                growth = (following / n) ** (2 if name in QUADRATIC else 1) / (4 if n == SIZES[0] else 1)
                expected = budget if taken is None else taken * growth
                if (d, tied, n) == (5, False, SIZES[1]):
                    before = taken
                elif (d, tied, n) == (5, False, SIZES[2]) and taken and before:
                    memory = peak(task) / peak(partial(fit, name, frames[d, tied, SIZES[1]], d))
                    row["Tenfold rows: time, memory"] = f"{taken / before:.0f}x, {memory:.0f}x"
            row[f"{d} columns{', tied' * tied}"] = " / ".join(cells)
        yield dict(sorted(row.items(), key=lambda item: item[0].startswith("Tenfold")))


def outputs(_):
    data = timing_data(1_000_000)
    unit = seconds(lambda: fit("ipw", data, 10))
    survival, dose = (
        cm.att(f"{SURVIVAL} ~ t | {terms()}", data, "ipw"),
        cm.dose_response(f"y ~ dose | {terms()}", data, "ipw"),
    )
    unplotted = cm.att(f"{SURVIVAL} ~ t | {terms()}", data, "ipw")  # a fit keeps the curves that it has drawn
    numeric, page = fit("ipw", data, 10), Path(tempfile.mkdtemp()) / "report.html"

    def draw(result, kind):
        result.plot(kind).figure.canvas.draw()
        plt.close()

    tasks = {
        **{name: getattr(numeric, name) for name in ("balance", "table_one", "sensitivity")},
        **{
            f"plot {kind}": partial(draw, numeric, kind)
            for kind in ("balance", "distribution", "overlap", "weights", "transport")
        },
        "plot survival": partial(draw, survival, "survival"),
        "plot dose": partial(draw, dose, "dose"),
        "report, without refits": partial(numeric.report, page, methods=[]),
        "survival report, without refits": partial(unplotted.report, page, methods=[]),
    }
    draw(numeric, "weights")
    for name, task in tasks.items():
        taken = seconds(task, 1)
        size = f"{page.stat().st_size / 1e6:.2f}" if "report" in name else ""
        yield {"On 1,000,000 rows": name, "Seconds": f"{taken:.2f}", "In ipw fits": f"{taken / unit:.1f}", "MB": size}


def interfaces(_):
    from rpy2 import robjects

    for n, name in [*product((100_000,), ("otci", "margin", "margin, survival", "ipw")), (500, "otci"), (500, "ipw")]:
        data, (verb, left, method) = timing_data(n), FITS[name]
        frame = robjects.DataFrame(
            {column: robjects.FloatVector(values.to_numpy(float)) for column, values in data.items()}
        )
        call, repeats = f'{verb}({left} | {terms()}, d, "{method}")', 2 if name == "otci" else 5
        python, through = (
            seconds(lambda given=given, name=name: str(fit(name, given, 10)), repeats) for given in (data, frame)
        )
        from_r = in_r(data, "library(causalmargin)", call, repeats + 1)[0]
        setup = f"import scenarios; d = scenarios.timing_data({n})"
        first = in_new_process(setup, f"import pycausalmargin as cm; cm.{verb}('{left} | {terms()}', d, '{method}')")[0]
        ratios = {"R / Python": f"{from_r / python:.2f}", "rpy2 / Python": f"{through / python:.2f}"}
        yield {
            "Call": name,
            "Rows": f"{n:,}",
            "First call (s)": f"{first:.2f}",
            "Python (s)": f"{python:.3g}",
            **ratios,
        }


def child(setup, call):
    """Run a call in a new process under a 3 GB cap on its data, printing when it starts and how it ends."""
    code = f"""{PREAMBLE}
import numpy as np, pycausalmargin as cm; from scenarios import timing_data
{setup}
print("started", flush=True)
try: {call}; print("finished")
except (cm.CausalMarginError, KeyboardInterrupt, MemoryError) as error: print(type(error).__name__, flush=True)"""
    cap = partial(resource.setrlimit, resource.RLIMIT_DATA, (3 << 30, 3 << 30))
    process = subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True, preexec_fn=cap)
    process.stdout.readline()
    return process


def limits(_):
    formula = f"y ~ t | {terms()}"
    refusals = {
        "Dense transport": f"cm.att({formula!r}, d, metric='euclidean')",
        **{name: f"cm.{FITS[name][0]}({formula!r}, d, {name!r})" for name in ("energy", "otw", "svm", "bart")},
        "Hinge margin": f"cm.att({formula!r}, d, overlap=cm.Margin(loss='hinge'))",
        "Columns": "cm.att('y ~ t | factor(round(x1, 3))', d)",
    }
    for name, call in refusals.items():
        process, start = child("d = timing_data(200_000)", call), time.perf_counter()
        yield {
            "Case": f"{name}, past its limit",
            "Ends with": process.stdout.readline().strip(),
            "Seconds": f"{time.perf_counter() - start:.2f}",
        }
    loops = {
        "Transport": (400_000, f"cm.att({formula!r}, d)"),
        "Transport in one column": (400_000, "cm.design('t ~ x1', d)"),
        "Matching flow": (60_000, "cm.design('t ~ x1 + x2', d, method='full', distance='mahalanobis', max_controls=4)"),
        "Energy": (45_000, f"cm.ate({formula!r}, d, 'energy')"),
        "Bootstrap": (100_000, f"cm.att({formula!r}, d, 'ipw', cov_type='bootstrap')"),
    }
    for name, (n, call) in loops.items():
        process = child(f"d = timing_data(400); {call}; d = timing_data({n})", call)
        time.sleep(2)
        process.send_signal(signal.SIGINT)
        start = time.perf_counter()
        yield {
            "Case": f"{name}, Ctrl-C",
            "Ends with": process.stdout.readline().strip(),
            "Seconds": f"{time.perf_counter() - start:.2f}",
        }


if __name__ == "__main__":
    parts = {part.__name__: part for part in (grid, outputs, interfaces, limits)}
    given = arguments(__doc__, parts, budget=4.0)
    for part in given.parts:
        show(part, parts[part](given.budget))
