"""Refusals past each stated limit, and Ctrl-C, each in a new process under a 3 GB cap.

python benchmarks/limits.py [refusals] [interruptions]
"""

import resource
import signal
import subprocess
import sys
import time

from harness import PREAMBLE, arguments, show
from scenarios import terms

FORMULA = repr(f"y ~ t | {terms()}")
USUAL = "d = timing_data(200_000)"
HUGE = "d = timing_data(3_800_000, 3, share=0.5)[['t', 'x1', 'x2', 'x3']]"
REFUSALS = {
    "Columns": (USUAL, "cm.att('y ~ t | factor(round(x1, 3))', d)"),
    "Cells": ("d = timing_data(1_000_000, 2)", "cm.att('y ~ t | factor(round(x1, 2)):x2', d)"),
    "Arms": (USUAL, "cm.ate('y ~ factor(round(x1, 1)) | x2', d)"),
    "Subgroups": (USUAL, f"cm.att({FORMULA}, d, by='time')"),
    "otci, dense solver": (USUAL, f"cm.att({FORMULA}, d, metric='euclidean')"),
    "transport_plan()": ("plan = cm.design('t ~ x1', timing_data(200_000, tied=True))", "plan.transport_plan()"),
    "full, Mahalanobis": (HUGE, "cm.design('t ~ .', d, method='full', distance='mahalanobis')"),
    **{name: (USUAL, f"cm.att({FORMULA}, d, {name!r})") for name in ("energy", "otw", "bart")},
    "svm, radial": (USUAL, f"cm.ato({FORMULA}, d, 'svm', kernel='rbf')"),
    "Hinge margin": (USUAL, f"cm.att({FORMULA}, d, overlap=cm.Margin(loss='hinge'))"),
    "Products": (
        "plan = cm.design('t ~ .', timing_data(9000, 250), method='unadjusted')",
        "plan.balance(interactions=True)",
    ),
}
LOOPS = {
    "Transport": (400_000, f"cm.att({FORMULA}, d)"),
    "Transport in one column": (400_000, "cm.design('t ~ x1', d)"),
    "Dense transport": (3_800, f"cm.att({FORMULA}, d, metric='euclidean')"),
    "Matching flow": (60_000, "cm.design('t ~ x1 + x2', d, method='full', distance='mahalanobis', max_controls=4)"),
    "energy": (45_000, f"cm.ate({FORMULA}, d, 'energy')"),
    "otw": (20_000, f"cm.att({FORMULA}, d, 'otw')"),
    "svm": (1_000_000, f"cm.ato({FORMULA}, d, 'svm')"),
    "gbm": (1_000_000, f"cm.att({FORMULA}, d, 'gbm')"),
    "Flexible correction": (1_000_000, f"cm.ate({FORMULA}, d, 'ipw', adjust='flexible')"),
    "Bootstrap": (100_000, f"cm.att({FORMULA}, d, 'ipw', cov_type='bootstrap')"),
}


def child(setup, call):
    """Start a call, and return once it is running. The process then prints how it ends."""
    code = f"""{PREAMBLE}
import pycausalmargin as cm; from scenarios import timing_data
{setup}
print("started", flush=True)
try: {call}; print("finished")
except (cm.CausalMarginError, KeyboardInterrupt, MemoryError) as error: print(type(error).__name__, flush=True)"""

    def prepare():
        resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background job inherits it as ignored

    process = subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True, preexec_fn=prepare)
    process.stdout.readline()
    return process


def ending(name, process):
    start, result = time.perf_counter(), process.stdout.readline().strip()
    row = {"Case": name, "Ends with": result, "Seconds": f"{time.perf_counter() - start:.2f}"}
    process.wait()
    return row


def refusals():
    for name, case in REFUSALS.items():
        yield ending(name, child(*case))


def interruptions():
    for name, (n, call) in LOOPS.items():
        process = child(f"d = timing_data(400); {call}; d = timing_data({n})", call)
        time.sleep(2)
        process.send_signal(signal.SIGINT)
        yield ending(name, process)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (refusals, interruptions)}
    for part in arguments(__doc__, parts).parts:
        show(part, parts[part]())
