"""Table 1, labels, the table of risks, and tables on their way into other programs."""

import html
import io
import os
import pickle
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from support import dataset

import pycausalmargin as cm

FORMULA = "death ~ hormon | ns(age, 3) + meno + size + factor(grade) + log(nodes + 1) + age:meno"


def test_table_one_describes_the_users_variables():
    data = dataset("rotterdam")
    data.loc[:24, "age"] = np.nan
    fit = cm.att(FORMULA, data, "ipw", labels={"age": "Age, years"})
    table, complete = fit.table_one().rename(str.strip), data.dropna()
    assert list(table.index) == [
        "Rows, n", "Effective sample size", "Age, years, mean (SD)", "meno, n (%)", "size, n (%)", "le20", "20to50",
        "gt50", "grade, n (%)", "2", "3", "nodes, median (IQR)",
    ]  # fmt: skip
    treated, controls = complete[complete.hormon == 1], complete[complete.hormon == 0]
    before, after = table["hormon = 1, before"], table["hormon = 0, after"]
    assert before["Age, years, mean (SD)"] == f"{treated.age.mean():.1f} ({treated.age.std():.1f})"
    assert before["gt50"] == f"{(treated['size'] == 'gt50').sum()} ({100 * (treated['size'] == 'gt50').mean():.1f})"
    quartiles = np.quantile(treated.nodes, [0.5, 0.25, 0.75], method="averaged_inverted_cdf")
    assert before["nodes, median (IQR)"] == "{:.0f} ({:.0f} to {:.0f})".format(*quartiles)
    weights = fit.weights[controls.index]
    assert after["meno, n (%)"].endswith(f"({100 * np.average(controls.meno, weights=weights):.1f})")
    quartiles = np.quantile(controls.nodes, [0.5, 0.25, 0.75], weights=weights, method="inverted_cdf")
    assert after["nodes, median (IQR)"] == "{:.0f} ({:.0f} to {:.0f})".format(*quartiles)
    gap = (treated.age.mean() - np.average(controls.age, weights=weights)) / treated.age.std()
    assert table["SMD, after"]["Age, years, mean (SD)"] == pytest.approx(gap)
    assert table["SMD, before"]["le20"] == pytest.approx(fit.balance().diff_before["size[le20]"])
    assert table["Missing"]["Age, years, mean (SD)"] == "25"
    assert {"age, mean (SD)", "nodes, mean (SD)"} <= set(cm.att(FORMULA, data, "ipw").table_one(medians=False).index)
    with pytest.raises(cm.InputError, match="medians='size'"):
        fit.table_one(medians="size")


def test_table_one_summarises_known_values_only(data):
    data.loc[:59, ["age", "stage"]] = np.nan
    table = cm.design("t ~ age + stage", data, "ATE", "ipw", missing="indicator").table_one().rename(str.strip)
    treated = data[data.t == 1]
    assert table["t = 1, before"]["age, mean (SD)"] == f"{treated.age.mean():.1f} ({treated.age.std():.1f})"
    count = (treated.stage == "II").sum()
    assert table["t = 1, before"]["II"] == f"{count} ({100 * count / treated.stage.count():.1f})"


def test_table_one_of_each_pair_of_arms(data):
    table = cm.design("arm ~ age + score", data, "ATE", "full").table_one()
    assert table.loc[("c vs b", "Rows, n"), "Compared, before"] == f"{(data.arm == 'c').sum()}"


def test_the_datas_own_labels_name_things(data, tmp_path):
    pyreadstat = pytest.importorskip("pyreadstat")
    own = {"age": "Age at entry", "t": "Statin", "y": "Cholesterol"}
    pyreadstat.write_sav(data[["age", "score", "t", "y"]], tmp_path / "study.sav", column_labels=own)
    fit = cm.att("y ~ t | age + score", pd.read_spss(tmp_path / "study.sav"), "ipw", labels={"t": "Statin use"})
    for text in (fit.summary(), fit.methods_text()):
        assert all(label in " ".join(str(text).split()) for label in ("Statin use", "Cholesterol"))
    assert "Age at entry" in str(fit.balance())
    assert "Age at entry" in fit.plot_data("balance").y.labels
    assert list(fit.balance().index) == ["age", "score"]
    with pytest.raises(cm.InputError, match="Did you mean 'score'"):
        cm.att("y ~ t | age", data, "ipw", labels={"scor": "Score"})


