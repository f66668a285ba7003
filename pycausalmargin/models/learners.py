"""Cross-fitting of a user's scikit-learn estimators."""

import re
from typing import Any

import numpy as np

from pycausalmargin.core.arrays import Mask, Matrix, Vector
from pycausalmargin.core.errors import DataError, InputError
from pycausalmargin.core.study import Study

_REFUSED_IN_NAMES = re.compile(r'[\[\]<>{}":,]')  # by LightGBM or XGBoost


def check_learner(name: str, value: Any, needs: str) -> Any:
    """Accept an unfitted scikit-learn estimator that has the method ``needs``."""
    if isinstance(value, type) or not (hasattr(value, "fit") and hasattr(value, needs)):
        raise InputError(f"{name} must be a scikit-learn estimator object with fit and {needs}, not {value!r}.")
    return value


def cross_fit(learner: Any, sample: Study, y: Vector, training: Mask, n_folds: int) -> Matrix:
    """Predict every row, in a canonical order, from the ``training`` rows of the other folds.

    The learner gets shuffled rows of a data frame with the covariates in their own units. Returns a row for each
    class, or one row for a regressor. Unset random states take the study's seed.
    """
    from sklearn.base import clone, is_classifier

    x, folds = _frame(sample), sample.sampling_design.folds(n_folds, sample.seed)
    shuffled = np.random.default_rng([sample.seed, 1]).permutation(len(y))
    n_classes = len(np.unique(y)) if is_classifier(learner) else 1
    seeds = {key: sample.seed for key, v in learner.get_params().items() if key.endswith("random_state") and v is None}
    predictions = np.empty((n_classes, len(y)))
    for test in folds == np.unique(folds)[:, None]:
        rows = shuffled[(training & ~test)[shuffled]]
        if not len(rows) or (n_classes > 1 and len(np.unique(y[rows])) < n_classes):
            raise DataError("An arm or outcome level is too rare to appear in every training fold. Use no learner.")
        weights = {_weight_argument(learner): sample.sampling[rows]} if sample.is_weighted else {}
        model = clone(learner).set_params(**seeds).fit(x.iloc[rows], y[rows], **weights)
        predictions[:, test] = model.predict_proba(x[test]).T if is_classifier(learner) else model.predict(x[test])
    return predictions


def _frame(sample: Study) -> Any:
    """The covariates by name. A factor's level ``stage[II]`` is called ``stage_II``."""
    import pandas as pd

    names = [_REFUSED_IN_NAMES.sub("_", name.removesuffix("]")) for name in sample.covariates.names]
    unique = [f"{name}_{at}" if name in names[:at] else name for at, name in enumerate(names)]
    return pd.DataFrame(sample.covariates.values, columns=unique)


def _weight_argument(learner: Any) -> str:
    """The name under which ``fit`` takes sampling weights, through pipelines and searches."""
    from sklearn.pipeline import Pipeline
    from sklearn.utils.validation import has_fit_parameter

    if has_fit_parameter(learner, "sample_weight"):
        return "sample_weight"
    if isinstance(learner, Pipeline):
        name, last = learner.steps[-1]
        return f"{name}__{_weight_argument(last)}"
    if hasattr(learner, "refit") and hasattr(learner, "estimator"):
        return _weight_argument(learner.estimator)
    raise InputError(f"sampling_weights need a learner whose fit takes sample_weight, unlike {learner!r}.")
