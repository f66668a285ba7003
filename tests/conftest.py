import os

# Tests run side by side on small data, where threads only compete.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
os.environ["MPLBACKEND"] = "Agg"

import pytest  # noqa: E402
from support import study  # noqa: E402


@pytest.fixture
def data():
    return study()


@pytest.fixture
def needs():
    """Import an optional module, or skip. With REQUIRE_EXTRAS set, as in CI, its absence is a failure."""
    return __import__ if os.environ.get("REQUIRE_EXTRAS") else pytest.importorskip
