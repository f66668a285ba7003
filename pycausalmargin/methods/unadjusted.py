"""No adjustment."""

from dataclasses import dataclass
from typing import ClassVar

from pycausalmargin.methods.base import ALL_TREATMENTS, Method


@dataclass(frozen=True, kw_only=True)
class Unadjusted(Method):
    """The crude comparison, with equal weights."""

    name: ClassVar = "unadjusted"
    title: ClassVar = "no adjustment"
    treatments: ClassVar = ALL_TREATMENTS
    needs_covariates: ClassVar = False
    has_weights: ClassVar = False
