"""Exact optimal full matching."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from pycausalmargin.core.arrays import Index, Mask, Matrix, members, renumber, snap
from pycausalmargin.core.errors import InputError, OverlapError, OverlapWarning, warn
from pycausalmargin.core.options import check_column, check_columns, check_number, option
from pycausalmargin.core.study import Study, Target
from pycausalmargin.core.weighting import Weighting
from pycausalmargin.methods.base import Method
from pycausalmargin.models.glm import expit
from pycausalmargin.models.matched_weights import set_weights
from pycausalmargin.models.propensity import finite_log_odds

MAHALANOBIS_LIMIT = 10**13


def _check_ratio(name: str, value: Any) -> float | None:
    if isinstance(value, int | float) and value == (math.inf if name == "max_controls" else 0):
        return None
    ratio = check_number(name, value, 0, exclusive=True)
    if abs(max(ratio, 1 / ratio) - round(max(ratio, 1 / ratio))) > 0.01 * max(ratio, 1 / ratio):
        raise InputError(f"{name} must be a whole number or one over a whole number, not {value!r}.")
    return ratio


@dataclass(frozen=True, kw_only=True)
class Full(Method):
    """Sets with one unit of one arm and one or more of the other, at the least total distance.

    Parameters
    ----------
    distance : str
        "logit" (the log odds of a logistic model), "mahalanobis", or a column of scores.
    caliper : float, optional
        The greatest distance within a set: in SDs of a score, or in Mahalanobis units.
    exact : str or list of str, optional
        Columns on which sets must agree.
    min_controls, max_controls : float, optional
        Limits on controls per treated unit. 0.5 means two treated units to a control.
    """

    name: ClassVar = "full"
    title: ClassVar = "optimal full matching"
    reference: ClassVar = "Rosenbaum (1991)"
    pairwise: ClassVar = True
    breaks_ties: ClassVar = True
    bootstrap: ClassVar = "half"

    distance: str = option("logit", check_column)
    caliper: float | None = option(None, check_number, 0, exclusive=True)
    exact: tuple[str, ...] | None = option(None, check_columns)
    min_controls: float | None = option(None, _check_ratio)
    max_controls: float | None = option(None, _check_ratio)

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.min_controls or 0) > (self.max_controls or math.inf):
            raise InputError("min_controls cannot exceed max_controls.")

    @property
    def needs_covariates(self) -> bool:  # type: ignore[override]
        """A user's scores stand in for them."""
        return self.distance in ("logit", "mahalanobis")

    def number_columns(self) -> dict[str, str]:
        """The user's scores."""
        return {} if self.needs_covariates else {"distance": self.distance}

    def group_columns(self) -> dict[str, tuple[str, ...]]:
        """The exact strata."""
        return {"exact": self.exact} if self.exact else {}

    def weigh(self, sample: Study, target: Target) -> Weighting:
        """Match within each exact stratum. Rows with no permitted partner are left unmatched."""
        from pycausalmargin.solvers.matching import full_match, has_partner

        points = self._points(sample)
        treated = sample.in_arm[1]
        limits = self._limits()
        unit = 1.0 if self.distance == "mahalanobis" else float(points.std(ddof=1))
        caliper = math.inf if self.caliper is None else self.caliper * unit
        sets, total, n_labels = np.full(len(sample), -1), 0.0, 0
        for rows in members(sample.groups["exact"].codes) if self.exact else [np.arange(len(sample))]:
            if treated[rows].all() or not treated[rows].any():
                continue
            rows = rows[has_partner(points[rows], treated[rows], caliper)] if self.caliper else rows
            if not len(rows):
                continue
            matching = full_match(points[rows], treated[rows], limits, caliper)
            if matching is None:
                raise OverlapError(self._explain_infeasible(sample, rows, treated[rows]))
            sets[rows] = matching.sets + n_labels
            total += matching.total_distance
            n_labels += matching.sets.max() + 1
        if not n_labels:
            raise OverlapError("No pair of rows is allowed by caliper and exact. Widen the one or shorten the other.")
        sets[sets >= 0] = renumber(sets[sets >= 0])
        if lost := int(((sets < 0) & (target.weights(sample) > 0)).sum()):
            warn(OverlapWarning(f"{lost:,} rows of the target population are unmatched, and the estimate omits them."))
        score = expit(points[:, 0]) if self.distance == "logit" else sample.numbers.get("distance")
        weights = set_weights(sets, sample, target, score)
        return Weighting(weights, sets, score, diagnostics={"total_distance": total, "n_sets": int(sets.max()) + 1})

    def _points(self, sample: Study) -> Matrix:
        if self.distance == "logit":
            return snap(finite_log_odds(sample))[:, None]
        if self.distance != "mahalanobis":
            return sample.numbers["distance"][:, None]
        x, counts = sample.covariates.basis[:, 1:], sample.in_arm.sum(axis=1)
        self.check_size(
            int(counts[0]) * int(counts[1]) * x.shape[1],
            MAHALANOBIS_LIMIT,
            "pairs times columns",
            'Use distance="logit".',
        )
        within = x - (sample.in_arm @ x / counts[:, None])[sample.treatment]
        pooled = within.T @ within / max(len(x) - 2, 1)
        scales, axes = np.linalg.eigh(pooled)
        if scales[0] < 1e-12 * max(scales[-1], 1):
            term = sample.covariates.columns[sample.covariates.independent[np.abs(axes[:, 0]).argmax()]].term
            raise OverlapError(
                f"Separation: {term} differs between the arms but not within them, so they do not overlap."
            )
        return snap(x @ ((axes / np.sqrt(scales)) @ axes.T))

    def _limits(self) -> Any:
        from pycausalmargin.solvers.matching import Limits

        fewest, most = self.min_controls or 0, self.max_controls or math.inf
        return Limits(
            treated=(max(round(fewest), 1), most if most == math.inf else max(round(most), 1)),
            control=(max(round(1 / most), 1), max(round(1 / fewest), 1) if fewest else math.inf),
        )

    def _explain_infeasible(self, sample: Study, rows: Index, treated: Mask) -> str:
        n_treated, n_control = int(treated.sum()), int((~treated).sum())
        strata = sample.groups.get("exact")
        where = f"the stratum {strata.labels[strata.codes[rows[0]]]}" if strata else "the sample"
        given = {name: getattr(self, name) for name in ("min_controls", "max_controls", "caliper")}
        if not self._limits().allow(n_treated, n_control):
            name = "max_controls" if n_control > n_treated * (self.max_controls or math.inf) else "min_controls"
            given = {name: given[name]}
        limits = " with ".join(f"{name}={value:g}" for name, value in given.items() if value)
        return (
            f"{limits} is infeasible in {where}, which has {n_treated:,} treated and {n_control:,} controls. Relax it."
        )