def test_risks_print_as_in_a_paper(data):
    data["end"] = np.where(data.status == 0, 0, 1 + (data.site < 8))
    table = cm.ate("Surv(time, end) ~ t | age", data, "ipw", cause=1).risks([0.5, 1], time_unit={"months": 1 / 12})
    shown, row = table.shown(), table.query("cause == '1' and arm == '1' and time == 1").iloc[0]
    assert shown.iloc[:4, :3].to_numpy().tolist() == [
        ["Cause 1", "6", "0"],
        ["", "", "1"],
        ["", "12", "0"],
        ["", "", "1"],
    ]
    assert shown["Risk, % (95% CI)"][3] == "{:.1f} ({:.1f} to {:.1f})".format(
        *100 * row[["risk", "conf_low", "conf_high"]]
    )
    assert shown["Difference, points (95% CI)"][3].startswith(f"{100 * row.difference:.1f} (")
    assert f"{row.risk:.4f}" in str(table[["risk", "std_error"]])


def test_labels_stay_text_in_a_spreadsheet(data):
    data = data.assign(t=data.t.map({0: "=1+2", 1: "@x"})).rename(columns={"age": "=age"})
    fit = cm.att("y ~ t | `=age`", data, "ipw", treated="@x")
    for table in (fit.means(), fit.table_one(), fit.balance(), fit.tidy()):
        cells = pd.read_csv(io.StringIO(table.to_csv()), header=None, dtype=str).stack()
        assert cells.str.match("'[=@]").any()
        assert not cells.str.match("[=@]").any()
    assert pd.read_csv(io.StringIO(fit.balance().to_csv())).diff_before[0] == pytest.approx(fit.balance().iloc[0, 0])


def test_tables_survive_the_trip_to_word(tmp_path):
    if not (pandoc := shutil.which("pandoc")) and not os.environ.get("REQUIRE_EXTRAS"):
        pytest.skip("needs pandoc")
    labels = {"age": "Age^2^ @entry *in* $years$ | <b>"}
    table, word = cm.att(FORMULA, dataset("rotterdam"), "ipw", labels=labels).table_one(), tmp_path / "table.docx"
    for form, text in {"markdown-smart": table._repr_markdown_(), "html": table.as_html()}.items():
        subprocess.run([pandoc, "-f", form, "-o", word], input=text, text=True, check=True)
        back = subprocess.run(
            [pandoc, word, "-t", "html", "--wrap=none"], capture_output=True, text=True, check=True
        ).stdout
        cells = [
            html.unescape(re.sub("<[^>]*>", "", cell)) for cell in re.findall(r"<td[^>]*>(.*?)</td>", back, re.DOTALL)
        ]
        assert cells == table.shown().to_numpy().ravel().tolist()
        assert table.note in html.unescape(back)


def test_tables_pickle_with_their_layout(data):
    groups = cm.att("Surv(time, status) ~ t | age", data, "ipw", by="stage", cause=1)
    for table in (groups.risks(1), groups.balance(), groups.table_one(), groups["I"].design.relaxed_overlap()):
        assert str(pickle.loads(pickle.dumps(table))) == str(table)


def test_table_one_of_a_factor_with_many_levels():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"site": rng.integers(150, size=9000), "t": rng.integers(2, size=9000)})
    design = cm.design("t ~ factor(site)", data, method="ipw")
    np.testing.assert_allclose(design.table_one()["SMD, before"][3:], design.balance().diff_before, atol=1e-9)
