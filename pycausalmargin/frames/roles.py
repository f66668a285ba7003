"""Turning evaluated variables into a treatment and an outcome."""

from typing import Any

import numpy as np

from pycausalmargin.core.arrays import Index, Mask, Matrix, Vector
from pycausalmargin.core.errors import DataError, InputError, listing, suggestion
from pycausalmargin.core.outcome import Binary, Continuous, Outcome, TimeToEvent
from pycausalmargin.core.study import DoseTerms
from pycausalmargin.frames.follow_up import read_causes
from pycausalmargin.frames.values import (
    Factor,
    Numbers,
    Surv,
    Value,
    as_factor,
    finite_numbers,
    label,
    refuse_disguised,
    refuse_variants,
)

MOST_ARMS = 20
_KNOWN_PAIRS = (("0", "1"), ("false", "true"), ("no", "yes"), ("control", "treated"))
_MISSING_LABELS = ("na", "n/a", "#n/a", "nan", "null", "<na>", "?", ".")
_SPLINE_POINTS = 1_000


def _known_pair(levels: tuple[str, ...]) -> tuple[str, str] | None:
    """The untreated and the treated label, where no one could read them otherwise."""
    folded = {level.strip().casefold(): level for level in levels}
    return next(((folded[no], folded[yes]) for no, yes in _KNOWN_PAIRS if folded.keys() == {no, yes}), None)


def _find_level(option: str, value: Any, levels: tuple[str, ...], name: str) -> str:
    text = label(value).strip().casefold()
    twin = {"true": "1", "false": "0", "1": "true", "0": "false"}.get(text)
    for wanted in (text, twin):
        if found := [level for level in levels if level.strip().casefold() == wanted]:
            return found[0]
    offered = listing(map(repr, levels), MOST_ARMS)
    raise InputError(
        f"{option}={value!r} is not a level of {name}.{suggestion(value, levels)} Its levels are {offered}."
    )


def read_arms(value: Value, name: str, estimand: str, treated: Any, reference: Any) -> tuple[Factor, int | None]:
    """Return the arms with the reference first, and the focal arm of an ATT or ATC."""
    if isinstance(value, Surv) or (isinstance(value, Numbers) and value.values.ndim > 1):
        raise DataError(
            f"The treatment {name} must be one column of labels. For a curve in a dose use dose_response()."
        )
    if isinstance(value, Numbers):
        x = finite_numbers(value, name)
        if ((x != x.min()) & (x != x.max())).any():
            raise DataError(
                f"{name} is numeric with {len(np.unique(x)):,} values. Write factor({name}) to compare them as "
                "arms, or use dose_response() for a dose."
            )
    arms = as_factor(value).used()
    levels = arms.levels
    refuse_variants(arms, name)
    if gaps := [level for level in levels if level.strip().casefold() in _MISSING_LABELS]:
        raise DataError(f"{name} has the label {gaps[0]!r}, which is not an arm. Make it a missing value.")
    if len(levels) == 1:
        raise DataError(f"{name} has one arm only: it is {levels[0]!r} in all {len(arms.codes):,} complete rows.")
    if len(levels) > 2 and isinstance(value, Factor):
        refuse_disguised(value.used(), name)
    if len(levels) > MOST_ARMS:
        raise DataError(
            f"{name} has {len(levels):,} levels, past the limit of {MOST_ARMS} arms. For a dose use dose_response()."
        )
    treated = None if treated is None else _find_level("treated", treated, levels, name)
    reference = None if reference is None else _find_level("reference", reference, levels, name)
    if treated is not None and treated == reference:
        raise InputError(f"treated and reference are both {treated!r}.")
    if treated is None and len(levels) == 2:
        known = _known_pair(levels)
        treated = next(level for level in levels if level != reference) if reference else known and known[1]
    if treated is None and (estimand == "ATT" or (estimand == "ATC" and reference is None)):
        option = "reference" if estimand == "ATC" and len(levels) > 2 else "treated"
        raise InputError(
            f"Say which level of {name} is meant, with {option}=. "
            f"Its levels are {listing(map(repr, levels), MOST_ARMS)}."
        )
    reference = reference or next(level for level in levels if level != treated)
    arms = arms.with_levels(list(dict.fromkeys([reference, *levels])))
    return arms, {"ATT": arms.levels.index(treated or reference), "ATC": 0}.get(estimand)


