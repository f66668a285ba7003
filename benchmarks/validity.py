"""Whether 95% intervals cover, on named studies and on a grid of random ones. Ends with the cells that fall short.

python benchmarks/validity.py [named] [means] [cohort] [survival] [large]
    [--draws 400] [--seed 0] [--only text] [--methods a,b]

A cell falls short if it covers under 0.92, has a bias over a third of the estimates' SD, or has a mean standard error
over 1.3 times that SD. One that misses by less than two Monte Carlo errors is listed apart.
"""

import warnings
from dataclasses import dataclass, replace
from itertools import combinations, product

import named_studies
import numpy as np
from harness import arguments, show
from joblib import Parallel, delayed
from random_studies import Cell, World

import pycausalmargin as cm

LEAST_COVERAGE, MOST_BIAS, MOST_SPREAD = 0.92, 1 / 3, 1.3
DEFAULTS = ("default", "margin")
SHARED = {
    "treatment": ["two arms", "many arms", "dose"],
    "estimand": ["ATT", "ATE", "ATC"],
    "sampling": ["independent", "weighted", "clustered", "stratified"],
    "size": [200, 600, 2000],
    "effect": ["constant", "varying"],
    "surface": ["curved", "curved", "linear"],
}
FACTORS = {
    "means": {"outcome": ["numeric", "skewed", "binary", "rare"], **SHARED},
    "cohort": {
        "outcome": ["count", "missing"],
        **SHARED,
        "treatment": ["two arms", "two arms", "many arms"],
        "size": [600],
    },
    "survival": {
        "outcome": ["hazard", "risk", "rmst"],
        **SHARED,
        "follow_up": ["plain", "drop-out", "entry", "competing", "ties", "crossing"],
    },
}


def covering_sample(factors, rng):
    """Cells in which every possible pair of levels meets, chosen greedily."""
    cells = [Cell(**dict(zip(factors, levels, strict=True))) for levels in product(*factors.values())]
    cells = [cells[at] for at in rng.permutation(len(cells)) if cells[at].is_possible]
    pairs = [set(combinations(vars(cell).items(), 2)) for cell in cells]
    unmet, chosen = set().union(*pairs), []
    while unmet:
        best = max(range(len(cells)), key=lambda at: len(pairs[at] & unmet))
        unmet -= pairs[best]
        chosen.append(cells[best])
    return chosen


def cells_of(part, seed):
    if part != "large":
        return covering_sample(FACTORS[part], np.random.default_rng([seed, len(part)]))
    small = [cell for name in ("means", "survival") for cell in cells_of(name, seed) if cell.surface == "curved"]
    return [replace(cell, size=20_000) for cell in {cell.outcome: cell for cell in small}.values()]


def textbook_methods(cell):
    """Those whose assumptions hold in the cell."""
    if cell.surface != "linear" or cell.treatment == "dose" or cell.follow_up in ("drop-out", "entry"):
        return ()
    methods = ["ipw", "aipw"] + ["full"] * (cell.treatment == "two arms")
    methods += ["regression"] * (cell.outcome == "numeric")
    is_pairable = cell.estimand == "ATT" and cell.treatment == "two arms"
    pairs = ["nearest", "optimal"] if cell.outcome in FACTORS["cohort"]["outcome"] else ["nearest"]
    return (*methods, *(pairs if is_pairable else ()))


@dataclass(frozen=True)
class Verdict:
    """A method's record. ``bias`` and ``spread``, the mean standard error, are in SDs of the estimate."""

    coverage: float
    bias: float
    spread: float
    draws: int
    refused: int

    @classmethod
    def of(cls, rows):
        found = np.array([row for row in rows if row is not None]).reshape(-1, 4)
        if len(found) < 2:
            return cls(np.nan, np.nan, np.nan, len(found), len(rows) - len(found))
        is_covered, estimates, truths, errors = found.T
        sd = estimates.std(ddof=1)
        return cls(
            is_covered.mean(), (estimates - truths).mean() / sd, errors.mean() / sd, len(found), len(rows) - len(found)
        )

    def shortfall(self, *, has_little_information=False):
        """By how many Monte Carlo errors it misses its worst target; negative if it meets them all."""
        if self.refused > self.draws:
            return np.inf
        misses = [
            (LEAST_COVERAGE - self.coverage) / np.sqrt(LEAST_COVERAGE * (1 - LEAST_COVERAGE)),
            abs(self.bias) - MOST_BIAS,
        ]
        misses += [] if has_little_information else [(self.spread / MOST_SPREAD - 1) * np.sqrt(2)]
        return max(misses) * np.sqrt(self.draws)

    def __str__(self):
        refused = f", {self.refused} refused" if self.refused else ""
        return f"{self.coverage:.3f} ({self.bias:+.2f}; {self.spread:.2f}){refused}"


def _one_draw(draw, methods, seed):
    warnings.simplefilter("ignore", cm.CausalMarginWarning)
    call, truth = draw(np.random.default_rng(seed))
    rows = []
    for method in methods:
        try:
            fit = (
                call(None)
                if method == "default"
                else call(method, **({"caliper": 0.2} if method in ("nearest", "optimal") else {}))
            )
        except cm.CausalMarginError:
            rows.append(None)
            continue
        value, (low, high) = truth(fit) if callable(truth) else truth, fit.conf_int().iloc[0]
        rows.append((low <= value <= high, fit.params.iloc[0], value, fit.bse.iloc[0]))
    return rows


def judge(draw, methods, draws, seed=0, n_jobs=1):
    """Each method's verdict on the same draws."""
    rows = Parallel(n_jobs)(delayed(_one_draw)(draw, methods, [seed, number]) for number in range(draws))
    return {method: Verdict.of(own) for method, own in zip(methods, zip(*rows, strict=True), strict=True)}


def world_of(cell, seed):
    world = World(cell, np.random.default_rng([seed, *str(cell).encode()]))
    assert np.isfinite(world.population_truth)  # found once, before the world is sent to other processes
    return world


def _tasks(part, seed, only):
    """Yield a name, a way to draw, the methods to judge, and whether few sites or events excuse wide errors."""
    if part == "named":
        for study in named_studies.STUDIES:
            textbook = () if study in named_studies.BEYOND_TEXTBOOK_METHODS else ("full", "ipw", "regression")
            if only in study.__name__:
                yield study.__name__, study, (*DEFAULTS, *textbook), study in named_studies.LITTLE_INFORMATION
        return
    for cell in cells_of(part, seed):
        if only in str(cell):
            yield str(cell), world_of(cell, seed).draw, (*DEFAULTS, *textbook_methods(cell)), cell.outcome == "rare"


def _rows(part, given, misses):
    for name, draw, methods, has_little_information in _tasks(part, given.seed, given.only):
        methods = given.methods.split(",") if given.methods else methods
        verdicts = judge(draw, methods, given.draws, given.seed, given.jobs)
        for method, verdict in verdicts.items():
            if (shortfall := verdict.shortfall(has_little_information=has_little_information)) > 0:
                misses.append((shortfall > 2, {"Study": name, "Method": method, "Result": str(verdict)}))
        yield {"Study": name} | {method: str(verdict) for method, verdict in verdicts.items()}


if __name__ == "__main__":
    given = arguments(__doc__, ("named", *FACTORS, "large"), draws=400, seed=0, only="", methods="", jobs=-1)
    misses = []
    for part in given.parts:
        show(f"{part}: coverage (bias; mean standard error, both in SDs)", _rows(part, given, misses))
    show("Short by less than two Monte Carlo errors", (row for is_clear, row in misses if not is_clear))
    show("Short", (row for is_clear, row in misses if is_clear))
