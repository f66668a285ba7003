"""Evaluation of R's functions and operators on columns, with R's rules for missing values."""

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from pycausalmargin.core.errors import CausalMarginError, FormulaError, listing, suggestion
from pycausalmargin.frames.splines import b_spline, natural_spline
from pycausalmargin.frames.syntax import Node
from pycausalmargin.frames.values import Factor, Numbers, Surv, as_factor, label, refuse_disguised, text_factor


def evaluate(node: Node, column: Callable[[str], Any]) -> Any:
    """Return a column, a scalar (None for NA), or the list that ``c()`` makes."""
    if node.kind != "call":
        return node.value if node.kind == "literal" else column(node.value)
    if node.value not in FUNCTIONS:
        hint = f" Give {node.value}= as an option instead." if node.value in ("strata", "cluster") else ""
        raise FormulaError(
            f"{node.source} uses the unknown function {node.value!r}.{hint or suggestion(node.value, FUNCTIONS)}"
        )
    arguments = [evaluate(argument, column) for argument in node.arguments]
    named = {name.replace(".", "_"): evaluate(argument, column) for name, argument in node.named}
    try:
        with np.errstate(all="ignore"):
            return FUNCTIONS[node.value](*arguments, **named)
    except (TypeError, ValueError, IndexError, AttributeError) as error:
        if isinstance(error, CausalMarginError):
            raise
        for argument, value in zip(node.arguments, arguments, strict=True):
            if isinstance(value, Factor):
                refuse_disguised(value, argument.source)
        raise FormulaError(f"Cannot evaluate {node.source}: {error}.") from error


def _floats(value: Any) -> Any:
    if isinstance(value, Factor | str):
        raise ValueError("it needs numbers, not text or a factor")
    return value.values if isinstance(value, Numbers) else np.array(np.nan if value is None else value, dtype=float)


def _wrap(values: Any, *, is_logical: bool = False) -> Any:
    return Numbers(np.asarray(values, dtype=float), is_logical) if np.ndim(values) else float(values)


def _numeric(function: Callable[..., Any]) -> Callable[..., Any]:
    def apply(*arguments: Any, **named: Any) -> Any:
        result = function(*map(_floats, arguments), **{key: _floats(value) for key, value in named.items()})
        is_constant = not any(isinstance(argument, Numbers) for argument in arguments)
        return np.asarray(result).tolist() if is_constant else _wrap(result)

    return apply


def _on_present(function: Callable[..., Any]) -> Callable[..., Any]:
    """Apply a transform that learns from the data to the rows that are not missing."""

    def apply(value: Any, *arguments: Any, **named: Any) -> Numbers:
        x = _floats(value)
        present = np.isfinite(x)
        result = np.asarray(function(x[present], *arguments, **named), dtype=float)
        full = np.full((len(x), *result.shape[1:]), np.nan)
        full[present] = result
        return Numbers(full)

    return apply


def _summary(function: Callable[..., Any]) -> Callable[..., Any]:
    def apply(value: Any, *arguments: Any, na_rm: bool = False, **named: Any) -> Any:
        x = _floats(value)
        return function(x[~np.isnan(x)], *arguments, **named).tolist()

    return apply


def _truth(result: Any, missing: Any) -> Any:
    return _wrap(np.where(missing, np.nan, result), is_logical=True)


def _level(factor: Factor, value: Any) -> int:
    if label(value) not in factor.levels:
        raise ValueError(f"{value!r} is not among the levels {listing(map(repr, factor.levels))}")
    return factor.levels.index(label(value))


