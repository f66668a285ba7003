"""Public data sets, and simulated stand-ins for the two studies of Ghosh's paper, whose data are not public.

The file SOURCES.md beside the data gives each one's credit, licence and columns.
"""

from importlib.resources import files

import numpy as np
import pandas as pd

from pycausalmargin.core.options import check_choice, check_count, check_number

NAMES = ("nsw", "nsw_cps", "nhefs", "rotterdam")
REGISTRY_HAZARD_RATIOS = {"none": 1.0, "radiation": 0.65, "surgery": 0.6, "combined": 0.45}
_LEVELS = {"size": ["le20", "20to50", "gt50"], "arm": ["none", "chemo", "hormon", "both"]}


def load(name: str) -> pd.DataFrame:
    """Load "nsw" (an experiment), "nsw_cps" (its trainees with survey controls), "nhefs" or "rotterdam"."""
    name = check_choice("name", name, NAMES)
    if name == "nsw_cps":
        return pd.concat([load("nsw").query("treat == 1"), _read("cps")], ignore_index=True)
    return _read(name)


def _read(name: str) -> pd.DataFrame:
    with files("pycausalmargin.data").joinpath(f"{name}.csv").open(encoding="utf-8") as file:
        return pd.read_csv(file, dtype={column: pd.CategoricalDtype(levels) for column, levels in _LEVELS.items()})


def simulate_registry(n: int = 3894, *, seed: int = 0) -> pd.DataFrame:
    """Simulate a cancer registry with four arms. These are not real patients.

    Younger patients with earlier stages are treated more and die later. Given the covariates, the hazard
    ratios against no treatment are `REGISTRY_HAZARD_RATIOS`, which are also in ``attrs``.
    """
    n = check_count("n", n, 1, 10**8)
    rng = np.random.default_rng(check_count("seed", seed, 0))
    age = np.clip(rng.normal(68, 12, n), 22, 98).round()
    stage = rng.choice(4, n, p=[0.25, 0.22, 0.33, 0.2])
    race = rng.choice(3, n, p=[0.79, 0.08, 0.13])
    registry, older = rng.integers(9, size=n), (age - 68) / 12
    severity = np.array([-1.0, 0.0, 1.0, 0.4])[stage]
    habit = (registry - 4) / 12
    log_odds = [
        0 * age,
        -1.7 - 0.5 * older - 0.2 * severity + habit,
        -0.95 - 0.6 * older - severity - habit,
        -2.5 - older - 0.8 * severity,
    ]
    arm = np.argmax(np.array(log_odds) + rng.gumbel(size=(4, n)), axis=0)
    hazard = (
        np.exp(0.25 * older + 0.4 * severity + 0.15 * (race == 1))
        * np.array(list(REGISTRY_HAZARD_RATIOS.values()))[arm]
        / 11
    )
    death, censoring = rng.exponential(1 / hazard), rng.uniform(6, 150, n)
    frame = pd.DataFrame(
        {
            "arm": pd.Categorical.from_codes(arm, pd.Index(list(REGISTRY_HAZARD_RATIOS))),
            "age": age,
            "stage": pd.Categorical.from_codes(stage, pd.Index(["localised", "regional", "distant", "unstaged"])),
            "race": pd.Categorical.from_codes(race, pd.Index(["white", "black", "other"])),
            "registry": pd.Categorical.from_codes(registry, pd.Index(list("ABCDEFGHI"))),
            "months": np.ceil(10 * np.minimum(death, censoring)) / 10,
            "death": (death <= censoring).astype(int),
        }
    )
    frame.attrs = {"simulated": True, "hazard_ratios": dict(REGISTRY_HAZARD_RATIOS)}
    return frame


def simulate_dieting(n: int = 159, *, slope: float = 0.4, seed: int = 0) -> pd.DataFrame:
    """Simulate a study of mothers' weight concern (0 to 3.4) and daughters' BMI. These are not real families.

    There are 21 confounders, ``x1`` to ``x21``. The true ``slope`` is also in ``attrs``.
    """
    n = check_count("n", n, 1, 10**7)
    rng = np.random.default_rng(check_count("seed", seed, 0))
    x = 0.45 * rng.normal(size=(n, 1)) + 0.9 * rng.normal(size=(n, 21))
    x[:, 16:] = x[:, 16:] > 0.5
    fading = 0.75 ** np.arange(21)
    concern = np.clip(1.6 + 0.2 * x @ fading + rng.normal(0, 0.65, n), 0, 3.4).round(1)
    bmi = 16.5 + check_number("slope", slope) * concern + 0.7 * x @ fading + 0.3 * x[:, 16] + rng.normal(0, 1.5, n)
    frame = pd.DataFrame({"bmi": bmi, "concern": concern, **{f"x{at}": column for at, column in enumerate(x.T, 1)}})
    frame.attrs = {"simulated": True, "slope": slope}
    return frame
