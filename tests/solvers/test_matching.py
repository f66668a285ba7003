import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog
from scipy.spatial.distance import cdist

from pycausalmargin.solvers.matching import Limits, full_match, has_partner

LIMITS = [
    Limits(),
    Limits((1, 3), (1, np.inf)),
    Limits((1, np.inf), (1, 1)),
    Limits((2, 4), (1, 1)),
    Limits((1, 4), (1, 2)),
    Limits((1, 1), (2, 5)),
]


def linear_programme(distances, limits, caliper):
    """The optimal total with one variable in [0, 1] for each permitted pair, or None if infeasible."""
    i, j = np.nonzero(distances <= caliper)
    pairs = np.arange(len(i))
    blocks, bounds = [], []
    for ends, size, (low, high) in zip((i, j), distances.shape, (limits.treated, limits.control), strict=True):
        incidence = sparse.csr_array((np.ones(len(i)), (ends, pairs)), (size, len(i)))
        blocks += [-incidence, incidence]
        bounds += [np.full(size, -low), np.full(size, min(high, 1e6))]
    return linprog(distances[i, j], sparse.vstack(blocks), np.concatenate(bounds), bounds=(0, 1)).fun


@pytest.mark.parametrize("limits", LIMITS)
@pytest.mark.parametrize("d", [1, 3])
def test_total_equals_a_linear_programme(limits, d):
    rng = np.random.default_rng(d)
    solved = 0
    for _ in range(120):
        n = rng.integers(4, 90)
        share = limits.control[0] / (limits.control[0] + limits.treated[0]) * rng.uniform(0.4, 1.3)
        treated = rng.permutation(np.arange(n) < np.clip(rng.binomial(n, share), 1, n - 1))
        points = rng.normal(size=(n, d)) + rng.uniform(0, 1) * treated[:, None]
        points = np.round(points, rng.choice([0, 1, 8]))
        caliper = rng.choice([np.inf, 0.15 * d, 0.55 * d, 1.25 * d])
        kept = has_partner(points, treated, caliper)
        distances = cdist(points[treated], points[~treated])
        np.testing.assert_array_equal(kept[treated], distances.min(axis=1) <= caliper)
        if not kept.any():
            continue
        points, treated = points[kept], treated[kept]
        expected = linear_programme(cdist(points[treated], points[~treated]), limits, caliper)
        matching = full_match(points, treated, limits, caliper)
        assert (matching is None) == (expected is None)
        if matching is None:
            continue
        solved += 1
        assert matching.total_distance == pytest.approx(expected, rel=1e-9, abs=1e-9)
        if limits != Limits():
            check_sets(matching, points, treated, limits, caliper)
    assert solved > 10


def check_sets(matching, points, treated, limits, caliper):
    total = 0.0
    for label in np.unique(matching.sets):
        inside = matching.sets == label
        distances = cdist(points[inside & treated], points[inside & ~treated])
        n_treated, n_control = distances.shape
        assert min(n_treated, n_control) == 1
        assert limits.treated[0] <= n_control <= limits.treated[1]
        assert limits.control[0] <= n_treated <= limits.control[1]
        assert distances.max() <= caliper
        total += distances.sum()
    assert total == pytest.approx(matching.total_distance)


def test_hand_worked_line():
    # Treated at 0 and 10; controls at 1, 2 and 9. Each control joins its nearer treated unit: 1 + 2 + 1.
    points = np.array([[10.0], [1], [0], [9], [2]])
    matching = full_match(points, np.array([True, False, True, False, False]), Limits())
    assert matching.total_distance == 4
    assert matching.sets[0] == matching.sets[3] != matching.sets[1] == matching.sets[2] == matching.sets[4]
