"""The covariance and degrees of freedom of any estimate on one weighted sample: effects, curves and tests alike."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pycausalmargin.core.arrays import Matrix, Vector
from pycausalmargin.core.effect import Estimate
from pycausalmargin.core.errors import DataError, InputError, UnsupportedError
from pycausalmargin.core.outcome import TimeToEvent
from pycausalmargin.core.study import Study
from pycausalmargin.core.weighted_sample import WeightedSample
from pycausalmargin.inference.leverage import Leverage
from pycausalmargin.inference.matched_sets import matched_covariance

# A sampling weight has leverage when it is both this share of its arm's total and this multiple of the average.
_LARGE_SHARE, _LARGE_MULTIPLE = 0.1, 5


def check_units(sample: Study) -> None:
    """Refuse a sample whose spread cannot be seen, which would give a standard error near zero."""
    if len(sample) <= max(len(sample.arms), 2):
        raise DataError(f"Only {len(sample)} rows are used, too few for a standard error.")
    for arm, own in enumerate(sample.in_arm):
        if sample.clusters is not None and own.sum() > 1 and np.ptp(sample.clusters[own]) == 0:
            where = sample.with_arm(arm)
            raise DataError(f"The rows used{where} form one cluster, and a standard error needs at least two.")


@dataclass(frozen=True, eq=False)
class Sandwich:
    """The variance that ``cov_type`` names. ``is_adjusted`` says whether the estimates use the covariates.

    The default allows for fitting the weights and for leverage. "CR1" leaves out the second, and "HC0" both.
    """

    weighted: WeightedSample
    cov_type: str | None
    is_adjusted: bool

    def __post_init__(self) -> None:
        is_simple = self.weighted.sample.sampling_design.is_simple
        if self.cov_type == "model" and not is_simple:
            raise UnsupportedError('cov_type="model" assumes independent rows. Leave it out, or use "CR1".')
        if self.cov_type == "CR1" and is_simple and not self.weighted.weighting.is_matched:
            raise InputError('cov_type="CR1" needs cluster=, survey_strata= or matched sets.')

    @cached_property
    def leverage(self) -> Leverage | None:
        """The correction for leverage, where it applies."""
        sample = self.weighted.sample
        is_needed = not sample.sampling_design.is_simple or _has_large_weight(sample)
        if self.cov_type not in (None, "bootstrap") or not is_needed:
            return None
        return Leverage(sample, self.weighted.weights, is_adjusted=self.is_adjusted)

    def influence(self, estimate: Estimate) -> Matrix | None:
        """Each row's influence values, as they enter the sandwich."""
        influence = estimate.influence if self.cov_type == "HC0" else self.weighted.total_influence(estimate)
        return influence if influence is None or self.leverage is None else influence * self.leverage.scale[:, None]

    def covariance(self, estimate: Estimate, influence: Matrix | None = None) -> Matrix:
        """The covariance of the estimate, whose `influence` may be given if it is at hand."""
        if self.cov_type == "model":
            if estimate.model_cov is None:
                raise UnsupportedError('This estimator has no classical variance. Leave cov_type out, or use "HC0".')
            return estimate.model_cov
        influence = self.influence(estimate) if influence is None else influence
        if influence is None:
            return np.full((len(estimate.values),) * 2, np.nan) if estimate.extra_cov is None else estimate.extra_cov
        design = self.weighted.sample.sampling_design
        cov = design.covariance(influence) * self._design_factor
        if self.weighted.weighting.is_matched:
            small_sample = self._has_small_sample_factor and self.cov_type != "HC0"
            cov = matched_covariance(
                influence, self.weighted, None if design.is_simple else cov, small_sample=small_sample
            )
        return cov if estimate.extra_cov is None else cov + estimate.extra_cov

    @property
    def _has_small_sample_factor(self) -> bool:
        """R's sandwich package applies one, and its survival package does not."""
        return not isinstance(self.weighted.sample.outcome, TimeToEvent)

    @property
    def _design_factor(self) -> float:
        design = self.weighted.sample.sampling_design
        if self.leverage is not None:
            return float(np.max([factor for factor, _ in self._against_reference]))
        is_scaled = design.clusters is not None and design.strata is None and self._has_small_sample_factor
        return design.n_units / (design.n_units - 1) if is_scaled else 1.0

    @cached_property
    def _against_reference(self) -> list[tuple[float, float]]:
        arms = np.eye(len(self.weighted.sample.in_arm))
        return [self._calibrate(contrast) for contrast in (arms[1:] - arms[0] if len(arms) > 1 else arms)]

    @cached_property
    def _calibrations(self) -> dict[bytes, tuple[float, float]]:
        return {}

    def _calibrate(self, contrast: Vector) -> tuple[float, float]:
        assert self.leverage is not None
        if (key := contrast.tobytes()) not in self._calibrations:
            self._calibrations[key] = self.leverage.calibrate(contrast)
        return self._calibrations[key]

    def df(self, arm_contrasts: Matrix) -> Vector:
        """The degrees of freedom of estimates that contrast the arms in these ways; infinite for independent rows."""
        if self.leverage is not None:
            return np.array([self._calibrate(contrast)[1] for contrast in arm_contrasts])
        sample = self.weighted.sample
        design = sample.sampling_design
        # As svyglm does, a survey's are reduced by the coefficients other than the intercept.
        coefficients = 0 if design.strata is None else max(len(sample.arms) - 1, 1)
        return np.full(len(arm_contrasts), max(design.df - coefficients, 1))


def _has_large_weight(sample: Study) -> bool:
    if not sample.is_weighted:
        return False
    by_arm = [sample.sampling[own] for own in sample.in_arm]
    return any(own.max() > max(_LARGE_SHARE * own.sum(), _LARGE_MULTIPLE * own.mean()) for own in by_arm)
