"""Augmented inverse probability weights."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from pycausalmargin.core.effect import Estimate
from pycausalmargin.core.errors import InputError
from pycausalmargin.core.options import option
from pycausalmargin.core.study import Study, Target, assign_folds
from pycausalmargin.core.weighting import Weighting
from pycausalmargin.methods.base import UNCENSORED
from pycausalmargin.methods.ipw import IPW
from pycausalmargin.models.augmentation import Prediction, augmented_means, corrected_means
from pycausalmargin.models.learners import check_learner, cross_fit
from pycausalmargin.models.training_rows import order_with_outcome


@dataclass(frozen=True, kw_only=True)
class AIPW(IPW):
    """The doubly robust estimator: `IPW`, and a linear or logistic outcome model in each arm.

    Parameters
    ----------
    learner : scikit-learn estimator, optional
        Cross-fitted instead of the linear outcome model.
    """

    name: ClassVar = "aipw"
    title: ClassVar = "augmented inverse probability weights"
    reference: ClassVar = "Robins, Rotnitzky and Zhao (1994)"
    estimands: ClassVar = frozenset({"ATT", "ATC", "ATE"})
    treatments: ClassVar = frozenset({"binary", "many"})
    outcomes: ClassVar = UNCENSORED
    adjust: ClassVar = "linear"
    has_own_model: ClassVar = True

    learner: Any = option(None, check_learner, "predict")

    @property
    def breaks_ties(self) -> bool:  # type: ignore[override]
        """Only cross-fitting needs an order."""
        return self.classifier is not None or self.learner is not None

    def estimate(self, sample: Study, target: Target, weighting: Weighting) -> Estimate:
        """Cross-fit the learner in each reweighted arm, on the classifier's folds."""
        if self.learner is None:
            return corrected_means(sample, target, weighting, "linear", targeted=False)
        from sklearn.base import is_classifier

        if is_classifier(self.learner) and sample.observed.kind != "binary":
            raise InputError(f"learner is a classifier, but {sample.observed.name} is not binary. Use a regressor.")
        order = order_with_outcome(sample)
        ordered, predictions = sample.take(order), {}
        folds = assign_folds(len(sample), ordered.units, self.folds, sample.seed)
        for arm in target.reweighted(sample):
            values = cross_fit(self.learner, ordered, ordered.observed.values, ordered.in_arm[arm], folds)[-1]
            predictions[arm] = Prediction(values[np.argsort(order)])
        return augmented_means(sample, target, weighting, predictions, targeted=False)
