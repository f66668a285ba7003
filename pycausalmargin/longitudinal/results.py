"""`OverTimeFit` and `StrategyFit`: views of the records of a study over time."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pycausalmargin.core.arrays import Matrix, Vector
from pycausalmargin.core.errors import CausalMarginWarning, UnsupportedError, collect
from pycausalmargin.core.options import check_choice
from pycausalmargin.core.progress import running
from pycausalmargin.longitudinal import plots, summary, tables
from pycausalmargin.longitudinal.checks import count_followers
from pycausalmargin.longitudinal.options import StrategyOptions
from pycausalmargin.longitudinal.record import OverTimeRecord
from pycausalmargin.longitudinal.rules import read_strategies
from pycausalmargin.longitudinal.strategies import StrategyRecord, estimate_strategies, periods_ending
from pycausalmargin.report.chart import Chart
from pycausalmargin.report.document import Document, Renders, Table, Text
from pycausalmargin.report.drawing import draw
from pycausalmargin.report.outcome_tables import as_vector
from pycausalmargin.report.summary import effects_table, warning_blocks
from pycausalmargin.results.estimates import Estimates


class _OverTime(Estimates):
    """What both results show of the people and their weights. ``index`` is that of the user's data."""

    def __init__(self, record: OverTimeRecord, index: pd.Index, warnings: tuple[CausalMarginWarning, ...]) -> None:
        self.record, self.index, self.warnings = record, index, list(warnings)
        self.intervals, self.scale = record.intervals, record.scale

    @property
    def nobs(self) -> int:
        """The number of people."""
        return self.record.panel.periods.n_people

    def glance(self) -> Table:
        """One row that describes the fit."""
        panel = self.record.panel
        counts = {"nobs": self.nobs, "n_periods": panel.periods.n_periods, "n_person_periods": len(panel.rows)}
        return Table.of([{"measure": self.measure, **counts, "n_censored": int(panel.lost.sum())}])

    def balance(self) -> Table:
        """Each confounder's balance in each period, among people with the same treatment in the period before."""
        return tables.balance_table(self.record)

    def periods(self) -> Table:
        """For each period: the people, treatments, censorings and events, and the distribution of the weights."""
        return tables.periods_table(self.record)

    def _charts(self) -> dict[str, Callable[[], Chart]]:
        return {"balance": lambda: plots.balance(self.record), "weights": lambda: plots.weights(self.record)}

    def plot_data(self, kind: str | None = None) -> Chart:
        """The plot as data."""
        charts = self._charts()
        return charts[check_choice("kind", kind or next(iter(charts)), charts)]()

    def plot(self, kind: str | None = None, ax: Any = None) -> Any:
        """Draw "balance", "weights", "followers" or "forest", or for strategies "incidence", and return the axes."""
        return draw(self.plot_data(kind), ax)


