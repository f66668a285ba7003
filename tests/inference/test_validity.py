"""A quick slice of benchmarks/validity.py. Each verdict may miss its target by three Monte Carlo errors."""

import named_studies
import pytest
from random_studies import Cell
from validity import judge, world_of

DRAWS, MOST_ERRORS = 30, 3
CELLS = [
    Cell("binary", "two arms", "ATE", "weighted", 600, "varying"),
    Cell("skewed", "many arms", "ATT", "clustered", 600, "constant"),
    Cell("numeric", "dose", "ATE", "stratified", 200, "varying"),
    Cell("hazard", "two arms", "ATT", "independent", 600, "constant", follow_up="drop-out"),
    Cell("risk", "two arms", "ATC", "weighted", 600, "varying", follow_up="competing"),
]


@pytest.mark.parametrize("cell", CELLS, ids=str)
def test_the_default_covers_on_random_studies(cell):
    verdict = judge(world_of(cell, seed=0).draw, ["default"], DRAWS)["default"]
    assert verdict.shortfall() < MOST_ERRORS, verdict


@pytest.mark.parametrize("name", ["case_control", "rare_outcome", "two_treated_sites", "delayed_entry"])
def test_the_default_covers_on_named_studies(name):
    study = getattr(named_studies, name)
    verdict = judge(study, ["default"], DRAWS)["default"]
    assert verdict.shortfall(has_little_information=study in named_studies.LITTLE_INFORMATION) < MOST_ERRORS, verdict


def test_a_confounded_estimate_falls_short():
    verdict = judge(world_of(CELLS[3], seed=0).draw, ["unadjusted"], DRAWS)["unadjusted"]
    assert verdict.shortfall() > MOST_ERRORS, verdict
