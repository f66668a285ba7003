"""What the benchmark scripts share: arguments, replications, timing and tables."""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from tabulate import tabulate

import pycausalmargin as cm

warnings.simplefilter("ignore")
HERE = str(Path(__file__).parent)
PREAMBLE = f"import sys, time, warnings; warnings.simplefilter('ignore'); sys.path.insert(0, {HERE!r})"


def arguments(description, parts, **defaults):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts), help=f"any of {', '.join(parts)}")
    for name, default in defaults.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    return parser.parse_args()


def _once(task, number):
    warnings.simplefilter("ignore")
    try:
        return task(np.random.default_rng([2027, number]))
    except cm.CausalMarginError:
        return None


def replicate(task, reps):
    """Run task(rng) on fixed seeds, over all cores. A replication that the package refuses is left out."""
    results = Parallel(-1)(delayed(_once)(task, number) for number in range(reps))
    return np.array([result for result in results if result is not None], dtype=float)


def _best_run(task, repeats, clock):
    """The least time of several runs, which leaves out first-call costs, and the last result."""
    times = []
    for _ in range(repeats):
        result = None  # so that two are never in memory at once
        start = clock()
        result = task()
        times.append(clock() - start)
    return min(times), result


def seconds(task, repeats=3):
    return _best_run(task, repeats, time.perf_counter)[0]


def cpu_seconds(task, repeats=3):
    """The CPU time and the result."""
    return _best_run(task, repeats, time.process_time)


def r_output(data, code):
    """Run R code on the data frame `d`, and return the numbers on the last line that it prints."""
    with tempfile.TemporaryDirectory() as folder:
        path, script = Path(folder) / "data.bin", Path(folder) / "timed.R"
        data.to_numpy(float).T.tofile(path)
        names = ", ".join(f'"{name}"' for name in data)
        script.write_text(f"""values <- readBin("{path}", "double", {data.size})
            d <- setNames(as.data.frame(matrix(values, {len(data)})), c({names})); rm(values)
            run <- function() {{ {code} }}; invisible(run())""")
        output = subprocess.run(["Rscript", script], stdout=subprocess.PIPE, text=True, check=True).stdout
    return tuple(map(float, output.split("\n")[-1].split()))


def in_r(data, setup, timed, repeats=1, value="0"):
    """Time R code. Returns the best time and the number that `value` then gives."""
    code = f"""suppressMessages({{ {setup} }}); best <- Inf
        for (i in 1:{repeats}) {{ start <- Sys.time(); suppressWarnings({{ {timed} }})
          best <- min(best, as.numeric(Sys.time() - start, units = "secs")) }}
        cat("\\n", best, {value})"""
    return r_output(data, code)


def in_new_process(setup, timed):
    """Time Python code in a fresh interpreter. Returns seconds and the process's peak memory in GB."""
    code = f"""{PREAMBLE}
{setup}
start = time.perf_counter()
{timed}
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1]
print(time.perf_counter() - start, int(peak) / 1024**2)"""
    output = subprocess.run([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True, check=True).stdout
    return tuple(map(float, output.split()[-2:]))


def show(title, rows):
    """Print rows as a Markdown table, and each row on stderr as it finishes."""
    done = []
    for row in rows:
        print(*row.values(), sep=" | ", file=sys.stderr, flush=True)
        done.append(row)
    print(f"\n### {title}\n\n{tabulate(done, 'keys', 'github', disable_numparse=True)}", flush=True)
