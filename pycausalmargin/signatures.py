"""The signatures of the public functions, for `help`, editors and type checkers.

Five functions share one, and the options are checked where they are used, so they are spelled out here alone.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Protocol, TypeAlias, TypeVar, get_overloads, overload

from pycausalmargin.methods.base import Method
from pycausalmargin.overlap.base import Overlap
from pycausalmargin.results.comparison import MethodTable
from pycausalmargin.results.containers import PooledFit, SubgroupFits
from pycausalmargin.results.design import Design
from pycausalmargin.results.fit import Fit
from pycausalmargin.results.pooled import PooledDesign

_Declared = TypeVar("_Declared", bound=Callable[..., Any])


class Learner(Protocol):
    """A scikit-learn estimator."""

    fit: Callable[..., Any]
    predict: Callable[..., Any]


Imputations: TypeAlias = list[Any] | tuple[Any, ...]
Estimand: TypeAlias = Literal["ATT", "ATC", "ATE", "ATO", "dose"]
Rule: TypeAlias = Literal["margin", "crump", "tree"] | Overlap
Missing: TypeAlias = Literal["drop", "raise", "indicator", "weight"]
Adjust: TypeAlias = Literal["none", "linear", "flexible"] | Learner
Measure: TypeAlias = Literal[
    "difference", "ratio", "odds_ratio", "hazard_ratio", "rmst", "survival", "risk", "risk_ratio", "rate_ratio",
    "rate_difference",
]  # fmt: skip
Hazard: TypeAlias = Literal["marginal", "conditional", "within_sets", "subdistribution"]
CovType: TypeAlias = Literal["HC0", "CR1", "model", "bootstrap"]
Columns: TypeAlias = str | Sequence[str]


def declared_as(declaration: _Declared) -> Callable[[Callable[..., Any]], _Declared]:
    """Give a function the declaration's last signature, and add the declaration's docstring to its own."""
    overloads = get_overloads(declaration)

    def declare(function: Any) -> Any:
        function.__signature__ = inspect.signature(overloads[-1] if overloads else declaration)
        function.__doc__ = f"{inspect.getdoc(function)}\n\n{inspect.getdoc(declaration)}"
        return function

    return declare


# fmt: off
@overload
def analysis(  # type: ignore[overload-overlap]
    formula: Any, data: Any, method: str | Method | None = None, *, by: Columns, **options: Any
) -> SubgroupFits: ...
@overload
def analysis(  # type: ignore[overload-overlap]
    formula: Any, data: Imputations, method: str | Method | None = None, **options: Any
) -> PooledFit: ...
@overload
def analysis(
    formula: Any, data: Any, method: str | Method | None = None, *, overlap: Rule | None = None,
    treated: Any = None, reference: Any = None, sampling_weights: str | None = None, cluster: str | None = None,
    survey_strata: str | None = None, id: str | None = None, by: Columns | None = None, missing: Missing = "drop",
    labels: Mapping[str, str] | None = None, trim: float | None = None, adjust: Adjust | None = None,
    measure: Measure | None = None, time: float | Sequence[float] | None = None, exposure: str | None = None,
    cause: Any = None, censoring: str | None = None, hazard: Hazard | None = None,
    ties: Literal["efron", "breslow"] | None = None, strata: Columns | None = None, cov_type: CovType | None = None,
    n_boot: int = 500, seed: int = 0, n_jobs: int | None = None, progress: bool | None = None, **method_options: Any,
) -> Fit: ...
def analysis(*arguments: Any, **options: Any) -> Any:
    """An option that does not apply to the method or the outcome is refused.

    Parameters
    ----------
    formula : str
        ``"outcome ~ treatment | covariates"``, in R's syntax.
    data : data frame, dict of columns, or list of them
        pandas, polars, Arrow, or R through rpy2. A list holds imputed data sets, which are pooled.
    method : str or Method, optional
        A name such as "ipw" or "nearest", or an object such as ``OTCI(alpha=0.7)``.
    overlap : {"margin", "crump", "tree"} or Margin, Crump, Tree, optional
        Keeps only the rows where the arms overlap, which changes the population.
    treated, reference : optional
        The level that is the treatment, and the level that the others are compared with.
    sampling_weights, cluster, survey_strata : str, optional
        The columns of the sampling design.
    id : str, optional
        The column that names a person who has several rows.
    by : str or list of str, optional
        Columns that define subgroups, each of which is analysed on its own.
    missing : {"drop", "raise", "indicator", "weight"}
        Drop incomplete rows, refuse them, keep those that lack only covariates, or weigh for missing outcomes.
    labels : mapping, optional
        Column names to the names that tables, plots and the report show.
    trim : float, optional
        Caps each arm's weights at this quantile.
    adjust : {"none", "linear", "flexible"} or scikit-learn estimator, optional
        The outcome model that corrects the weighted estimate. The default depends on the method.
    measure : str, optional
        "difference", "ratio" or "odds_ratio" of means; "rate_ratio" or "rate_difference" with ``exposure``; for a
        survival outcome "hazard_ratio", or "risk", "risk_ratio", "survival" or "rmst" at ``time``.
    time : float or list of float, optional
        When risks or survival are compared, or where the restricted mean ends.
    exposure : str, optional
        The column of person-time for a count.
    cause : optional
        The status of the event of interest, among competing causes.
    censoring : {"independent", "covariates"} or one-sided formula, optional
        What censoring may depend on. The default is "covariates" where there is an outcome model.
    hazard : {"marginal", "conditional", "within_sets", "subdistribution"}, optional
        The kind of hazard ratio.
    ties : {"efron", "breslow"}, optional
        How a hazard ratio treats tied event times. The default is Efron's method.
    strata : str or list of str, optional
        Columns whose levels each have a baseline hazard.
    cov_type : {"HC0", "CR1", "model", "bootstrap"}, optional
        The default is the method's own valid variance.
    n_boot : int
        The number of resamples of the bootstrap.
    seed : int
        For folds and resamples, so that a call repeats exactly.
    n_jobs, progress : optional
        The number of joblib's workers, and whether to show progress. Neither changes the result.
    **method_options
        The method's own: ``method="otci", alpha=0.7`` is ``method=OTCI(alpha=0.7)``.

    Returns
    -------
    Fit
        Or a `PooledFit` for imputed data sets, or `SubgroupFits` with ``by``.
    """


@overload
def design(  # type: ignore[overload-overlap]
    formula: Any, data: Imputations, estimand: Estimand = "ATT", method: str | Method | None = None, **options: Any
) -> PooledDesign: ...
@overload
def design(
    formula: Any, data: Any, estimand: Estimand = "ATT", method: str | Method | None = None, *,
    overlap: Rule | None = None, treated: Any = None, reference: Any = None, sampling_weights: str | None = None,
    cluster: str | None = None, survey_strata: str | None = None, id: str | None = None, missing: Missing = "drop",
    labels: Mapping[str, str] | None = None, trim: float | None = None, seed: int = 0, n_jobs: int | None = None,
    progress: bool | None = None, **method_options: Any,
) -> Design: ...
def design(*arguments: Any, **options: Any) -> Any:
    """The options are those of `att`. It returns a `Design`, or a `PooledDesign` for imputed data sets."""


@overload
def estimate(design: PooledDesign, outcome: Any, **options: Any) -> PooledFit: ...
@overload
def estimate(
    design: Design, outcome: Any, *, adjust: Adjust | None = None, measure: Measure | None = None,
    time: float | Sequence[float] | None = None, exposure: str | None = None, cause: Any = None,
    censoring: str | None = None, hazard: Hazard | None = None, ties: Literal["efron", "breslow"] | None = None,
    strata: Columns | None = None, cov_type: CovType | None = None, n_boot: int = 500, n_jobs: int | None = None,
    progress: bool | None = None,
) -> Fit: ...
def estimate(*arguments: Any, **options: Any) -> Any:
    """The options are those of `att`."""


def comparison(  # type: ignore[empty-body]
    formula: Any, data: Any, estimand: Estimand = "ATT", methods: Sequence[str | Method] | None = None, *,
    overlap: Rule | None = None, treated: Any = None, reference: Any = None, sampling_weights: str | None = None,
    cluster: str | None = None, survey_strata: str | None = None, id: str | None = None, missing: Missing = "drop",
    labels: Mapping[str, str] | None = None, trim: float | None = None, adjust: Adjust | None = None,
    measure: Measure | None = None, time: float | Sequence[float] | None = None, exposure: str | None = None,
    cause: Any = None, censoring: str | None = None, hazard: Hazard | None = None,
    ties: Literal["efron", "breslow"] | None = None, strata: Columns | None = None, cov_type: CovType | None = None,
    n_boot: int = 500, seed: int = 0, n_jobs: int | None = None, progress: bool | None = None,
) -> MethodTable:
    """The options are those of `att`. Give a method's own in its object."""
# fmt: on
