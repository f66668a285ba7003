import json
import pickle
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from saved_results import CASES, DATA, MEASURE_CASES, shown
from sklearn.linear_model import LinearRegression, LogisticRegression

import pycausalmargin as cm
from pycausalmargin.outcomes import MEASURES

HERE = Path(__file__).parent
NEEDS = {"given": {"weights": "w"}, "gbm": {"trees": 20}, "bart": {}, "cfr": {}}
EXTRAS = {"bart": "stochtree", "cfr": "torch"}


@pytest.fixture
def reopened(tmp_path):
    return lambda result, **options: cm.load(result.save(tmp_path / "result.cmfit", **options))


def forbid_fitting(monkeypatch):
    def refuse(*_, **__):
        raise AssertionError("Something was refitted.")

    for method in cm.METHODS.values():
        monkeypatch.setattr(method, "weigh", refuse)
    for measure in (measure for measures in MEASURES.values() for measure in measures):
        monkeypatch.setattr(measure, "fit", refuse)


def assert_same(original, loaded):
    assert original.keys() == loaded.keys()
    for name, value in original.items():
        if isinstance(value, pd.DataFrame):
            pd.testing.assert_frame_equal(loaded[name], value, rtol=1e-8, atol=1e-10, obj=name)
        else:
            assert loaded[name] == value, name


def check_round_trip(result, reopened, monkeypatch):
    expected = shown(result)
    forbid_fitting(monkeypatch)
    assert_same(expected, shown(reopened(reopened(result))))


@pytest.mark.parametrize("name", cm.METHODS)
def test_every_method_is_saved(name, reopened, monkeypatch):
    if name in EXTRAS:
        pytest.importorskip(EXTRAS[name])
    call = cm.att if "ATT" in cm.METHODS[name].estimands else cm.ato
    check_round_trip(call("y ~ t | x + g", DATA, name, **NEEDS.get(name, {})), reopened, monkeypatch)


@pytest.mark.parametrize(
    ("outcome", "measure"), [(outcome.__name__, own.name) for outcome, offered in MEASURES.items() for own in offered]
)
def test_every_measure_is_saved(outcome, measure, reopened, monkeypatch):
    formula, options = MEASURE_CASES[outcome]
    time = {"time": [0.3, 0.6]} if outcome == "TimeToEvent" and measure != "hazard_ratio" else {}
    fit = cm.ate(f"{formula} ~ t | x + g", DATA, "ipw", adjust="linear", measure=measure, **options, **time)
    check_round_trip(fit, reopened, monkeypatch)


@pytest.mark.parametrize("name", CASES)
def test_every_kind_of_result_is_saved(name, reopened, monkeypatch):
    check_round_trip(CASES[name](), reopened, monkeypatch)


def test_a_loaded_fit_writes_the_same_report(reopened, tmp_path, monkeypatch):
    fit = CASES["competing"]()
    expected = fit.report(tmp_path / "a.html", methods=[]).read_text()
    forbid_fitting(monkeypatch)
    assert reopened(fit).report(tmp_path / "b.html", methods=[]).read_text() == expected


@pytest.mark.parametrize("name", ["margin", "dose", "pooled", "subgroups"])
def test_a_loaded_result_draws_the_same_plots(name, reopened, monkeypatch):
    def drawn(result, kind):
        try:
            with np.printoptions(precision=6, suppress=True):
                return re.sub(r"(\.\d{6})\d+", r"\1", repr(result.plot_data(kind).as_dict()))
        except cm.CausalMarginError:
            return None

    result = CASES[name]()
    kinds = ("balance", "distribution", "overlap", "weights", "flow", "survival", "incidence", "dose", "forest")
    expected = {kind: drawn(result, kind) for kind in kinds}
    loaded = reopened(result)
    forbid_fitting(monkeypatch)
    assert {kind: drawn(loaded, kind) for kind in kinds} == expected
    assert expected["forest"]


