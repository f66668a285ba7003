"""A few coordinates that stand for many rare indicators in a distance.

Among hundreds of rare codes, every row's nearest neighbours are the rows with no codes at all, and finding them costs
time in proportion to the width. Distances therefore use a summary, and calibration then balances each code.
"""

import numpy as np

from pycausalmargin.core.arrays import Mask, Matrix, Vector, column_major
from pycausalmargin.core.covariates import Column, Covariates
from pycausalmargin.core.study import Study

_COMMONEST = 8  # codes that stay as they are, since they are common enough to match on
_RIDGE = 0.01  # on the correlations, so that codes which nearly repeat each other share their coefficient


def with_codes_summarised(sample: Study) -> Covariates:
    """Dense covariates, in which many rare indicators give way to their number and to their part in the treatment.

    That part is their share of a linear propensity score for each arm but the first. No outcome is used.
    """
    covariates, counts = sample.covariates, sample.covariates.code_counts
    if not counts.any():
        return covariates.densified("otci")
    is_code = (counts > 0) & np.array([column.level is None for column in covariates.columns])
    is_rare = (counts > 0) & (~is_code | (counts <= np.sort(counts * is_code)[-1 - _COMMONEST]))
    summary = np.column_stack([_scores(sample, is_rare), np.sqrt(_number_of(covariates, is_rare & is_code))])
    kept, block = np.flatnonzero(~is_rare), 1 + max(column.block for column in covariates.columns)
    added = [Column("codes", "codes", block + at, len(is_rare) + at) for at in range(summary.shape[1])]
    values = column_major(np.hstack([covariates.values[:, kept], summary]))
    return Covariates(values, (*(covariates.columns[at] for at in kept), *added))


def _number_of(covariates: Covariates, is_counted: Mask) -> Vector:
    """In how many of those indicators each row has the rarer value."""
    (low, high), means = covariates.range, covariates.moments[0]
    common, rare = np.where(means - low < high - means, (low, high), (high, low))
    slopes = 1 / np.where(is_counted, rare - common, np.inf)
    return np.abs(np.rint(covariates.values @ slopes - common @ slopes))


def _scores(sample: Study, is_used: Mask) -> Matrix:
    """Regress each arm's indicator on all columns, and add up the terms of those used."""
    x, arms = sample.covariates.standard[:, 1:], sample.in_arm[1:].astype(float)
    penalised = sample.covariates.correlation + _RIDGE * np.eye(len(is_used))
    return x @ (np.linalg.solve(penalised, (arms @ x).T / len(x)) * is_used[:, None])
