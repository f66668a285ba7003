"""From a source and a formula to a study, with one mask of complete rows for all inputs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pycausalmargin.core.analysis import Analysis
from pycausalmargin.core.arrays import Index, Mask, cross
from pycausalmargin.core.errors import (
    CausalMarginWarning,
    DataError,
    FormulaError,
    InputError,
    MissingDataWarning,
    listing,
    warn,
)
from pycausalmargin.core.options import Options, check_choice, check_column, check_columns, check_count, option
from pycausalmargin.core.outcome import TimeToEvent
from pycausalmargin.core.provenance import Provenance
from pycausalmargin.core.study import Groups, Study
from pycausalmargin.frames.codes import alert_codes
from pycausalmargin.frames.formula import Model
from pycausalmargin.frames.matrix import build_covariates, check_covariate, fill_missing, plain_name
from pycausalmargin.frames.roles import dose_terms, read_arms, read_outcome
from pycausalmargin.frames.sampling import read_sampling_design
from pycausalmargin.frames.source import Source
from pycausalmargin.frames.values import Numbers, as_factor, as_groups, finite_numbers, refuse_variants
from pycausalmargin.methods.base import Method
from pycausalmargin.pipeline.design import Comparison
from pycausalmargin.pipeline.plan import Plan
from pycausalmargin.pipeline.recipe import Recipe

MOST_SUBGROUPS = 100


@dataclass(frozen=True, kw_only=True)
class Reading(Options):
    """The options that say how to read the data."""

    treated: Any = None
    reference: Any = None
    sampling_weights: str | None = option(None, check_column)
    cluster: str | None = option(None, check_column)
    survey_strata: str | None = option(None, check_column)
    by: tuple[str, ...] | None = option(None, check_columns)
    missing: str = option("drop", check_choice, ("drop", "raise", "indicator"))
    seed: int = option(0, check_count, 0, 2**31 - 1)

    def columns(self, methods: Sequence[Method], strata: tuple[str, ...] | None) -> list[str]:
        """Every column that an option names."""
        named = [self.sampling_weights, self.cluster, self.survey_strata, *(self.by or ()), *(strata or ())]
        for method in methods:
            named += [
                *method.number_columns().values(),
                *(c for names in method.group_columns().values() for c in names),
            ]
        return [name for name in dict.fromkeys(named) if name is not None]


@dataclass(frozen=True, eq=False)
class Dataset:
    """A study and its tie to the user's data: ``rows`` gives each study row's position there.

    ``considered`` marks the rows before any were dropped, which is all of them unless this is a subgroup.
    """

    source: Source
    model: Model
    reading: Reading
    study: Study
    focal: int | None
    rows: Index
    considered: Mask
    missing: dict[str, Mask]
    subset: str = ""

    @property
    def _complete(self) -> Index | slice:
        return slice(None) if len(self.rows) == len(self.considered) else self.rows

    @property
    def provenance(self) -> Provenance:
        """Count the dropped rows by arm and by column."""
        dropped, arms = self.considered.copy(), self.study.arms
        dropped[self.rows] = False
        codes = np.zeros(dropped.sum(), dtype=np.int64)
        if arms and len(codes):
            value: Any = self.source.value(self.model.treatment).take(np.flatnonzero(dropped))
            codes = as_factor(value).with_levels(arms).codes % (len(arms) + 1)
        reasons = {name: count for name, mask in self.missing.items() if (count := int((mask & self.considered).sum()))}
        counts = np.bincount(codes, minlength=max(len(arms), 1) + 1)
        return Provenance(
            self.model.text, int(self.considered.sum()), counts, reasons, self.reading.described(), self.subset
        )

    def plan(
        self, recipe: Recipe, comparisons: tuple[Comparison, ...], warnings: tuple[CausalMarginWarning, ...]
    ) -> Plan:
        """Record a finished design of this dataset."""
        return Plan(self.study, recipe, self.focal, comparisons, self.provenance, warnings)

    def groups(self, names: Sequence[str]) -> Groups:
        """Cross some columns on the study's rows. A missing value gives -1."""
        factors = [as_groups(self.source.column(name).take(self._complete), name) for name in names]
        if len(factors) == 1:
            return Groups(factors[0].codes, tuple(f"{names[0]} = {level}" for level in factors[0].levels))
        codes = factors[0].codes + 1
        for factor in factors[1:]:
            codes = cross(codes, factor.codes + 1)
        examples = np.unique(codes, return_index=True)[1]
        labels = [
            ", ".join(f"{n} = {f.levels[f.codes[row]]}" for n, f in zip(names, factors, strict=True))
            for row in examples
        ]
        return Groups(np.where(np.any([f.missing for f in factors], axis=0), -1, codes), tuple(labels))

    def for_method(self, method: Method) -> "Dataset":
        """Add the columns that a method's options name."""
        numbers = {
            key: finite_numbers(self.source.column(name).take(self._complete), name)
            for key, name in method.number_columns().items()
        }
        groups = {key: self.groups(names) for key, names in method.group_columns().items()}
        keys = None
        if method.breaks_ties or method.pairwise:
            index = self.source.index[self._complete]
            keys = index.to_numpy() if index.dtype.kind == "i" else pd.util.hash_pandas_object(index).to_numpy()
        return replace(self, study=replace(self.study, numbers=numbers, groups=groups, row_keys=keys))

    def with_outcome(self, variable: str, analysis: Analysis) -> "Dataset":
        """Add an outcome, unless its columns entered the design."""
        outcome = read_outcome(self.source.value_on(variable, self._complete), variable, analysis.cause)
        alert_codes(self.source, [variable], self._complete)
        used = {
            name for other in (self.model.treatment, *self.model.variables) for name in self.source.inputs(other)[0]
        }
        if seen := [name for part in self.source.inputs(variable) if part <= used for name in sorted(part)]:
            raise FormulaError(
                f"The outcome's column {listing(seen)} is also the treatment or a covariate, so the design would "
                f'depend on it. Leave it out, as in ". - {seen[0]}".'
            )
        if (strata := analysis.strata) and isinstance(outcome, TimeToEvent):
            codes = self.groups(strata).codes
            if (codes < 0).any():
                raise DataError(f"strata={listing(strata)} is missing in {(codes < 0).sum():,} rows of the design.")
            outcome = replace(outcome, strata=codes)
        return replace(self, study=replace(self.study, outcome=outcome))

    def subgroups(self) -> dict[str, "Dataset"]:
        """Split by the columns of ``by``."""
        names = self.reading.by or ()
        groups, parts = self.groups(names), {}
        if not 2 <= len(groups.labels) <= MOST_SUBGROUPS:
            raise DataError(
                f"by={listing(names)} makes {len(groups.labels):,} subgroups; it needs 2 to {MOST_SUBGROUPS}."
            )
        columns = [as_factor(self.source.column(name)) for name in names]
        for name, column in zip(names, columns, strict=True):
            refuse_variants(column.used(), name)
        for code, name in enumerate(groups.labels):
            inside = np.flatnonzero(groups.codes == code)
            considered = np.all([column.codes == column.codes[self.rows[inside[0]]] for column in columns], axis=0)
            parts[name] = replace(
                self, study=self.study.take(inside), rows=self.rows[inside], considered=considered, subset=name
            )
        return parts