class OverTimeFit(_OverTime):
    """The result of `over_time`. Its effects are the coefficients of the marginal structural model."""

    def _by_data_row(self, values: Vector) -> Vector:
        """In wide data a person's row takes the value of their last period."""
        panel, spread = self.record.panel, np.zeros(len(self.index))
        rows = panel.periods.is_last if panel.is_wide else slice(None)
        spread[panel.rows[rows]] = values[rows]
        return spread

    @property
    def weights(self) -> pd.Series:
        """The weight of each row of the data, which is 0 if it is censored. They leave out the sampling weights."""
        return pd.Series(self._by_data_row(self.record.weights.total), self.index, name="weights")

    def weight_parts(self) -> pd.DataFrame:
        """For each row of the data: the treatment and censoring weights, and their product after any trimming."""
        weights = self.record.weights
        parts = {"treatment": weights.treatment, "censoring": weights.censoring, "weights": weights.total}
        return pd.DataFrame({name: self._by_data_row(values) for name, values in parts.items()}, self.index)

    def _followers(self, given: Mapping[str, Any] | None) -> tuple[list[str], tuple[str, ...], Matrix]:
        panel = self.record.panel
        strategies = read_strategies(given, panel)
        counts = np.array([count_followers(panel, self.record.weights, each) for each in strategies])
        return [each.name for each in strategies], panel.labels, counts

    def followers(self, strategies: Mapping[str, Any] | None = None) -> Table:
        """How many people still follow each strategy in each period; by default "never" and "always"."""
        return tables.followers_table(*self._followers(strategies))

    def strategies(
        self, strategies: Mapping[str, Any] | None = None,
        *, time: Any = None, measure: str | None = None, adjust: Any = "flexible", progress: bool | None = None,
    ) -> "StrategyFit":  # fmt: skip
        """Estimate the risk or mean had everyone followed each strategy, by sequentially doubly robust regression.

        Parameters
        ----------
        strategies : mapping, default {"never": 0, "always": 1}
            From names to rules. A rule is 0, 1, a condition such as ``"l < 0"``, or a list with one of those for each
            period. Each strategy is compared with the first.
        time : number or list
            For a time to event: the ends of the periods by which risks are compared.
        measure : {"difference", "ratio"}
            For risks, also "risk" and "risk_ratio".
        adjust : {"flexible", "linear"} or scikit-learn regressor
            The outcome model of each period.
        """
        options = StrategyOptions(time=time, measure=measure, adjust=adjust)
        with running(progress), collect() as found:
            estimated = estimate_strategies(self.record, strategies, options)
        return StrategyFit(self.record, self.index, (*self.warnings, *found), estimated)

    def summary(self, alpha: float = 0.05) -> Document:
        """The summary, which prints as text and has ``as_html``, ``as_latex`` and ``as_markdown``."""
        blocks: list[Renders] = [
            Text("Marginal structural model", "title"),
            summary.model_facts(self.record),
            effects_table(self.intervals, self.scale, alpha),
            summary.check_facts(self.record),
        ]
        return Document([*blocks, *warning_blocks(self.warnings)])

    def _charts(self) -> dict[str, Callable[[], Chart]]:
        return super()._charts() | {"followers": lambda: plots.followers(*self._followers(None))}


class StrategyFit(_OverTime):
    """The result of `OverTimeFit.strategies`. Its effects compare each strategy with the first."""

    def __init__(
        self,
        record: OverTimeRecord,
        index: pd.Index,
        warnings: tuple[CausalMarginWarning, ...],
        estimated: StrategyRecord,
    ) -> None:
        super().__init__(record, index, warnings)
        self.estimated, self.intervals, self.scale = estimated, estimated.intervals, estimated.scale

    def means(self, alpha: float = 0.05) -> Table:
        """Each strategy's mean outcome, or its risk by the fit's times."""
        times, asked = self.estimated.times, self.estimated.options.time
        places = periods_ending(times, np.array(asked), "") if asked else np.array([0])
        return tables.means_table(self.estimated, places, "mean", alpha)

    def risks(self, times: Any = None, *, alpha: float = 0.05) -> Table:
        """Each strategy's risk curve, which never falls; by default at all of its points."""
        ends = self.estimated.times
        if not len(ends):
            raise UnsupportedError(f"{self.record.panel.outcome.name} is a final outcome. Use means().")
        unknown = "is not on the curve. Give it to strategies(), in time=."
        places = np.arange(len(ends)) if times is None else periods_ending(ends, as_vector("times", times), unknown)
        return tables.means_table(self.estimated, places, "risk", alpha)

    def followers(self) -> Table:
        """How many people still follow each strategy in each period."""
        return tables.followers_table(self.estimated.names, self.record.panel.labels, self.estimated.followers)

    def summary(self, alpha: float = 0.05) -> Document:
        """The summary, which prints as text and has ``as_html``, ``as_latex`` and ``as_markdown``."""
        blocks: list[Renders] = [
            Text("Treatment strategies", "title"),
            summary.strategy_facts(self.record, self.estimated),
            summary.strategy_block(self.estimated, -1, alpha),
            effects_table(self.intervals, self.scale, alpha),
            summary.check_facts(self.record),
        ]
        return Document([*blocks, *warning_blocks(self.warnings)])

    def _charts(self) -> dict[str, Callable[[], Chart]]:
        record, estimated = self.record, self.estimated
        curves = {"incidence": lambda: plots.incidence(record, estimated)} if len(estimated.times) else {}
        following = {"followers": lambda: plots.followers(estimated.names, record.panel.labels, estimated.followers)}
        return curves | following | super()._charts()
