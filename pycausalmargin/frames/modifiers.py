"""The terms on which ``effect_by`` projects an effect. They are functions of the formula's covariates."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from pycausalmargin.core.arrays import Index, Matrix, Vector, gram
from pycausalmargin.core.covariates import independent_columns
from pycausalmargin.core.errors import DataError, FormulaError, listing
from pycausalmargin.frames.algebra import expand
from pycausalmargin.frames.dataset import Dataset
from pycausalmargin.frames.functions import evaluate
from pycausalmargin.frames.matrix import build_covariates, check_covariate
from pycausalmargin.frames.syntax import parse, tokenize
from pycausalmargin.frames.values import Factor, Numbers, as_factor

_MOST_COLUMNS = 100  # each has an influence value for every row
_GRID = np.linspace(0.025, 0.975, 39)  # quantiles of the target population
_MOST_LEVELS = 2  # of a number that is shown as categories


@dataclass(frozen=True, eq=False)
class Profile:
    """The terms' averages over the population, with one covariate set to each of its ``values`` in turn."""

    values: Vector | list[str]
    averages: Matrix


@dataclass(frozen=True, eq=False)
class Modifiers:
    """Evaluated terms. ``columns`` holds the data's columns that they read, and ``inputs`` those of each variable."""

    terms: list[tuple[str, ...]]
    variables: Mapping[str, Any]
    inputs: Mapping[str, set[str]]
    columns: Mapping[str, Any]
    population: Vector

    @classmethod
    def of(cls, text: object, dataset: Dataset, rows: Index, population: Vector) -> "Modifiers":
        """Evaluate the right-hand side of a formula on some rows of the study."""
        if not isinstance(text, str) or any(token.text in (".", "|") for token in tokenize(text)):
            raise FormulaError(f'Name the terms as text, like "ns(age, 3) + sex", not {text!r}.')
        source, positions, used = dataset.source, dataset.rows[rows], dict[str, Any]()
        known = {name: own for v in dataset.model.variables for name, own in source.ingredients(v).items()}

        def column(name: str) -> Any:
            if name not in known:
                raise FormulaError(
                    f"{name} is not among the fit's covariates ({listing(known)}). An effect can be projected only "
                    "on what was adjusted for, so add it to the formula."
                )
            used[name] = value = known[name].take(positions)
            return value.as_typed() if isinstance(value, Numbers) else value

        terms, variables = list(expand(text.strip().removeprefix("~"), ())[0]), {}
        for variable in dict.fromkeys(variable for term in terms for variable in term):
            value: Any = evaluate(parse(variable), column)
            if not isinstance(value, Numbers | Factor):
                raise FormulaError(f"{variable} is not a covariate.")
            if missing := int(np.count_nonzero(value.missing)):
                raise DataError(f"{variable} is missing in {missing:,} of the rows used, so their effect has no place.")
            variables[variable] = check_covariate(value, variable, is_dotted=False)
        inputs = {variable: parse(variable).names() & set(used) for variable in variables}
        return cls(terms, variables, inputs, used, population)

    def _matrix(self, variables: Mapping[str, Any]) -> tuple[Matrix, Any]:
        built = build_covariates(self.terms, variables, len(self.population))
        if len(built.columns) > _MOST_COLUMNS:
            raise DataError(f"The terms make {len(built.columns):,} columns, past the limit of {_MOST_COLUMNS}.")
        return built.densified("effect_by").values, built.columns

    def basis(self) -> tuple[Matrix, list[str], Index]:
        """The columns that the population identifies, with their names and their places among all columns.

        As in R, it is a factor's first level that gives way to the intercept.
        """
        x, columns = self._matrix(self.variables)
        terms = list(dict.fromkeys(column.term for column in columns))
        order = np.array(
            sorted(range(len(columns)), key=lambda c: (terms.index(columns[c].term), -columns[c].position))
        )
        spread = np.ptp(x[self.population > 0], axis=0)
        centred = ((x - self.population @ x) * (spread > 0))[:, order.astype(int)]
        kept = sorted(order[independent_columns(gram(centred, self.population))], key=lambda c: columns[c].position)
        if not kept:
            raise DataError("The terms do not vary in the target population.")
        return x[:, kept], [columns[c].name for c in kept], np.array(kept)

    def profiles(self) -> Iterator[tuple[str, Profile]]:
        """One for each column of the data, unless a single variable mixes it with another."""
        for name, column in self.columns.items():
            own = [variable for variable, inputs in self.inputs.items() if name in inputs]
            if all(len(self.inputs[variable]) == 1 for variable in own):
                as_given = self.variables[own[0]]  # factor(stage) and cut(age, ...) show their own levels
                values, rows = self._examples(as_given if len(own) == 1 and isinstance(as_given, Factor) else column)
                copies = (np.full(len(self.population), row) for row in rows)
                changed = ({**self.variables, **{v: self.variables[v].take(at) for v in own}} for at in copies)
                yield name, Profile(values, np.array([self.population @ self._matrix(each)[0] for each in changed]))

    def _examples(self, column: Numbers | Factor) -> tuple[Vector | list[str], Index]:
        """The values to show, and a row of the population that has each."""
        inside = np.flatnonzero(self.population)
        if isinstance(column, Factor) or len(np.unique(column.values[inside])) <= _MOST_LEVELS:
            factor = as_factor(column.take(inside))
            codes, first = np.unique(factor.codes, return_index=True)
            return [factor.levels[code] for code in codes], inside[first]
        inside = inside[np.argsort(column.values[inside])]
        rows = inside[np.searchsorted(self.population[inside].cumsum(), _GRID)]
        values, first = np.unique(column.values[rows], return_index=True)
        return values, rows[first]
