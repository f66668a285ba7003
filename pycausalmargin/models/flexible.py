"""The flexible outcome model: a block ridge regression, joined by boosted trees where they help."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pycausalmargin.core.arrays import Index, Mask, Matrix, Vector, chunks, snap
from pycausalmargin.core.study import assign_folds
from pycausalmargin.core.threads import tree_threads
from pycausalmargin.models.features import POLYNOMIAL_BLOCKS, Features, Unskew, column_relevance
from pycausalmargin.models.regression import Regression, fit_block_ridge, fit_linear

_FOLDS = 5
_FEWEST_FOR_RIDGE = 6
_FEWEST_FOR_TREES = 100
_WORTHWHILE_GAIN = 0.01


@dataclass(frozen=True, eq=False)
class WithTrees:
    """Features with the trees' prediction as one more unpenalised column."""

    features: Features
    models: list[Any]

    def __call__(self, x: Matrix) -> Matrix:
        """Evaluate the features."""
        prediction = np.mean([model.predict(x) for model in self.models], axis=0)
        return np.insert(self.features(x), 1, prediction, axis=1)


def fit_flexible(
    x: Matrix, y: Vector, population: Matrix, *, units: Index | None, seed: int, n_free: int = 0
) -> Regression:
    """Fit the model to standardised rows in a canonical order.

    Parameters
    ----------
    population : ndarray of shape (m, p)
        A random sample of the rows where predictions matter.
    units : ndarray or None
        Rows of one unit are held out together.
    n_free : int
        How many leading columns enter linearly and without a penalty.
    """
    folds = assign_folds(len(y), units, _FOLDS, seed)
    if len(y) < _FEWEST_FOR_RIDGE or np.ptp(y) == 0 or folds.max() == 0:
        return fit_linear(x * (np.arange(x.shape[1]) < n_free), y, np.ones(len(y)))
    unskew = Unskew.on(np.vstack([x, population])[:, n_free:])
    features = Features.on(x, n_free, unskew, column_relevance(unskew(x[:, n_free:]), y), population)
    widths = [block.shape[1] for block in features.blocks(x[:1])]
    training = np.empty((len(x), sum(widths)))
    for part in chunks(len(x), sum(widths), 1 << 19):
        training[part] = features(x[part])
    held_out = None if units is None else folds
    ridge = fit_block_ridge(features, training, widths, y, held_out, POLYNOMIAL_BLOCKS)
    if len(y) < _FEWEST_FOR_TREES or not _trees_help(x, y, ridge.fitted, folds == 0, seed):
        return ridge
    standard, noise = snap((y - y.mean()) / y.std()), np.var(y - ridge.fitted) / y.var()
    prediction, models = np.zeros(len(y)), []
    for test in folds == np.unique(folds)[:, None]:
        models.append(_boost(x, standard, test, seed, noise))
        prediction[test] = models[-1].predict(x[test])
    widths[0] += 1
    return fit_block_ridge(
        WithTrees(features, models), np.insert(training, 1, prediction, axis=1), widths, y, held_out, POLYNOMIAL_BLOCKS
    )


def _trees_help(x: Matrix, y: Vector, fitted: Vector, test: Mask, seed: int) -> bool:
    """Try trees on the ridge's residuals for one fold. On a smooth outcome they find nothing, and quickly."""
    scale = np.std(y - fitted)
    if scale < 1e-5 * y.std():
        return False
    scores = _boost(x, snap((y - fitted) / scale), test, seed, 1.0).validation_score_
    return bool(scores.max() > (1 - _WORTHWHILE_GAIN) * scores[0])


def _boost(x: Matrix, y: Vector, test: Mask, seed: int, noise: float) -> Any:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    model = (HistGradientBoostingClassifier if y.dtype == bool else HistGradientBoostingRegressor)(
        learning_rate=0.2,
        max_iter=150,
        max_leaf_nodes=6 if len(y) < 10_000 else 24,
        min_samples_leaf=10,
        early_stopping=True,
        n_iter_no_change=8,
        tol=1e-3 * noise,
        random_state=seed,
    )
    with tree_threads(len(y)):
        return model.fit(x[~test], y[~test], X_val=x[test], y_val=y[test])


def boosted_chances(x: Matrix, label: Mask, rows: Index, units: Index | None, seed: int) -> Vector | None:
    """Out-of-fold chances of a label, from trees fitted to ``rows``; None if a class is too small."""
    folds = np.full(len(x), -1)
    folds[rows] = assign_folds(len(rows), None if units is None else units[rows], 3, seed)
    if np.bincount(2 * folds[rows] + label[rows], minlength=6).min() < 10:
        return None
    chances = np.zeros(len(x))
    for fold in range(3):
        model = _boost(x[rows], label[rows], folds[rows] == fold, seed, 0.2)
        scored = label & ((folds == fold) | (folds < 0))
        chances[scored] += model.predict_proba(x[scored])[:, 1] / np.where(folds[scored] < 0, 3, 1)
    return chances
