"""How the effects of a fit are shown."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Scale:
    """The measure's ``name``, what it is in words, and whether the estimates are logs of ratios."""

    name: str
    wording: str
    is_ratio: bool