def read_dataset(
    source: Source, model: Model, reading: Reading, named: list[str], optional: set[str], estimand: str | None
) -> Dataset:
    """Build the study. ``estimand`` is None for a dose, and ``optional`` columns may be missing."""
    missing = _missing_rows(source, model, reading, [name for name in named if name not in optional])
    n = len(source.index)
    rows = np.flatnonzero(~np.any(list(missing.values()), axis=0)) if missing else np.arange(n)
    counts = listing((f"{name} ({mask.sum():,})" for name, mask in missing.items()), 10)
    if not len(rows):
        raise DataError(f"None of the {n:,} rows is complete. Missing: {counts}.")
    if missing and reading.missing == "raise":
        raise DataError(f'Values are missing in {counts}. Use missing="drop" or "indicator", or impute them.')
    if missing:
        warn(MissingDataWarning(f"Dropped {n - len(rows):,} of {n:,} rows for missing values: {counts}."))
    complete = rows if missing else slice(None)
    values = {v: check_covariate(source.value_on(v, complete), v, is_dotted=v in model.dotted) for v in model.variables}
    terms = [*model.terms, *(fill_missing(values) if reading.missing == "indicator" else ())]
    treatment, focal = _read_treatment(source, model, reading, complete, estimand)
    alert_codes(source, model.variables, complete)
    if estimand is None:
        alert_codes(source, [model.treatment], complete, are_numbers=True)
    sampling = np.ones(len(rows))
    if reading.sampling_weights:
        sampling = finite_numbers(source.column(reading.sampling_weights).take(complete), reading.sampling_weights)
        sampling = sampling / sampling.mean() if np.ptp(sampling) else np.ones(len(rows))
    design = read_sampling_design(source, reading.cluster, reading.survey_strata, rows)
    covariates = build_covariates(terms, values, len(rows)).pruned()
    study = Study(covariates, **treatment, sampling=sampling, sampling_design=design, seed=reading.seed)
    return Dataset(source, model, reading, study, focal, rows, np.ones(n, dtype=bool), missing)


def _missing_rows(source: Source, model: Model, reading: Reading, columns: list[str]) -> dict[str, Mask]:
    if not len(source.index):
        raise DataError("The data have no rows.")
    covariates = model.variables
    treatment_inputs = source.inputs(model.treatment)[0]
    if repeated := [v for v in covariates if treatment_inputs and treatment_inputs <= source.inputs(v)[0]]:
        raise FormulaError(f"The covariate {repeated[0]} contains the treatment. Leave it out; for subgroups use by=.")
    required = [model.outcome, model.treatment, *(covariates if reading.missing != "indicator" else ())]
    masks = {plain_name(variable): source.value(variable).missing for variable in required if variable}
    masks |= {name: source.column(name).missing for name in columns}
    if name := reading.sampling_weights:
        weights = finite_numbers(source.column(name), name)
        if negative := int((weights < 0).sum()):
            raise DataError(f"{name} has {negative:,} negative values, and sampling weights cannot be negative.")
        masks[f"{name} = 0"] = weights == 0
    return {name: mask for name, mask in masks.items() if mask.any()}


def _read_treatment(
    source: Source, model: Model, reading: Reading, rows: Index | slice, estimand: str | None
) -> tuple[dict[str, Any], int | None]:
    value = source.value_on(model.treatment, rows)
    name = plain_name(model.treatment)
    if estimand is not None:
        arms, focal = read_arms(value, name, estimand, reading.treated, reading.reference)
        return {"treatment": arms.codes, "treatment_name": name, "arms": arms.levels}, focal
    if reading.treated is not None or reading.reference is not None:
        raise InputError("treated= and reference= are for arms. For a dose use fit.contrast(high, low).")
    dose, terms = finite_numbers(value.as_typed() if isinstance(value, Numbers) else value, name), None
    if isinstance(value, Numbers) and dose.ndim > 1:
        variable = source.first_argument(model.treatment)
        doses = source.value_on(variable, rows)
        dose = finite_numbers(doses.as_typed() if isinstance(doses, Numbers) else doses, variable)
        terms, name = dose_terms(dose, value, name), plain_name(variable)
    return {"treatment": dose, "treatment_name": name, "arms": (), "dose_terms": terms}, None
