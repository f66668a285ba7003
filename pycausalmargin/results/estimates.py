"""The statsmodels-like face that every kind of fit shares."""

from typing import Any

import numpy as np
import pandas as pd

from pycausalmargin.core.effect import RATIO_MEASURES
from pycausalmargin.core.errors import InputError
from pycausalmargin.inference.wald import Wald
from pycausalmargin.report.document import Document, Table


def tidy_table(wald: Wald, alpha: float) -> Table:
    """One row for each effect, with broom's columns."""
    low, high = wald.limits(alpha).T
    columns = {
        "term": list(wald.names),
        "estimate": wald.params,
        "std_error": wald.errors,
        "statistic": wald.statistics,
    }
    return Table.of(columns | {"p_value": wald.pvalues, "conf_low": low, "conf_high": high})


class Summarised:
    """Displays as its summary."""

    def summary(self) -> Document:
        """The summary, which prints as text and has ``as_html``, ``as_latex`` and ``as_markdown``."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.summary().as_text()

    def _repr_html_(self) -> str:
        return self.summary().as_html()


class Estimates(Summarised):
    """Effects with their covariance. Ratios are on the log scale."""

    _wald: Wald
    _label: str
    measure: str

    def _series(self, values: Any) -> pd.Series:
        return pd.Series(values, list(self._wald.names), dtype=float)

    @property
    def params(self) -> pd.Series:
        """The effects, one for each contrast."""
        return self._series(self._wald.params)

    @property
    def bse(self) -> pd.Series:
        """Their standard errors."""
        return self._series(self._wald.errors)

    @property
    def tvalues(self) -> pd.Series:
        """The effects in standard errors."""
        return self._series(self._wald.statistics)

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p-values."""
        return self._series(self._wald.pvalues)

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Lower and upper limits, in columns 0 and 1."""
        return pd.DataFrame(self._wald.limits(alpha), list(self._wald.names))

    def cov_params(self) -> pd.DataFrame:
        """The covariance of all effects."""
        return pd.DataFrame(self._wald.cov, list(self._wald.names), list(self._wald.names), copy=True)

    def tidy(self, alpha: float = 0.05, *, exponentiate: bool = False) -> Table:
        """One row for each effect. ``exponentiate`` turns log ratios and their limits into ratios."""
        table = tidy_table(self._wald, alpha)
        if exponentiate:
            if self.measure not in RATIO_MEASURES:
                raise InputError(f"exponentiate is for ratios, and this fit's measure is {self.measure!r}.")
            table[["estimate", "conf_low", "conf_high"]] = np.exp(table[["estimate", "conf_low", "conf_high"]])
        return table

    def _forest(self, ax: Any = None) -> Any:
        from pycausalmargin.report.effect_plots import forest

        return forest(self._wald.names, self._wald.params, self._wald.limits(0.05), self.measure, self._label, ax)
