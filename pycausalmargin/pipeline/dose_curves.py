"""The dose-response curve of a finished result."""

import numpy as np

from pycausalmargin.core.arrays import Matrix, Vector, chunks
from pycausalmargin.core.errors import InputError, UnsupportedError
from pycausalmargin.models.glm import inverse_link
from pycausalmargin.outcomes.dose_basis import dose_columns
from pycausalmargin.pipeline.variance import Result

_BAND_DRAWS = 20_000


def dose_rows(result: Result, doses: Vector) -> Matrix:
    """The model's rows at some doses. A Cox model's are relative to the median dose."""
    sample = result.comparison.sample
    if sample.kind != "dose":
        raise UnsupportedError("This needs a fit from dose_response().")
    low, high = sample.treatment.min(), sample.treatment.max()
    if not ((doses >= low) & (doses <= high)).all():
        raise InputError(f"Doses must lie in the observed range of {sample.treatment_name}, {low:g} to {high:g}.")
    if "basis" in result.effect.details:
        return np.asarray(result.effect.details["basis"](doses))
    return dose_columns(sample, doses) - dose_columns(sample, np.median(sample.treatment)[None])


def dose_curve(result: Result, doses: Vector, alpha: float, critical: float) -> dict[str, Vector]:
    """The curve, with pointwise limits at ``critical`` standard errors and a band that covers all the doses at once."""
    from scipy.special import ndtri

    rows = dose_rows(result, doses)
    score = rows @ result.effect.estimate.values
    errors = np.sqrt(np.einsum("ga,ab,gb->g", rows, result.cov, rows).clip(0))
    scales, axes = np.linalg.eigh(result.cov)
    directions = rows @ (axes * np.sqrt(scales.clip(0))) / np.where(errors > 0, errors, 1)[:, None]
    noise = np.random.default_rng(0).standard_normal((len(scales), _BAND_DRAWS))
    largest = np.max([np.abs(directions[part] @ noise).max(axis=0) for part in chunks(len(doses), _BAND_DRAWS)], axis=0)
    widest = critical * max(np.quantile(largest, 1 - alpha) / ndtri(1 - alpha / 2), 1)
    link = result.analysis.link
    steps = {"estimate": 0, "conf_low": -critical, "conf_high": critical, "band_low": -widest, "band_high": widest}
    curve = {name: inverse_link(score + step * errors, link)[0] for name, step in steps.items()}
    return {
        "dose": doses,
        "estimate": curve.pop("estimate"),
        "std_error": errors * inverse_link(score, link)[1],
        **curve,
    }
