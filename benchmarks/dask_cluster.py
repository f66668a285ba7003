"""The default att() on ten million rows, on a local Dask cluster of two worker processes.

python benchmarks/dask_cluster.py [--rows 10000000]

The memory is the sum of the three processes' peaks.
"""

import resource
import time

import joblib
import numpy as np
from dask.distributed import Client
from harness import arguments
from scenarios import linear

import pycausalmargin as cm


def peak_gb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024**2


if __name__ == "__main__":
    rows = arguments(__doc__, (), rows=10_000_000).rows
    client = Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with client, joblib.parallel_config(backend="dask"):
        data, start = linear(np.random.default_rng(0), rows), time.perf_counter()
        fit = cm.att("y ~ t | .", data, n_jobs=-1)
        seconds, memory = time.perf_counter() - start, peak_gb() + sum(client.run(peak_gb).values())
    print(f"{seconds:.0f} s, {memory:.1f} GB; an effect of 1 is estimated as {fit.params.iloc[0]:.4f}")
