"""What is wrong with the rows or the formulas is named."""

import numpy as np
import pandas as pd
import pytest
from over_time_studies import arguments, cohort

import pycausalmargin as cm


def spoiled(change, *, events=True):
    """Person 900 has four periods, and `change` edits those rows."""
    data = cohort(150, 4, 0, events=events)
    own = pd.DataFrame({"id": 900, "start": range(4), "v": 0, "x": 0.0, "l": 0.5, "a": 1, "lost": 0})
    own = own.assign(stop=own.start + 1.0, event=0) if events else own.assign(y=1.0)
    return pd.concat([data, change(own)]).sample(frac=1, random_state=0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.drop(index=1), r"has a gap between the periods \(0, 1\] and \(2, 3\]"),
        (lambda d: d.assign(stop=[1, 2.5, 3, 4]), r"has the overlapping periods \(1, 2.5\] and \(2, 3\]"),
        (lambda d: d.iloc[[0, 1, 1, 2, 3]], r"has duplicate rows for \(1, 2\]"),
        (lambda d: d.assign(stop=[1, 2, 3, 3]), "has the empty period"),
        (lambda d: d.assign(stop=[1, 2, 3, np.nan]), "has a row without a start or a stop"),
        (lambda d: d.assign(event=[0, 1, 0, 0]), "has rows after the event in period 2"),
        (lambda d: d.assign(lost=[0, 0, 1, 0]), "has rows after being censored in period 3"),
        (lambda d: d.assign(lost=[0, 0, 0, 1], event=[0, 0, 0, 1]), "both is censored and has the event"),
        (lambda d: d.assign(event=[0, 0, 0, np.nan]), "lacks the event indicator in period 4"),
        (lambda d: d.assign(l=[0, np.nan, 0, 0]), "lacks l in period 2"),
        (lambda d: d.assign(a=[0, np.nan, 0, 0]), "lacks a in period 2"),
    ],
)
def test_wrong_intervals_name_the_person(change, message):
    with pytest.raises(cm.DataError, match=f"person with id = 900 {message}"):
        cm.over_time(data=spoiled(change), **arguments(events=True))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.drop(index=2), "has a gap, with no row for start = 2"),
        (lambda d: d.drop(index=0), "has a gap, with no row for start = 0"),
        (lambda d: d.iloc[[0, 1, 1, 2, 3]], "has duplicate rows for start = 1"),
        (lambda d: d.drop(index=3), "has no rows after period 2"),
        (lambda d: d.assign(y=np.nan), "lacks y in period 3"),
    ],
)
def test_wrong_numbered_periods_name_the_person(change, message):
    with pytest.raises(cm.DataError, match=f"person with id = 900 {message}"):
        cm.over_time(data=spoiled(change, events=False), **arguments(events=False))


@pytest.mark.parametrize("option", ["cluster", "sampling_weights"])
def test_a_person_has_one_cluster_and_one_sampling_weight(option):
    data = spoiled(lambda d: d.assign(g=[1, 1, 2, 2])).fillna({"g": 1})
    with pytest.raises(cm.DataError, match="id = 900 changes g in period 3"):
        cm.over_time(data=data, **arguments(events=True), **{option: "g"})


def test_rounding_makes_no_gap_and_missing_values_may_get_an_indicator():
    data = spoiled(lambda d: d.assign(l=[0, np.nan, 0, 0]))
    exact = cm.over_time(data=data, **arguments(events=True), missing="indicator")
    tenths = data.assign(start=data.start * 0.1, stop=data.stop / 10)
    np.testing.assert_allclose(
        cm.over_time(data=tenths, **arguments(events=True), missing="indicator").params, exact.params
    )
    assert "indicator" in str(exact.warnings[0])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"treatment": "a ~ cumsum(a) | l"}, r"write lag\(cumsum\(a\)\)"),
        ({"treatment": "a ~ l + lost"}, "lost is not known before a"),
        ({"censoring": "lost ~ a + event"}, "event is not known before lost"),
        ({"treatment": "a ~ stop | l"}, "Use the period's start"),
        ({"treatment": "a ~ ."}, "Write out the terms"),
        ({"treatment": "a ~ lag(l, 0)"}, "at least 1"),
        ({"treatment": "a ~ lag(l, default = 3)"}, r"lag\(x, n\)"),
        ({"treatment": "start ~ l"}, "two values"),
        ({"treatment": ["a ~ l", "a ~ l"]}, "Lists are for wide data"),
        ({"formula": "Surv(start, stop, event) ~ a | l"}, "takes no bar"),
        ({"formula": "Surv(stop, event) ~ a"}, r"Surv\(start, stop, event\)"),
        ({"formula": "x ~ a"}, "period="),
        ({"treatment": "I(a + 1) ~ l", "treated": 2}, "as 1 for treated"),
        ({"formula": "Surv(start, stop, event * (1 + v)) ~ a"}, "no competing risks"),
        ({"id": None}, "need id="),
        ({"measure": "difference"}, "'hazard_ratio' or 'odds_ratio'"),
        ({"measure": "odds_ratio", "ties": "efron"}, "for a Cox model"),
    ],
)
def test_wrong_calls_say_what_to_write(change, message):
    with pytest.raises(cm.InputError, match=message):
        cm.over_time(data=cohort(150, 4, 0, events=True), **arguments(events=True) | change)


def test_a_confounder_before_the_bar_or_in_the_model_is_named():
    data, call = cohort(300, 3, 0, events=True), arguments(events=True)
    with pytest.warns(cm.ModelWarning, match="x stands before the bar"):
        cm.over_time(data=data, **call | {"treatment": "a ~ lag(a) + x | l"})
    with pytest.warns(cm.ModelWarning, match="l changes over time"):
        cm.over_time(data=data, **call | {"formula": "Surv(start, stop, event) ~ a + v + l"})


def test_separation_by_a_confounder_is_named():
    data, call = cohort(600, 3, 0, events=True), arguments(events=True)
    data["a"] = np.where(data.l > 1.5, 1, data.a)
    with pytest.warns(cm.OverlapWarning, match=r"I\(l > 1.5\)"):
        cm.over_time(data=data, **call | {"treatment": "a ~ lag(a) | l + I(l > 1.5)"})
    with pytest.raises(cm.OverlapError, match="gives a away"):
        cm.over_time(data=data.assign(copy=data.a), **call | {"treatment": "a ~ copy"})


def test_wide_data_cannot_read_the_future():
    data = pd.DataFrame(np.random.default_rng(0).integers(2, size=(60, 3)), columns=["a1", "a2", "y"])
    with pytest.raises(cm.FormulaError, match="a2 is not known before a1"):
        cm.over_time("y ~ a1 + a2", data, treatment=["a1 ~ a2", "a2 ~ a1"])
    with pytest.raises(cm.FormulaError, match="needs person-period rows"):
        cm.over_time("y ~ a1 + a2", data, treatment=["a1 ~ 1", "a2 ~ lag(a1)"])
