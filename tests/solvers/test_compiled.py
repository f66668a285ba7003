import pkgutil
import subprocess
import sys

import numpy as np

from pycausalmargin import solvers
from pycausalmargin.solvers.risk_sets import RiskSets

MODULES = [module.name for module in pkgutil.iter_modules(solvers.__path__)]
# numba tries each of these locators for a writable folder, so with none it is as if all were read-only.
NOWHERE_TO_WRITE = "import numba.core.caching as c; c.CacheImpl._locator_classes = []"


def test_solvers_load_with_nowhere_to_cache():
    imports = "; ".join(f"import pycausalmargin.solvers.{name}" for name in MODULES)
    subprocess.run([sys.executable, "-c", f"{NOWHERE_TO_WRITE}; {imports}"], check=True)


def test_clock_times_stay_apart_and_rounding_errors_tie():
    events = np.ones(300, dtype=bool)
    for entry in (None, np.zeros(300)):
        assert len(RiskSets.of(1.7e9 + np.arange(300.0), events, entry).times) == 300
    assert len(RiskSets.of(np.array([0.3, 0.1 + 0.2]), events[:2]).times) == 1
    assert len(RiskSets.of(np.array([0.3, 2020.3 - 2020, 1, 2]), events[:4]).times) == 3
