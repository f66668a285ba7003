"""Run the vignettes and write them again with their outputs and figures.

    python vignettes/render.py [folder]

Each Python vignette is a Markdown file that is its own source. The R one is knitted from the R package's vignette.
"""

import contextlib
import io
import re
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import matplotlib.pyplot as plt

HERE = Path(__file__).resolve().parent
BLOCK = re.compile(r"```python\n(.*?)```\n(?:\n```text\n.*?```\n)?(?:\n!\[[^\n]*\n)*", re.DOTALL)


def render(source, folder):
    namespace, figures = {}, []

    def run(found):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(found[1], namespace)
        text = f"```python\n{found[1]}```\n" + (f"\n```text\n{printed.getvalue()}```\n" if printed.getvalue() else "")
        for number in plt.get_fignums():
            figures.append(f"figures/{source.stem}-{len(figures) + 1}.png")
            plt.figure(number).savefig(folder / figures[-1], dpi=96)
            text += f"\n![Figure {len(figures)}]({figures[-1]})\n"
        plt.close("all")
        return text

    (folder / source.name).write_text(BLOCK.sub(run, source.read_text()))


def render_r(folder):
    source = HERE.parent / "r" / "vignettes" / "causalmargin.Rmd"
    code = f'knitr::opts_chunk$set(fig.path = "figures/from-r-"); knitr::knit("{source}", "from-r.md", quiet = TRUE)'
    subprocess.run(
        ["Rscript", "-e", f"knitr::opts_chunk$set(error = FALSE); {code}"],
        cwd=folder,
        check=True,
        stdout=subprocess.DEVNULL,
    )
    page = folder / "from-r.md"
    page.write_text(re.sub(r"\A---.*?---\s*", "# Using it from R\n\n", page.read_text(), flags=re.DOTALL))


if __name__ == "__main__":
    target = Path(sys.argv[1]).resolve() if len(sys.argv) > 1 else HERE
    (target / "figures").mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")  # each summary repeats its warnings
    plt.switch_backend("Agg")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for path in sorted(set(HERE.glob("*.md")) - {HERE / "from-r.md"}):
            render(path, target)
    render_r(target)
