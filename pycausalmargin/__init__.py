"""Causal effects from observational data: ``att("y ~ treat | age + stage", data)``."""

from pycausalmargin import datasets
from pycausalmargin.api import atc, ate, ato, att, compare_methods, design, dose_response, estimate
from pycausalmargin.core.effect import Estimate
from pycausalmargin.core.errors import (
    BalanceWarning,
    CausalMarginError,
    CausalMarginWarning,
    ConvergenceError,
    DataError,
    DroppedTermWarning,
    FormulaError,
    InputError,
    MissingDataWarning,
    MissingExtraError,
    ModelWarning,
    OverlapError,
    OverlapWarning,
    SizeLimitError,
    UnsupportedError,
    WeightWarning,
)
from pycausalmargin.core.study import Study, Target
from pycausalmargin.core.weighting import Weighting
from pycausalmargin.longitudinal.api import over_time
from pycausalmargin.longitudinal.results import OverTimeFit, StrategyFit
from pycausalmargin.methods import (
    AIPW,
    ARB,
    BART,
    CBPS,
    CEM,
    CFR,
    DCB,
    GBM,
    IPW,
    METHODS,
    OTCI,
    OTW,
    SVM,
    Ebal,
    Energy,
    Full,
    Given,
    Method,
    Nearest,
    Optimal,
    Regression,
    Subclass,
    Unadjusted,
)
from pycausalmargin.overlap import Crump, Margin, Tree
from pycausalmargin.report.document import Table
from pycausalmargin.results.containers import PooledFit, SubgroupFits
from pycausalmargin.results.design import Design
from pycausalmargin.results.fit import Fit
from pycausalmargin.results.pooled import PooledDesign
from pycausalmargin.results.saving import load

__version__ = "0.3.0"

__all__ = [
    "AIPW",
    "ARB",
    "BART",
    "CBPS",
    "CEM",
    "CFR",
    "DCB",
    "GBM",
    "IPW",
    "METHODS",
    "OTCI",
    "OTW",
    "SVM",
    "BalanceWarning",
    "CausalMarginError",
    "CausalMarginWarning",
    "ConvergenceError",
    "Crump",
    "DataError",
    "Design",
    "DroppedTermWarning",
    "Ebal",
    "Energy",
    "Estimate",
    "Fit",
    "FormulaError",
    "Full",
    "Given",
    "InputError",
    "Margin",
    "Method",
    "MissingDataWarning",
    "MissingExtraError",
    "ModelWarning",
    "Nearest",
    "Optimal",
    "OverTimeFit",
    "OverlapError",
    "OverlapWarning",
    "PooledDesign",
    "PooledFit",
    "Regression",
    "SizeLimitError",
    "StrategyFit",
    "Study",
    "Subclass",
    "SubgroupFits",
    "Table",
    "Target",
    "Tree",
    "Unadjusted",
    "UnsupportedError",
    "WeightWarning",
    "Weighting",
    "atc",
    "ate",
    "ato",
    "att",
    "compare_methods",
    "datasets",
    "design",
    "dose_response",
    "estimate",
    "load",
    "over_time",
]  # fmt: skip
