"""From a user's names and loose options to the objects that the stages take."""

from dataclasses import dataclass, replace
from typing import Any

from pycausalmargin.core.effect import MEASURES, Analysis
from pycausalmargin.core.errors import InputError, UnsupportedError
from pycausalmargin.core.options import Options, check_choice, check_count, check_flag, check_known, option
from pycausalmargin.core.study import Study
from pycausalmargin.methods import METHODS
from pycausalmargin.methods.base import Method
from pycausalmargin.overlap import RULES
from pycausalmargin.overlap.base import Overlap
from pycausalmargin.overlap.margin import Margin

_KINDS = {"binary": "two arms", "many": "many arms", "dose": "a dose"}


@dataclass(frozen=True, kw_only=True)
class Execution(Options):
    """How the work is run. None of it changes the result."""

    n_jobs: int | None = option(None, check_count, -64)
    progress: bool | None = option(None, check_flag)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.n_jobs == 0:
            raise InputError("n_jobs cannot be 0. Use 1 for one process, or -1 for all cores.")


@dataclass(frozen=True)
class Recipe:
    """An estimand, a method and an overlap rule. ``is_margin`` marks Ghosh's recipe, which has its own defaults."""

    estimand: str
    method: Method
    overlap: Overlap | None = None
    is_margin: bool = False

    @property
    def name(self) -> str:
        """The name that the user gives as ``method``."""
        return "margin" if self.is_margin else self.method.name

    def check_treatment(self, study: Study) -> None:
        """Refuse what the method or the rule does not declare, and say what they do support."""
        method = self.method
        if study.kind not in method.treatments or self.estimand not in method.estimands:
            raise self._unsupported(f"the {self.estimand} with {_KINDS[study.kind]}")
        if self.overlap and study.kind not in self.overlap.treatments:
            raise UnsupportedError(f'overlap="{self.overlap.name}" supports arms only. For a dose use "margin".')
        if (method.needs_covariates or self.overlap) and not study.covariates.columns:
            raise InputError(
                f'{self.name} needs a covariate that varies, as in "y ~ treat | age". For a crude comparison use '
                'method="unadjusted".'
            )

    def _unsupported(self, what: str) -> UnsupportedError:
        method = self.method
        return UnsupportedError(
            f"{self.name} does not support {what}. It supports the estimands {', '.join(sorted(method.estimands))}; "
            f"{', '.join(text for kind, text in _KINDS.items() if kind in method.treatments)}; and "
            f"{', '.join(kind for kind in MEASURES if kind in method.outcomes)} outcomes."
        )

    def resolve(self, analysis: Analysis, study: Study) -> Analysis:
        """Fill in the defaults of the outcome stage, and refuse options that would be ignored."""
        outcome, method = study.observed, self.method
        if outcome.kind not in method.outcomes:
            raise self._unsupported(f"a {outcome.kind} outcome")
        measure = analysis.measure or MEASURES[outcome.kind][0]
        if measure not in MEASURES[outcome.kind]:
            offered = ", ".join(map(repr, MEASURES[outcome.kind]))
            raise UnsupportedError(
                f"{outcome.name} is a {outcome.kind} outcome, which supports the measures {offered}."
            )
        if (analysis.time is None) == (measure in ("rmst", "survival")):
            raise InputError('time= goes with measure="rmst" or "survival", and each of those needs it.')
        if measure != "hazard_ratio" and (analysis.hazard or analysis.strata):
            raise InputError("hazard= and strata= apply only to a hazard ratio.")
        if method.has_own_model and analysis.adjust not in (None, method.adjust):
            raise UnsupportedError(f"{method.name} has its own outcome model, so it does not support adjust=.")
        if analysis.cov_type == "bootstrap" and method.bootstrap is None:
            raise UnsupportedError(f"{method.name} cannot be refitted, so it does not support the bootstrap.")
        is_corrected = self.is_margin or (method.name == "gbm" and study.kind == "dose")
        adjust = analysis.adjust or ("flexible" if is_corrected else method.adjust)
        if measure == "hazard_ratio":
            return self._resolve_hazard(replace(analysis, measure=measure), study, adjust)
        if outcome.entry is not None and adjust != "none":
            if analysis.adjust or method.has_own_model:
                raise UnsupportedError('With delayed entry, survival and rmst support only adjust="none".')
            adjust = "none"
        return replace(analysis, measure=measure, adjust=adjust)

    def _resolve_hazard(self, analysis: Analysis, study: Study, usual: str) -> Analysis:
        adjust = analysis.adjust or ("none" if usual == "none" else "linear")
        if study.kind == "dose":
            hazard = analysis.hazard or ("marginal" if adjust == "none" else "conditional")
            if hazard == "marginal" and analysis.adjust not in (None, "none"):
                raise UnsupportedError('For a dose, hazard="marginal" supports only adjust="none".')
        else:
            hazard = analysis.hazard or ("within_sets" if self.is_margin else self.method.hazard)
        if self.method.has_own_model and hazard != self.method.hazard:
            raise UnsupportedError(f'{self.name} supports only hazard="{self.method.hazard}".')
        if hazard == "conditional":
            if analysis.adjust == "none":
                raise InputError('hazard="conditional" adjusts for the covariates, so it cannot go with adjust="none".')
            adjust = analysis.adjust or "linear"
        elif hazard == "within_sets" or study.kind == "dose":
            adjust = analysis.adjust or "none"
        return replace(analysis, hazard=hazard, adjust=adjust)


def make_recipe(
    estimand: str, method: Any, overlap: Any, options: dict[str, Any], *, is_dose: bool, known: tuple[str, ...]
) -> Recipe:
    """Build the method from its name and ``options``. ``known`` lists the call's other options, for messages."""
    if overlap is not None and not isinstance(overlap, Overlap):
        overlap = RULES[check_choice("overlap", overlap, RULES)]()
    if method is None:
        method = "gbm" if is_dose else "ipw" if estimand == "ATO" else "otci"
    if isinstance(method, Method):
        check_known(options, (*method.option_names(), *known), f"The call with {type(method).__name__}(...)")
        return Recipe(estimand, replace(method, **options), overlap)
    if isinstance(method, type) and issubclass(method, Method):
        name, kind = method.name, method
    else:
        name = check_choice("method", method, ("margin", *METHODS))
        kind = METHODS[name if name != "margin" else "gbm" if is_dose else "full"]
    if name == "margin":
        if overlap is not None and not isinstance(overlap, Margin):
            raise InputError(f'method="margin" has its own overlap rule. Use method="{kind.name}" with {overlap.name}.')
        if misplaced := [key for key in options if key in Margin.option_names()]:
            raise InputError(f"Give {misplaced[0]} to the margin itself: overlap=cm.Margin({misplaced[0]}=...).")
        overlap = overlap or Margin()
    check_known(options, (*kind.option_names(), *known), f'method="{name}"')
    return Recipe(estimand, kind(**options), overlap, name == "margin")
