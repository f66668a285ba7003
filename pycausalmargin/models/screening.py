"""Which columns the flexible model may curve, multiply and cut. Among many rare codes, most enter only linearly."""

from dataclasses import dataclass

import numpy as np

from pycausalmargin.core.arrays import Index, Matrix, Vector, mean_squares
from pycausalmargin.core.sparse import MANY_CODES, RARE

_LEADING_CODES = 24  # as many as the kernels and the products of breaks can use


@dataclass(frozen=True, eq=False)
class Screen:
    """The ``leading`` columns, which keep their order, and the ``codes`` that are only linear terms."""

    leading: Index | slice
    codes: Index

    @classmethod
    def on(cls, x: Matrix, y: Vector, n_free: int) -> "Screen":
        """Of many rare indicators, let those lead that are most correlated with ``y``."""
        everything = cls(slice(None), np.zeros(0, dtype=np.int64))
        if x.shape[1] <= MANY_CODES:
            return everything
        low, high, means = x.min(axis=0), x.max(axis=0), x.mean(axis=0)
        n_high = np.rint(len(x) * (means - low) / np.where(high > low, high - low, np.inf))
        is_rare = ~((x > low) & (x < high)).max(axis=0) & (np.minimum(n_high, len(x) - n_high) <= RARE * len(x))
        rare = n_free + np.flatnonzero(is_rare[n_free:])
        if len(rare) <= MANY_CODES:
            return everything
        spread = np.where(high > low, mean_squares(x, means, np.full(len(x), 1 / len(x))), np.inf)
        # Single precision, so that rounding error does not choose between equal codes.
        strength = (((y - y.mean()) / (y.std() or 1) @ x) ** 2 / spread).astype(np.float32)
        codes = np.sort(rare[np.argsort(-strength[rare], kind="stable")[_LEADING_CODES:]])
        return cls(np.setdiff1d(np.arange(x.shape[1]), codes), codes)

    def __call__(self, x: Matrix) -> Matrix:
        """The leading columns, dense."""
        return np.asarray(x[:, self.leading])

    def padded(self, leading: Matrix) -> Matrix:
        """Rows of the leading columns, with the codes at zero."""
        x = np.zeros((len(leading), leading.shape[1] + len(self.codes)))
        x[:, self.leading] = leading
        return x