def _compare(test: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    factors = [side for side in (left, right) if isinstance(side, Factor)]
    if not factors:
        left, right = _floats(left), _floats(right)
        return _truth(test(left, right), np.isnan(left + 0 * np.sign(right)))
    if test not in (operator.eq, operator.ne) and not factors[0].is_ordered:
        raise ValueError("text and unordered factors have no order")
    levels = list(dict.fromkeys(level for factor in factors for level in factor.levels))
    codes = [
        side.with_levels(levels).codes if isinstance(side, Factor) else _level(factors[0], side)
        for side in (left, right)
    ]
    return _truth(test(*codes), np.any([factor.missing for factor in factors], axis=0))


def _connect(decisive: bool, left: Any, right: Any) -> Any:
    """R's ``|`` (decided by a true side) and ``&`` (by a false one), which can be known despite an NA."""
    left, right = _floats(left), _floats(right)
    decided = (~np.isnan(left) & ((left != 0) == decisive)) | (~np.isnan(right) & ((right != 0) == decisive))
    return _truth(decided == decisive, ~decided & (np.isnan(left) | np.isnan(right)))


def _is_in(value: Any, choices: Any) -> Any:
    """Unlike in R a missing value stays missing, so that it is not quietly counted as "no"."""
    choices = choices if isinstance(choices, list) else [choices]
    if isinstance(value, Factor):
        codes = [at for at, level in enumerate(value.levels) if level in map(label, choices)]
        if not codes:
            _level(value, choices[0])  # raises, naming the levels
        return _truth(np.isin(value.codes, codes), value.missing)
    return _truth(np.isin(value.values, _floats(choices)), value.missing)


def _if_else(test: Any, yes: Any, no: Any) -> Any:
    test = _floats(test)
    if not any(isinstance(side, Factor | str) for side in (yes, no)):
        return _wrap(np.where(np.isnan(test), np.nan, np.where(test != 0, _floats(yes), _floats(no))))
    first, second = (
        as_factor(side) if isinstance(side, Factor | Numbers) else Factor(np.array(-(side is None)), (label(side),))
        for side in (yes, no)
    )
    levels = list(dict.fromkeys(first.levels + second.levels))
    codes = np.where(test != 0, first.with_levels(levels).codes, second.with_levels(levels).codes)
    return as_factor(text_factor(np.where(np.isnan(test), -1, codes), levels))


def _factor(value: Any, levels: Any = None, labels: Any = None, ordered: bool = False) -> Factor:
    factor = as_factor(value).used()
    if levels is not None:
        factor = factor.with_levels([label(level) for level in (levels if isinstance(levels, list) else [levels])])
    if labels is not None:
        if len(labels) != len(factor.levels):
            raise ValueError("labels must have one entry for each level")
        factor = replace(factor, levels=tuple(map(label, labels))).with_levels(list(dict.fromkeys(map(label, labels))))
    return replace(factor, is_ordered=ordered or factor.is_ordered)


def _relevel(value: Any, ref: Any) -> Factor:
    factor = as_factor(value)
    is_position = isinstance(ref, float) and isinstance(value, Factor)
    first = factor.levels[int(ref) - 1 if is_position else _level(factor, ref)]
    return factor.with_levels(list(dict.fromkeys([first, *factor.levels])))


def _cut(value: Any, breaks: Any, labels: Any = None, right: bool = True, include_lowest: bool = False) -> Factor:
    import pandas as pd

    bins = breaks if isinstance(breaks, list) else int(breaks)
    cut = pd.cut(_floats(value), bins, right=right, labels=labels, include_lowest=include_lowest)
    return Factor(cut.codes.astype(np.int64), tuple(map(label, cut.categories)), is_ordered=True)


def _as_numeric(value: Any) -> Numbers:
    if not isinstance(value, Factor):
        return Numbers(_floats(value))
    numbers = [float(level) for level in value.levels] if value.is_text else range(1, len(value.levels) + 1)
    return Numbers(np.array([*numbers, np.nan])[value.codes])


def _surv(*parts: Any, time: Any = None, time2: Any = None, event: Any = None) -> Surv:
    given = [part for part in (time, *parts, time2, event) if part is not None]
    if len(given) not in (2, 3) or not all(isinstance(part, Numbers | Factor) for part in given):
        raise ValueError("write Surv(time, status) or Surv(entry, exit, status)")
    return Surv(tuple(given))


def _from_formulaic(name: str, x: Any, *arguments: Any, **named: Any) -> Any:
    from formulaic.transforms import TRANSFORMS

    def whole(value: Any) -> Any:
        return int(value) if isinstance(value, float) and value.is_integer() else value

    result = TRANSFORMS[name](
        x, *map(whole, arguments), **{key: whole(value) for key, value in named.items()}, _state={}
    )
    return np.column_stack(list(result.values())) if isinstance(result, dict) else result


_LEARNED = {
    **{name: _on_present(partial(_from_formulaic, name)) for name in ("poly", "cr", "scale", "center")},
    **{name: _summary(getattr(np, name)) for name in ("mean", "median", "min", "max")},
    "bs": _on_present(b_spline),
    "ns": _on_present(natural_spline),
    "sd": _summary(partial(np.std, ddof=1)),
    "quantile": _summary(lambda x, probs: np.quantile(x, probs)),
    "cut": _cut,
}
LEARNS_FROM_DATA = frozenset(_LEARNED)
_AS_IN_NUMPY = ("exp", "expm1", "log1p", "log2", "log10", "sqrt", "abs", "sign", "floor", "sin", "cos", "tan")
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in _AS_IN_NUMPY},
    "+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power, "%%": np.mod,
    "%/%": np.floor_divide, "unary -": np.negative, "unary +": np.positive, "ceiling": np.ceil,
    "log": lambda x, base=np.e: np.log(x) / np.log(base),
    "round": lambda x, digits=0: np.round(x, int(digits)),
    "pmin": lambda *xs: reduce(np.minimum, xs),
    "pmax": lambda *xs: reduce(np.maximum, xs),
}  # fmt: skip
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **_LEARNED,
    **{name: _numeric(function) for name, function in _ARITHMETIC.items()},
    **{name: partial(_compare, test) for name, test in _COMPARISONS.items()},
    **dict.fromkeys(("factor", "as.factor", "C"), _factor),
    **dict.fromkeys(("as.numeric", "as.double"), _as_numeric),
    "as.integer": lambda value: Numbers(np.trunc(_as_numeric(value).values)),
    "ordered": partial(_factor, ordered=True),
    "I": lambda value: value,
    "c": lambda *items: [part for item in items for part in (item if isinstance(item, list) else [item])],
    ":": lambda first, last: np.linspace(first, last, int(abs(last - first)) + 1).tolist(),
    "|": partial(_connect, True),
    "&": partial(_connect, False),
    "unary !": lambda value: _truth(_floats(value) == 0, np.isnan(_floats(value))),
    "%in%": _is_in,
    "is.na": lambda value: _wrap(value.missing, is_logical=True),
    "ifelse": _if_else,
    "relevel": _relevel,
    "Surv": _surv,
}
