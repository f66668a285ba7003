"""What results made of several members share: their agreement, their warnings and their one-row descriptions."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import pandas as pd

from pycausalmargin.core.errors import DataError, UnsupportedError, listing
from pycausalmargin.report.document import Table

_OPENING_WORDS = 2  # warnings of one class that open with the same words are of one kind


def refuse_unlike(names: Mapping[str, Sequence[str]]) -> None:
    """The members must have the same effects or comparisons, whose ``names`` are given."""
    first = next(iter(names))
    for member, own in names.items():
        if list(own) != list(names[first]):
            raise DataError(f"{member} has the effects {listing(own)}, unlike {first}. The arms must agree.")


def _kind(warning: Warning) -> tuple[Any, ...]:
    """Figures differ between members, and so may any list of variables, which comes later in the text."""
    text = re.sub(r"\A(?:Imputation \d+: )?(?:[^:]+ vs [^:]+: )?", "", str(warning))
    return type(warning), *re.findall(r"[^\W\d]\w*", text)[:_OPENING_WORDS]


def merged_warnings(members: Mapping[str, Any], *, by_name: bool) -> list[Warning]:
    """Those that all members share, then each other kind as the first member gave it, with the others that did."""
    shared = set.intersection(*({str(warning) for warning in member.warnings} for member in members.values()))
    merged = [warning for warning in next(iter(members.values())).warnings if str(warning) in shared]
    by_kind: dict[tuple[Any, ...], dict[str, list[Warning]]] = {}
    for name, member in members.items():
        for warning in (warning for warning in member.warnings if str(warning) not in shared):
            by_kind.setdefault(_kind(warning), {}).setdefault(name, []).append(warning)
    for given in by_kind.values():
        first, *others = given
        texts = [f"{first}: {warning}" for warning in given[first]]
        if others:
            where = "; ".join(others) if by_name else f"{len(others)} more of the {len(members)} imputations"
            texts[-1] += f" Likewise in {where}."
        merged += map(type(given[first][0]), texts)
    return merged


def refuse_effect_by(several: Any, terms: str, comparison: str | None = None) -> NoReturn:
    """Refuse: the projection belongs to one fit."""
    raise UnsupportedError("effect_by() serves a single fit. Call it on each member of .fits.")


def glances(members: Mapping[str, Any]) -> Table:
    """One row for each member."""
    return Table.of(pd.concat([fit.glance().iloc[:1] for fit in members.values()]).set_axis(list(members)))
