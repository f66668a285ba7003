import os
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pytest
import scenarios
from support import study

import pycausalmargin as cm

NASTY = r"<b>$a_1 & 5%^{x}\|"
COVARIATES = "age + score + stage"


@pytest.fixture(scope="module")
def nasty():
    data = study().assign(t=lambda d: d.t.map({0: "<script>", 1: r"$\bad$"})).rename(columns={"age": NASTY})
    return cm.att(f"Surv(time, status) ~ t | `{NASTY}` + score + stage", data, "margin", treated=r"$\bad$")


@pytest.mark.parametrize(
    "kind", ["balance", "distribution", "overlap", "weights", "transport", "survival", "margin_size", "forest", "flow"]
)
def test_plots_draw_on_the_given_axes_with_any_text(nasty, kind):
    ax = plt.subplots()[1]
    assert nasty.plot(kind, ax, **({"n_boot": 10} if kind == "margin_size" else {})) is ax
    ax.figure.canvas.draw()
    assert ax.has_data()


def layer(chart, mark, label=""):
    return next(own.data for own in chart.layers if (own.mark, own.label) == (mark, label))


def test_plots_show_the_numbers(data):
    fit = cm.dose_response(f"y_dose ~ ns(dose, 2) | {COVARIATES}", data, "ipw")
    np.testing.assert_allclose(fit.plot("dose").lines[0].get_ydata(), fit.curve().estimate)
    love = fit.plot_data("balance")
    after = fit.balance().correlation_after.abs().rename(lambda name: name.replace("[", ": ").rstrip("]"))
    np.testing.assert_allclose(layer(love, "points", "After")["x"], after[list(love.y.labels)])
    assert [bar.get_height() for bar in fit.plot("distribution", covariate="stage").containers[0]] == pytest.approx(
        data.stage[data.dose <= data.dose.median()].value_counts(normalize=True).sort_index().tolist()
    )


def test_survival_plot_takes_a_unit_and_a_horizon(data):
    fit = cm.att(f"Surv(time, status) ~ t | {COVARIATES}", data.assign(time=(100 * data.time).round()), "ipw")
    chart = fit.plot_data("survival", time_unit={"quarters": 25}, horizon=150, risk=True, crude=False)
    curve, table = layer(chart, "line", "t = 0"), fit.risks(25 * chart.x.ticks[1:]).query("arm == '0'")
    assert (chart.x.title, curve["x"][-1]) == ("Time (quarters)", 6)
    assert curve["y"][-1] == pytest.approx(table.risk.iloc[-1])
    assert layer(chart, "band", "t = 0")["ymax"][-1] == pytest.approx(table.conf_high.iloc[-1], abs=0.01)
    at_risk = [own.data["text"] for own in chart.layers if own.mark == "text"][1]
    assert at_risk == [f"{((data.t == 0) & ((100 * data.time).round() >= 25 * at)).sum()}" for at in range(7)]
    assert not any("crude" in own.label for own in chart.layers)
    assert any("crude" in own.label for own in fit.plot_data("survival").layers)
    with pytest.raises(cm.DataError, match="past the end of follow-up, which is 201"):
        fit.plot("survival", horizon=300)
    with pytest.raises(cm.InputError, match="no option 'unit'"):
        fit.plot("survival", unit="days")


def test_a_flat_curve_keeps_the_limits_of_each_time():
    data = cm.datasets.load("rotterdam")
    fit = cm.att("Surv(rtime, recur) ~ hormon | age", data, "ipw")
    band = layer(fit.plot_data("incidence", crude=False), "band", "hormon = 1")
    table = fit.risks([1000, 3000, 3800]).query("arm == '1'")
    np.testing.assert_allclose(np.interp(table.time, band["x"], band["ymin"]), table.conf_low, atol=0.02)


