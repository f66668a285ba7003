"""Cross-fitting of a user's scikit-learn estimators."""

from typing import Any

import numpy as np

from pycausalmargin.core.arrays import Mask, Matrix, Vector
from pycausalmargin.core.errors import DataError, InputError
from pycausalmargin.core.study import Study


def check_learner(name: str, value: Any, needs: str) -> Any:
    """Accept an unfitted scikit-learn estimator that has the method ``needs``."""
    if isinstance(value, type) or not (hasattr(value, "fit") and hasattr(value, needs)):
        raise InputError(f"{name} must be a scikit-learn estimator object with fit and {needs}, not {value!r}.")
    return value


def cross_fit(learner: Any, sample: Study, y: Vector, training: Mask, folds: Vector) -> Matrix:
    """Predict every row from the ``training`` rows of the other folds.

    Returns a row for each class, or one row for a regressor. Unset random states take the study's seed.
    """
    from sklearn.base import clone, is_classifier
    from sklearn.utils.validation import has_fit_parameter

    if sample.is_weighted and not has_fit_parameter(learner, "sample_weight"):
        raise InputError(f"sampling_weights need a learner whose fit takes sample_weight, unlike {learner!r}.")
    x = sample.covariates.scaled()
    n_classes = len(np.unique(y)) if is_classifier(learner) else 1
    seeds = {key: sample.seed for key, v in learner.get_params().items() if key.endswith("random_state") and v is None}
    predictions = np.empty((n_classes, len(y)))
    for test in folds == np.unique(folds)[:, None]:
        rows = training & ~test
        if not rows.any() or (n_classes > 1 and len(np.unique(y[rows])) < n_classes):
            raise DataError("An arm or outcome level is too rare to appear in every training fold. Use no learner.")
        weights = {"sample_weight": sample.sampling[rows]} if sample.is_weighted else {}
        model = clone(learner).set_params(**seeds).fit(x[rows], y[rows], **weights)
        predictions[:, test] = model.predict_proba(x[test]).T if is_classifier(learner) else model.predict(x[test])
    return predictions
