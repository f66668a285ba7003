"""The sparse matrix against NumPy on the same numbers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pycausalmargin.core.arrays import gram, mean_squares, quadratic_forms, rank_rows, side_by_side, snap
from pycausalmargin.core.sparse import SparseMatrix


def pair(seed, n=60):
    """Both forms of a shifted and scaled matrix, with a code that nobody has and one that everybody has."""
    rng = np.random.default_rng(seed)
    is_code = rng.permutation(130) > 2
    has = rng.random((n, 127)) < np.append([0, 1], rng.uniform(0, 0.03, 125))
    full = np.empty((n, 130))
    full[:, is_code], full[:, ~is_code] = has, rng.integers(0, 2, (n, 3))
    x = SparseMatrix.of(full[:, ~is_code], [np.flatnonzero(column) for column in has.T], is_code)
    centre, scale = rng.normal(size=(2, 130))
    return (x - centre) * scale, (full - centre) * scale, rng


@pytest.mark.parametrize("seed", range(5))
def test_products(seed):
    x, full, rng = pair(seed)
    weights, coef, form = rng.normal(size=60), rng.normal(size=(130, 2)), np.cov(rng.normal(size=(130, 9)))
    for product in (
        lambda x: x @ coef, lambda x: x @ coef[:, 0], lambda x: weights @ x, lambda x: np.eye(60)[:3] @ x,
        lambda x: coef.T @ x.T, lambda x: x.T @ weights, lambda x: x.T @ x, lambda x: gram(x, weights),
        lambda x: quadratic_forms(x, form), lambda x: mean_squares(x, coef[:, 0], weights**2 / (weights @ weights)),
        lambda x: x.mean(axis=0),
    ):  # fmt: skip
        assert_allclose(product(x), product(full), rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize("seed", range(5))
def test_selections_and_column_arithmetic_are_exact_and_stay_sparse(seed):
    x, full, rng = pair(seed)
    rows, columns = rng.integers(0, 60, 40), rng.permutation(130)[:90]
    for change in (
        lambda x: x[rows], lambda x: x[3::7], lambda x: x[:, columns], lambda x: x[rows, 1:],
        lambda x: x * x, lambda x: np.clip(x, -0.5, 1), snap, lambda x: side_by_side([full[:, :2], x, x[:, columns]]),
    ):  # fmt: skip
        assert isinstance(change(x), SparseMatrix)
        assert_array_equal(np.asarray(change(x)), change(full))
    for part in (lambda x: x[4], lambda x: x[:, 77], lambda x: x[:, :5], lambda x: x * np.arange(60)[:, None]):
        assert_array_equal(part(x), part(full))
    assert_array_equal(x[rows].min(axis=0), full[rows].min(axis=0))
    assert_array_equal(x[rows].max(axis=0), full[rows].max(axis=0))
    assert_array_equal(rank_rows(x.sort_keys()), rank_rows(full.T))


def test_arithmetic_in_place_leaves_selections_alone():
    x, full, _ = pair(0)
    whole = x[:]
    x *= 2
    assert_array_equal(np.asarray(x), 2 * full)
    assert_array_equal(np.asarray(whole), full)