def test_flow_diagram_accounts_for_every_row(data):
    data.loc[:9, "age"], data.loc[5:19, "y"] = np.nan, np.nan
    fit = cm.att("y ~ t | ns(age, 2) + score", data, "nearest", overlap=cm.Crump(cutoff=0.2), labels={"age": "Age"})
    texts = [text for own in fit.plot_data("flow").layers if own.mark == "text" for text in own.data["text"]]
    n = {found[1]: int(found[2]) for text in texts if (found := re.fullmatch(r"(.*) \(n = (\d+)\)", text))}
    assert (n["In the data"], n["Missing values"], n["Complete"]) == (400, 20, 380)
    assert {"Age: 10", "Outcome: 15"} <= set(texts)
    assert n["Complete"] - n["Outside the overlap"] - n["Unmatched"] == n["Matched"] == fit.nobs
    assert [n["t = 0"], n["t = 1"]] == data.t[fit.design.kept].value_counts().sort_index().tolist()


def test_forest_plot_has_counts_the_primary_estimate_and_the_test(data):
    formula, options = "Surv(time, status) ~ t | age + score", {"measure": "risk_ratio", "time": 1}
    groups, whole = cm.att(formula, data, "ipw", by="stage", **options), cm.att(formula, data, "ipw", **options)
    chart = groups.plot_data(primary=whole)
    treated = [data[data.t == 1], *(own for _, own in data[data.t == 1].groupby("stage"))]
    assert layer(chart, "text")["text"] == [f"{own.status[own.time <= 1].sum()}/{len(own)}" for own in treated]
    assert list(chart.y.labels) == ["All", "stage = I", "stage = II", "stage = III"]
    assert f"p = {groups.heterogeneity.pvalue:.3f}" in chart.caption
    with pytest.raises(cm.InputError, match="same arms and measure"):
        groups.plot(primary=cm.att(formula, data, "ipw"))


@pytest.mark.parametrize("method", ["otci", "gbm"])
def test_tuning_plot_passes_through_the_fit(method):
    fit = cm.att(f"y ~ t | {COVARIATES}", study(200), method, adjust="none")
    estimates = np.concatenate([line.get_ydata() for line in fit.plot("tuning").child_axes[0].lines])
    assert np.isclose(estimates, fit.params.iloc[0]).any()


def test_sixty_labels_do_not_overlap():
    ax = cm.design("t ~ . - y", scenarios.linear(np.random.default_rng(0), 900, 60), method="ipw").plot("balance")
    ax.figure.canvas.draw()
    boxes = [label.get_window_extent() for label in ax.get_yticklabels()]
    assert len(boxes) == 60
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))


def test_squares_and_products_are_checked(data):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4000, 2))
    data = scenarios.assign(rng, x, x[:, 0] * x[:, 1], 0)
    with pytest.warns(cm.BalanceWarning, match=r"x1 \* x2"):
        table = cm.design("t ~ x1 + x2", data, "ATE", "ebal").balance(interactions=True)
    assert list(table.index) == ["x1", "x2", "x1^2", "x2^2", "x1 * x2"]
    assert table.diff_after["x1 * x2"] > 0.5


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.text += text


def test_users_text_stays_text(nasty):
    for output in (nasty.balance(), nasty.table_one()):
        assert NASTY in output.as_text()
        assert NASTY in Page(output.as_html()).text
        assert (
            r"\textless{}b\textgreater{}\$a\_1 \& 5\%\textasciicircum{}\{x\}\textbackslash{}\textbar{}"
            in output.as_latex()
        )
        assert r"\<b\>\$a\_1 \& 5%\^{x}\\\|" in output.as_markdown()
    assert "script" not in dict(Page(nasty._repr_html_()).tags)
    assert r"$\bad" not in nasty.summary().as_latex()