def dose_terms(dose: Vector, basis: Matrix, name: str) -> DoseTerms:
    """Recover a basis as a function from its values at the observed doses, so that any R function can make it."""
    from scipy.interpolate import CubicSpline

    doses, first = np.unique(dose, return_index=True)
    if len(doses) <= basis.shape[1]:
        raise DataError(f"The dose takes {len(doses)} values, too few for {name}.")
    bins = np.floor((doses - doses[0]) / np.ptp(doses) * _SPLINE_POINTS * 100)
    spaced = np.unique(np.append(np.unique(bins, return_index=True)[1][:-1], len(doses) - 1))
    names = tuple(f"{name}[{column + 1}]" for column in range(basis.shape[1]))
    return DoseTerms(names, CubicSpline(doses[spaced], basis[first[spaced]]))


def read_outcome(value: Value, name: str, cause: Any) -> Outcome:
    """Read an outcome. Missing rows stay NaN, since they matter only if the design keeps them."""
    if isinstance(value, Surv):
        return _read_survival(value, name, cause)
    note = ""
    if isinstance(value, Factor):
        value, note = _as_indicator(value, name)
    y = finite_numbers(value, name)
    if y.ndim > 1:
        raise DataError(f"The outcome {name} must be one column.")
    return (Binary if ((y == 0) | (y == 1) | np.isnan(y)).all() else Continuous)(name, y, note)


def _as_indicator(factor: Factor, name: str) -> tuple[Numbers, str]:
    factor = factor.used()
    refuse_variants(factor, name)
    if not (known := _known_pair(factor.levels)):
        refuse_disguised(factor, name)
        example = f'I({name} == "{factor.levels[-1]}")' if factor.levels else "a comparison"
        raise DataError(
            f"{name} holds the labels {listing(map(repr, factor.levels))}. Say which is the event, as in {example}."
        )
    return Numbers(np.array([0, 1, np.nan])[factor.with_levels(known).codes]), f"{known[1]} is the event"


def _read_status(status: Numbers | Factor, present: Mask, name: str) -> tuple[Index, tuple[str, ...], str]:
    """Read a status that has one kind of event."""
    note, found = "", as_factor(status).take(np.flatnonzero(present)).used().levels
    if len(found) > 2:
        raise DataError(
            f"The status in {name} has the codes {listing(found)}, as with competing risks. Say which is the event of "
            f"interest with cause=, as in cause={found[1]!r}."
        )
    if isinstance(status, Factor):
        status, note = _as_indicator(status, f"The status of {name}")
    codes = finite_numbers(status, name)
    if "2" in found and set(found) <= {"1", "2"}:
        codes, note = codes - 1, "status 2 is the event and 1 is censoring"
    elif not np.isin(codes[present], (0, 1)).all():
        raise DataError(f"The status in {name} has the codes {listing(found)}. Name the event with cause=.")
    return (codes == 1).astype(np.int64), (), note


def _read_survival(value: Surv, name: str, cause: Any) -> Outcome:
    *times, status = value.parts
    present = ~value.missing
    codes, causes, note = (
        _read_status(status, present, name) if cause is None else read_causes(status, present, name, cause)
    )
    exit_ = finite_numbers(times[-1], name)
    entry = finite_numbers(times[0], name) if len(times) == 2 else None
    if negative := int((present & ((exit_ if entry is None else entry) < 0)).sum()):
        raise DataError(f"{name} has negative times in {negative:,} rows.")
    if entry is not None and (backwards := int((present & (exit_ <= entry)).sum())):
        raise DataError(f"In {name}, the exit is not after the entry in {backwards:,} rows.")
    entry = None if entry is None or not (present & (entry > 0)).any() else entry
    return TimeToEvent(name, np.where(present, exit_, np.nan), note, status=codes, causes=causes, entry=entry)
