"""Every pair of many arms, with an adjustment for multiplicity."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from pycausalmargin.core.arrays import Matrix, Vector
from pycausalmargin.core.errors import UnsupportedError
from pycausalmargin.core.options import check_choice
from pycausalmargin.inference.intervals import Intervals, check_alpha
from pycausalmargin.pipeline.estimate import FitRecord


def pairwise_intervals(record: FitRecord) -> Intervals:
    """The contrast of each arm with each before it."""
    part, effect = record.parts[0], record.parts[0].effect
    arms = part.comparison.sample.arms
    if not arms:
        raise UnsupportedError("A dose has no arms. Use contrast().")
    if len(record.parts) > 1:
        if part.comparison.target.focal is not None:
            raise UnsupportedError(
                f"{record.recipe.name} compared the focal arm with each other arm on rows of their own. For all "
                'pairs use ate(), or a method that weighs all arms at once, such as "otci" or "ipw".'
            )
        return record.intervals
    n_times, pairs = len(effect.names) // (len(arms) - 1), list(combinations(range(len(arms)), 2))
    identity = np.eye(len(arms))
    of_reported = np.kron([(identity[second] - identity[first])[1:] for first, second in pairs], np.eye(n_times))
    suffixes = [name.removeprefix(f"{arms[1]} vs {arms[0]}") for name in effect.names[:n_times]]
    names = tuple(f"{arms[second]} vs {arms[first]}{suffix}" for first, second in pairs for suffix in suffixes)
    contrasts, by_arm = of_reported @ effect.contrasts, of_reported @ effect.arm_contrasts
    return replace(effect, names=names, contrasts=contrasts, arm_contrasts=by_arm).intervals(part.cov, part.sandwich)


def adjusted_for_multiplicity(intervals: Intervals, alpha: float, adjustment: str) -> tuple[Vector, Matrix]:
    """The p-values and the limits. Holm's method has no intervals of its own, so it takes Bonferroni's."""
    adjustment, pvalues = check_choice("multiplicity", adjustment, ("none", "bonferroni", "holm")), intervals.pvalues
    count = 1 if adjustment == "none" else len(pvalues)
    adjusted = pvalues * count
    if adjustment == "holm":
        order = np.argsort(pvalues)
        adjusted[order] = np.maximum.accumulate(pvalues[order] * np.arange(count, 0, -1))
    return np.minimum(adjusted, 1), intervals.limits(check_alpha(alpha) / count)