def test_report_is_self_contained_and_escaped(nasty, tmp_path):
    page = Page(nasty.report(tmp_path / "report.html").read_text("utf-8"))
    assert not {"script", "b", "link"} & set(dict(page.tags))
    assert all(attributes["src"].startswith("data:image/png") for tag, attributes in page.tags if tag == "img")
    wanted = (
        "Who was excluded",
        "Positivity",
        "Rosenbaum",
        "proportional hazards",
        "regression",
        "full matching",
        "numpy",
        "Nair VN (1984)",
        "VanderWeele TJ, Ding P (2017)",
        NASTY,
    )
    assert [text for text in wanted if text not in page.text] == []


@pytest.mark.parametrize(
    ("call", "formula", "method"),
    [(cm.dose_response, "y ~ ns(dose, 2) | score", "margin"), (cm.ate, "event ~ arm | age", "full"),
     (cm.att, "y ~ t", "unadjusted"), (cm.ate, "Surv(time, status) ~ t | age", "regression"),
     (cm.ato, "y ~ t | age", "ipw")],
)  # fmt: skip
def test_report_for_each_kind_of_fit(data, tmp_path, call, formula, method):
    text = call(formula, data, method).report(tmp_path / "report.html").read_text("utf-8")
    assert text.count("<h2>") == 11
    headings = " ".join(re.findall(r"<(?:th|h1|title)\b[^>]*>(.*?)<", text))
    assert not re.search(r"_|Surv\(|(?<!= )\b1 vs 0", headings)


def test_report_has_round_times_and_the_fits_own(tmp_path):
    fit = cm.att("Surv(dtime, death) ~ hormon | age", cm.datasets.load("rotterdam"), "ipw", measure="rmst", time=1826)
    page = fit.report(tmp_path / "report.html", methods=[]).read_text("utf-8")
    assert "<h1>Effect of hormon on time to death</h1>" in page
    survival = page.split("Adjusted survival")[1].split("</table>")[0]
    assert re.findall(r"<tr><td>([\d,]+) *<", survival) == ["1,000", "1,826", "2,000", "3,000", "4,000"]


def test_report_when_a_row_outside_the_overlap_has_no_time(data, tmp_path):
    rule = cm.Crump(cutoff=0.25)
    outside = ~cm.design("t ~ age + score", data, "ATE", "ipw", overlap=rule).kept
    plan = cm.design("t ~ age + score", data.assign(time=data.time.mask(outside)), "ATE", "ipw", overlap=rule)
    page = plan.estimate("Surv(time, status)").report(tmp_path / "report.html", methods=[])
    assert "Adjusted survival" in page.read_text("utf-8")


def test_report_renders_in_a_browser(nasty, tmp_path):
    if not (browser := shutil.which("chromium")) and not os.environ.get("REQUIRE_EXTRAS"):
        pytest.skip("needs chromium")
    flags = "--headless --disable-gpu --disable-quic --no-first-run "
    flags += "--disable-background-networking --disable-component-update --disable-sync"
    flags = flags.split() + (["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else [])
    page, shot = nasty.report(tmp_path / "report.html", methods=[]), tmp_path / "shot.png"
    own = [f"--user-data-dir={tmp_path / 'profile'}", f"--screenshot={shot}", "--window-size=1100,5000", page.as_uri()]
    subprocess.run([browser, *flags, *own], check=True, capture_output=True, timeout=90)
    pixels = plt.imread(shot)[..., :3]
    assert (np.abs(pixels - np.array([0, 0x72, 0xB2]) / 255).max(axis=2) < 0.05).sum() > 200  # the plots' blue


def test_import_is_light():
    heavy = ["rpy2", "numba", "sklearn", "matplotlib", "formulaic", "scipy.stats"]
    code = f"import sys, pycausalmargin; print([name for name in {heavy} if name in sys.modules])"
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.strip() == "[]"
    )


def test_progress_shows_only_when_asked_or_on_a_terminal(data, capsys, monkeypatch):
    monkeypatch.setattr("pycausalmargin.core.progress._DELAY_SECONDS", 0)
    cm.design("t ~ age + score", data)
    assert capsys.readouterr().err == ""
    cm.design("t ~ age + score", data, progress=True)
    assert "Transport rounds" in capsys.readouterr().err
