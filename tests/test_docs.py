"""Every example in the README and the manual runs, and the manual matches the declarations."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import pycausalmargin as cm

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("**/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def pages_with(language):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if blocks(page, language)], ids=lambda page: page.name
    )


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pages_with("python")
def test_python_examples(page):
    namespace = {"__name__": __name__ if __name__ in sys.modules else "__main__"}
    exec("\n".join(blocks(page, "python")), namespace)
    assert "cm" in namespace


@pages_with("python rpy2")
def test_rpy2_examples(page, needs, capsys):
    needs("rpy2")
    exec("\n".join(blocks(page, "python rpy2")), {})
    assert "hormon" in capsys.readouterr().out


@pytest.mark.skipif(not os.environ.get("REQUIRE_EXTRAS"), reason="needs the installed R package")
@pages_with("r")
def test_r_examples(page):
    result = subprocess.run(["Rscript", "-"], input="\n".join(blocks(page, "r")), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_the_readme_command_prints_the_summary_shown(capsys):
    readme = ROOT / "README.md"
    exec(shlex.split(blocks(readme, "sh")[0])[-1], {})
    printed, shown = capsys.readouterr().out, blocks(readme, "text")[0]
    digits = re.compile(r"[-\d.,e+ ]*\d[-\d.,e+ ]*")  # last digits may differ between library versions
    assert digits.sub("#", printed).split() == digits.sub("#", shown).split()
    estimates = [float(re.search(r"1 vs 0 +([\d,]+)", text)[1].replace(",", "")) for text in (printed, shown)]
    assert estimates[0] == pytest.approx(estimates[1], rel=0.02)


@pytest.mark.parametrize("name", cm.METHODS)
def test_manual_matches_the_declarations(name):
    method, page = cm.METHODS[name], (ROOT / "docs" / "methods" / f"{name}.md").read_text("utf-8")
    row = next(
        line
        for line in (ROOT / "docs" / "choosing.md").read_text("utf-8").splitlines()
        if line.startswith(f"| [`{name}`]")
    )
    assert [set(cell.strip().split(", ")) for cell in row.split("|")[2:5]] == [
        method.estimands,
        method.treatments,
        method.outcomes,
    ]
    assert re.findall("^## .*", page, re.MULTILINE) == re.findall(
        "^## .*", (ROOT / "docs/methods/margin.md").read_text("utf-8"), re.MULTILINE
    )
    inherited = cm.IPW.option_names() if name == "aipw" else ()
    assert set(re.findall(r"^\| `(\w+)`", page, re.MULTILINE)) == set(method.option_names()) - set(inherited)


def test_links_and_public_names():
    for page in PAGES:
        for target in re.findall(r"\]\(([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
    manual = " ".join(page.read_text("utf-8") for page in PAGES)
    assert [name for name in cm.__all__ if name not in manual] == []
