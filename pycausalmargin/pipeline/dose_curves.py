"""The dose-response curve of a finished result."""

import numpy as np

from pycausalmargin.core.arrays import Vector, chunks
from pycausalmargin.inference.intervals import critical_value
from pycausalmargin.models.glm import inverse_link
from pycausalmargin.outcomes.dose import DoseEffect
from pycausalmargin.pipeline.variance import ComparisonResult

_BAND_DRAWS = 20_000


def dose_curve(result: ComparisonResult, doses: Vector, alpha: float) -> dict[str, Vector]:
    """The curve, with pointwise limits and a band that covers all the doses at once. A risk stays within 0 to 1."""
    effect, link = result.effect, result.measure.link
    rows, critical = effect.dose_rows(doses), critical_value(alpha, result.intervals.df.min())
    score = rows @ effect.estimate.values
    errors = np.sqrt(np.einsum("ga,ab,gb->g", rows, result.cov, rows).clip(0))
    scales, axes = np.linalg.eigh(np.nan_to_num(result.cov))
    directions = rows @ (axes * np.sqrt(scales.clip(0))) / np.where(errors > 0, errors, 1)[:, None]
    noise = np.random.default_rng(0).standard_normal((len(scales), _BAND_DRAWS))
    largest = np.max([np.abs(directions[part] @ noise).max(axis=0) for part in chunks(len(doses), _BAND_DRAWS)], axis=0)
    widest = critical * max(np.quantile(largest, 1 - alpha) / critical_value(alpha, np.inf), 1)
    limits = effect.limits if isinstance(effect, DoseEffect) else (0, np.inf)
    steps = {"estimate": 0, "conf_low": -critical, "conf_high": critical, "band_low": -widest, "band_high": widest}
    curve = {
        name: inverse_link(score + np.where(step, step * errors, 0), link)[0].clip(*limits)
        for name, step in steps.items()
    }
    return {
        "dose": doses,
        "estimate": curve.pop("estimate"),
        "std_error": errors * inverse_link(score, link)[1],
        **curve,
    }
