"""Treatments that change over time: marginal structural models, and the effects of strategies."""

from pycausalmargin.longitudinal import stored  # noqa: F401  (fills the table of kinds)
