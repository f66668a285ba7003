import numpy as np
import pytest
from scipy.optimize import linprog

from pycausalmargin.solvers.hulls import hull_distance


def test_hand_worked_distance():
    # The segment from (2, -1) to (2, 5) is nearest to the triangle at its corner (1, 1).
    triangle, segment = np.array([[0.0, 0], [1, 1], [-1, 2]]), np.array([[2.0, -1], [2, 5]])
    assert hull_distance(triangle, segment) == pytest.approx(1)


def test_hulls_meet_exactly_when_a_linear_programme_finds_a_common_point():
    rng, seen = np.random.default_rng(0), set()
    for _ in range(100):
        d = rng.integers(1, 7)
        first, second = rng.normal(size=(20, d)), rng.normal(rng.uniform(0, 2.5), 1, (15, d))
        equations = np.vstack([np.hstack([first.T, -second.T]), np.repeat(np.eye(2), [20, 15], axis=1)])
        meet = linprog(np.zeros(35), A_eq=equations, b_eq=np.append(np.zeros(d), [1, 1])).success
        assert (hull_distance(first, second) == 0) == meet
        seen.add(meet)
    assert seen == {True, False}
