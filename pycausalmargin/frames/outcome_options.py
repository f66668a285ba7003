"""The columns that options add to an outcome: an exposure, and the terms of a censoring model."""

from typing import Any

import numpy as np

from pycausalmargin.core.arrays import Index
from pycausalmargin.core.covariates import Covariates
from pycausalmargin.core.errors import DataError, FormulaError
from pycausalmargin.core.outcome import Count, Outcome, TimeToEvent
from pycausalmargin.frames.algebra import expand
from pycausalmargin.frames.functions import evaluate
from pycausalmargin.frames.matrix import build_covariates, check_covariate
from pycausalmargin.frames.source import Source
from pycausalmargin.frames.syntax import parse, tokenize
from pycausalmargin.frames.values import Value, finite_numbers


def as_count(outcome: Outcome, exposure: Value, name: str) -> Count:
    """Read an outcome as a number of events in the ``exposure``."""
    if isinstance(outcome, TimeToEvent):
        raise DataError(f"An exposure goes with a count of events, and {outcome.name} is a time to event.")
    time = finite_numbers(exposure, name)
    if invalid := int((~(time > 0)).sum()):
        raise DataError(f"{name} is missing, zero or negative in {invalid:,} rows, and an exposure must be positive.")
    if negative := int((outcome.values < 0).sum()):
        raise DataError(f"{outcome.name} is negative in {negative:,} rows, so it is not a count of events.")
    return Count(outcome.name, outcome.values, outcome.note, exposure=time, exposure_name=name)


def censoring_covariates(source: Source, formula: str, rows: Index | slice, n_rows: int) -> Covariates:
    """Evaluate a one-sided formula. Censoring is modelled within each arm, so the treatment need not be in it."""
    text = formula.removeprefix("~")
    if any(token.text == "." for token in tokenize(text)):
        raise FormulaError('Name the terms of censoring=, or use censoring="covariates" for those of the formula.')
    terms, values = expand(text, ())[0], {}
    for variable in dict.fromkeys(variable for term in terms for variable in term):
        value: Any = evaluate(parse(variable), lambda name: source.column(name).take(rows))
        if missing := int(np.count_nonzero(value.missing)):
            raise DataError(f"{variable}, in censoring=, is missing in {missing:,} rows. Drop or impute them first.")
        values[variable] = check_covariate(value, variable, is_dotted=False)
    return build_covariates(list(terms), values, n_rows)
