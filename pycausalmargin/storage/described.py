"""Methods and rules by their names and options, and users' own code by its description."""

from dataclasses import MISSING, fields
from typing import Any, NoReturn

from pycausalmargin.core.errors import UnsupportedError
from pycausalmargin.core.options import Options
from pycausalmargin.methods import METHODS
from pycausalmargin.methods.base import Method
from pycausalmargin.methods.calibrated_full import CalibratedFull
from pycausalmargin.overlap import RULES
from pycausalmargin.overlap.base import Overlap

_STAGES: dict[str, tuple[Any, Any]] = {
    "method": (Method, {**METHODS, "calibrated_full": CalibratedFull}),
    "rule": (Overlap, dict(RULES)),
}
_DECLARATIONS = (
    "name", "title", "reference", "estimands", "treatments", "outcomes", "adjust", "dose_adjust", "hazard",
    "needs_covariates", "has_weights", "has_own_model", "uses_outcome", "pairwise", "breaks_ties", "bootstrap",
)  # fmt: skip


class Described:
    """Stands for a user's estimator, function, method or rule. It prints as that did, and refuses to run."""

    text: str
    remake: tuple[Any, tuple[Any, ...]]

    def __repr__(self) -> str:
        return self.text

    def __reduce__(self) -> Any:
        return self.remake

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise UnsupportedError(
            f"This would refit {self.text}, of which a saved result keeps only the description. Run the analysis again."
        )

    __call__ = fit = predict = predict_proba = get_params = __sklearn_clone__ = __sklearn_tags__ = _refuse


def description(name: str, text: str) -> Described:
    """Its class has the name of the original's."""
    return type(name, (Described,), {"text": text, "remake": (description, (name, text))})()


def options_of(options: Options) -> dict[str, Any]:
    """All of them, so that no later default changes what a record says."""
    return {name: getattr(options, name) for name in options.option_names()}


def with_options(of: Any, /, **options: Any) -> Any:
    """Options that were valid when they were stored are not checked again."""
    restored = object.__new__(of)
    for item in fields(of):
        default = item.default_factory() if item.default_factory is not MISSING else item.default
        object.__setattr__(restored, item.name, options.pop(item.name, default))
    if options:
        raise KeyError(f"the option {next(iter(options))} of {of.__name__}")
    return restored


def stage_parts(role: str, stage: Any) -> dict[str, Any]:
    """A registered method or rule by its name. Any other also needs what its class declares."""
    for name, registered in _STAGES[role][1].items():
        if registered is type(stage):
            return {"name": name, "options": options_of(stage)}
    declared = {name: getattr(stage, name) for name in _DECLARATIONS if hasattr(stage, name)}
    declared = {name: sorted(own) if isinstance(own, frozenset | set) else own for name, own in declared.items()}
    declared["has_estimate"] = role == "method" and type(stage).estimate is not Method.estimate
    return {"name": type(stage).__name__, "options": stage.described(), "declared": declared}


def stage(role: str, name: str, options: Any, declared: dict[str, Any] | None = None) -> Any:
    """The method or rule. A user's own comes back with its declarations, and with hooks that refuse."""
    base, registered = _STAGES[role]
    if declared is None:
        return with_options(registered[name], **options)
    members = {key: declared[key] for key in _DECLARATIONS if key in declared}
    members = {key: frozenset(own) if isinstance(own, list) else own for key, own in members.items()}
    members |= dict.fromkeys(("weigh", "select", *["estimate"] * declared["has_estimate"]), Described._refuse)
    members |= {"text": f"{name}({options})", "remake": (stage, (role, name, options, declared))}
    return type(name, (Described, base), members | {"described": lambda _: options})()