def test_only_the_columns_used_are_kept(reopened, tmp_path):
    data = DATA.assign(name=[f"Patient {at}" for at in range(len(DATA))], when=pd.Timestamp("2020-01-01", tz="UTC"))
    data = data.assign(g=data.g.astype("category"), site=data.site.astype("Int64")).set_axis(data.index[::-1] + 7)
    fit = cm.att("y ~ t | I(x^2) + g", data, "ipw", cluster="site")
    expected = fit.to_frame()[["x", "g", "t", "y", "site", "weights", "score"]]
    for restored in (reopened(fit), pickle.loads(pickle.dumps(fit))):
        pd.testing.assert_frame_equal(restored.to_frame(), expected, check_like=True)
    with zipfile.ZipFile(tmp_path / "result.cmfit") as archive:
        assert b"Patient" not in archive.read("record.json") + pickle.dumps(fit)
    pd.testing.assert_series_equal(reopened(fit, columns="when").to_frame().when, data.when)
    assert "name" in fit.to_frame()
    with pytest.raises(cm.InputError, match="no column 'nme'"):
        reopened(fit, columns="nme")


@pytest.mark.parametrize(("method", "overlap"), [("ipw", "crump"), ("margin", None)])
def test_a_loaded_design_takes_an_outcome(method, overlap, reopened):
    design = cm.design("t ~ x + g", DATA, "ATE", method, overlap=overlap)
    loaded = reopened(design, columns=["time", "died"])
    for options in ({}, {"cov_type": "bootstrap", "n_boot": 10}):
        ours, theirs = (own.estimate("Surv(time, died)", **options) for own in (loaded, design))
        pd.testing.assert_frame_equal(ours.tidy(), theirs.tidy())
    with pytest.raises(cm.FormulaError, match="columns="):
        loaded.estimate("y")
    assert pickle.loads(pickle.dumps(design)).estimate("y").params.equals(design.estimate("y").params)


@dataclass(frozen=True, kw_only=True)
class Tilted(cm.Method):
    name = "tilted"
    title = "weights of my own"
    slope: float = 0.1

    def weigh(self, sample, target):
        return cm.Weighting(np.exp(self.slope * sample.covariates.values[:, 0]))


@pytest.mark.parametrize(
    ("method", "words"),
    [
        (Tilted(slope=0.2), r"Tilted\(slope=0.2\)"),
        (cm.AIPW(learner=LinearRegression(), classifier=LogisticRegression()), r"Regression\(\)"),
        (cm.OTCI(metric=lambda a, b: a @ b.T), "lambda"),
    ],
)
def test_a_users_code_is_stored_by_its_description(method, words, reopened):
    fit = cm.att("y ~ t | x", DATA, method)
    loaded = reopened(reopened(fit))
    assert_same(shown(fit), shown(pickle.loads(pickle.dumps(loaded))))
    with pytest.raises(cm.CausalMarginError, match=f"{words}.* only the description"):
        loaded.design.estimate("y", cov_type="bootstrap", n_boot=10)


def rewritten(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    record = json.loads(members["record.json"])
    change(record)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"record.json": json.dumps(record)}).items():
            archive.writestr(name, content)
    return path


def test_damaged_and_newer_files_are_refused(tmp_path):
    fit, path = cm.att("y ~ t | x", DATA, "ipw"), tmp_path / "fit.cmfit"
    whole = fit.save(path).read_bytes()
    flipped = bytearray(whole)
    flipped[whole.index(DATA.x.to_numpy().tobytes())] ^= 1
    for content in (b"", whole[:10], whole[: len(whole) // 2], whole[:-1], flipped, pickle.dumps(fit)):
        path.write_bytes(content)
        with pytest.raises(cm.InputError, match="truncated or damaged"):
            cm.load(path)
    with pytest.raises(cm.InputError, match="newer release, in format 2"):
        cm.load(rewritten(fit.save(path), lambda record: record.update(version=2)))
    with pytest.raises(cm.InputError, match="cannot read"):
        cm.load(rewritten(fit.save(path), lambda record: record["objects"][-1].update(kind="builtins.print")))
    with pytest.raises(cm.InputError, match="no file"):
        cm.load(tmp_path / "absent")


def test_a_failed_save_leaves_the_earlier_file(tmp_path, monkeypatch):
    fit, path = cm.att("y ~ t | x", DATA, "ipw"), tmp_path / "fit.cmfit"
    path.write_text("earlier")

    def fill_disk(_):
        raise OSError("No space left on device")

    monkeypatch.setattr("os.fsync", fill_disk)
    with pytest.raises(OSError, match="No space"):
        fit.save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
