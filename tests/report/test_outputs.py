import os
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


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def nasty():
    data = study().assign(t=lambda d: d.t.map({0: "<script>", 1: r"$\bad$"})).rename(columns={"age": NASTY})
    return cm.att(f"Surv(time, status) ~ t | `{NASTY}` + score + stage", data, "margin", treated=r"$\bad$")


@pytest.mark.parametrize(
    "kind", ["balance", "distribution", "overlap", "weights", "transport", "survival", "margin_size", "forest"]
)
def test_plots_draw_on_the_given_axes_with_any_text(nasty, kind):
    ax = plt.subplots()[1]
    assert nasty.plot(kind, ax, **({"n_boot": 10} if kind == "margin_size" else {})) is ax
    ax.figure.canvas.draw()
    assert ax.has_data()


def test_plots_show_the_numbers(data):
    fit = cm.dose_response(f"y_dose ~ ns(dose, 2) | {COVARIATES}", data, "ipw")
    np.testing.assert_allclose(fit.plot("dose").lines[0].get_ydata(), fit.curve().estimate)
    after = fit.plot("balance").collections[2].get_offsets()[:, 0]
    np.testing.assert_allclose(np.sort(after), np.sort(fit.balance().correlation_after.abs()))
    assert [bar.get_height() for bar in fit.plot("distribution", covariate="stage").containers[0]] == pytest.approx(
        data.stage[data.dose <= data.dose.median()].value_counts(normalize=True).sort_index().tolist()
    )


@pytest.mark.parametrize("method", ["otci", "gbm"])
def test_tuning_plot_passes_through_the_fit(method):
    fit = cm.att(f"y ~ t | {COVARIATES}", study(200), method, adjust="none")
    estimates = np.concatenate([line.get_ydata() for line in fit.plot("tuning").child_axes[-1].lines])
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


def test_table_one(data):
    table, treated = cm.att(f"y ~ t | {COVARIATES}", data, "ebal").table_one(), data[data.t == 1]
    assert table.loc["age", "1, before"] == f"{treated.age.mean():.2f} ({treated.age.std():#.4g})"
    assert table.loc["stage[I]", "0, after"] == f"{100 * (treated.stage == 'I').mean():.1f}%"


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
        assert r"\<b\>\$a\_1 \& 5%^{x}\\\|" in output.as_markdown()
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
