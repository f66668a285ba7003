"""Building the covariate matrix from evaluated variables."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import product

import numpy as np

from pycausalmargin.core.arrays import Mask
from pycausalmargin.core.covariates import Column, Covariates
from pycausalmargin.core.errors import DataError, MissingDataWarning, SizeLimitError, listing, warn
from pycausalmargin.frames.algebra import MOST_TERMS
from pycausalmargin.frames.syntax import unquote
from pycausalmargin.frames.values import (
    Factor,
    Numbers,
    Value,
    as_factor,
    finite_numbers,
    refuse_disguised,
    refuse_variants,
)

MOST_CELLS = 500_000_000
_IDENTIFIER = re.compile(r"(.*[_. ])?(p?id|no|number|key|index|seqn)|Unnamed: \d+", re.IGNORECASE)


def plain_name(variable: str) -> str:
    """A variable as users would write it in a table."""
    return unquote(variable) if re.fullmatch(r"`([^`\\]|\\.)*`", variable) else variable


def check_covariate(value: Value, variable: str, *, is_dotted: bool) -> Numbers | Factor:
    """Refuse values that would give a matrix nobody meant."""
    name = plain_name(variable)
    remedy = f'Leave it out, as in ". - {variable}".' if is_dotted else "Leave it out."
    if isinstance(value, Factor):
        factor, n = value.used(), len(value.codes)
        refuse_disguised(factor, name)
        if len(factor.levels) > max(n / 2, 10):
            raise DataError(
                f"{name} has {len(factor.levels):,} values in {n:,} rows, like an identifier or free text. {remedy}"
            )
        if factor.is_text:
            refuse_variants(factor, name)
        return factor
    x = finite_numbers(value, name)
    if is_dotted and x.ndim == 1 and len(x) >= 30 and not (x[:30] % 1).any() and not (x % 1).any():
        is_likely = _IDENTIFIER.fullmatch(name) or np.ptp(x) < 2 * len(x) or (np.diff(x) > 0).all()
        if is_likely and len(np.unique(x)) == len(x):
            raise DataError(
                f"{name} differs in every row, like an identifier. {remedy} To use it, name it in the formula."
            )
    assert isinstance(value, Numbers)
    return value


def fill_missing(values: dict[str, Numbers | Factor]) -> list[tuple[str, ...]]:
    """Give factors a level for missing and numbers their median, in place. Returns the indicator terms to add."""
    indicators: dict[bytes, tuple[str, Mask]] = {}
    counts = {variable: int(value.missing.sum()) for variable, value in values.items()}
    for variable, value in values.items():
        if counts[variable] == len(value.missing):
            raise DataError(f"{plain_name(variable)} is missing in every row.")
        if counts[variable] and isinstance(value, Factor):
            codes = np.where(value.missing, len(value.levels), value.codes)
            values[variable] = replace(value, codes=codes, levels=(*value.levels, "(missing)"))
        elif counts[variable] and isinstance(value, Numbers):
            middle = np.nanquantile(value.values, 0.5, axis=0, method="lower")
            values[variable] = replace(value, values=np.where(np.isnan(value.values), middle, value.values))
            indicators.setdefault(value.missing.tobytes(), (f"is.na({variable})", value.missing))
    if any(counts.values()):
        filled = listing(f"{plain_name(variable)} ({count:,})" for variable, count in counts.items() if count)
        warn(MissingDataWarning(f"Missing values got an indicator in {filled}."))
    values.update({name: Numbers(missing.astype(float), is_logical=True) for name, missing in indicators.values()})
    return [(name,) for name, _ in indicators.values()]


def _width(value: Numbers | Factor) -> int:
    return len(value.levels) if isinstance(value, Factor) else value.values[:1].size


def _coded(value: Numbers | Factor, has_margin: bool) -> Numbers | Factor:
    """As in R, a logical is a factor: ``x:flag`` without ``x`` has a slope for each of its two values."""
    return as_factor(value) if isinstance(value, Numbers) and value.is_logical and not has_margin else value


def build_covariates(terms: list[tuple[str, ...]], values: Mapping[str, Numbers | Factor], n_rows: int) -> Covariates:
    """One column for each product of the terms' variables, with an indicator for every level of a factor."""
    present = {frozenset(), *map(frozenset, terms)}
    coded = [[_coded(values[v], frozenset(term) - {v} in present) for v in term] for term in terms]
    widths = [math.prod(map(_width, parts)) for parts in coded]
    if sum(widths) > MOST_TERMS or sum(widths) * n_rows > MOST_CELLS:
        raise SizeLimitError(
            f"The covariates make {sum(widths):,} columns of {n_rows:,} rows, past the limit of {MOST_TERMS:,} columns "
            f"or {MOST_CELLS:,} cells. "
            f"The widest term is {':'.join(terms[int(np.argmax(widths))])}; merge its levels or drop it."
        )
    matrix = np.empty((n_rows, sum(widths)), order="F")
    columns = list[Column]()
    blocks: dict[object, int] = {}
    for term, parts in zip(terms, coded, strict=True):
        start = len(columns)
        term_name = ":".join(map(plain_name, term))
        shape = [_width(part) for part in parts]
        for picks in product(*map(_storage_order, parts)):
            out, names = matrix[:, len(columns)], []
            for at, (variable, part, pick) in enumerate(zip(term, parts, picks, strict=True)):
                x = part.codes == pick if isinstance(part, Factor) else part.values.reshape(n_rows, -1)[:, pick]
                out[:] = out * x if at else x
                suffix = part.levels[pick] if isinstance(part, Factor) else pick + 1 if _width(part) > 1 else None
                names.append(plain_name(variable) + ("" if suffix is None else f"[{suffix}]"))
            only = parts[0] if len(parts) == 1 else None
            numeric_picks = tuple(pick for part, pick in zip(parts, picks, strict=True) if isinstance(part, Numbers))
            columns.append(
                Column(
                    ":".join(names),
                    term_name,
                    blocks.setdefault((term, numeric_picks), len(blocks)),
                    start + int(np.ravel_multi_index(picks, shape)),
                    only.levels[picks[0]] if isinstance(only, Factor) else None,
                    isinstance(only, Numbers) and only.is_logical,
                )
            )
    return Covariates(matrix, tuple(columns))


def _storage_order(value: Numbers | Factor) -> list[int]:
    picks = range(_width(value))
    return sorted(picks, key=value.levels.__getitem__) if isinstance(value, Factor) else list(picks)
