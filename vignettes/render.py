"""Run the vignettes and write them again with their outputs and figures.

    python vignettes/render.py [folder [vignette.md ...]]

Each Python vignette is a Markdown file that is its own source. As in Quarto, a block that ends in a table shows it.
The R ones are knitted from the R package's vignettes.
"""

import ast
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
FROM_R = {"from-r.md": "causalmargin.Rmd", "write-up-r.md": "write-up.Rmd"}
OUTPUTS = r"(?:\n```text\n.*?```\n)?(?:\n<!-- value -->\n.*?<!-- end -->\n)?(?:\n!\[[^\n]*\n)*"
BLOCK = re.compile(rf"```python\n(.*?)```\n{OUTPUTS}", re.DOTALL)


def execute(code, namespace):
    """Run a block, and return the value of a final expression."""
    module = ast.parse(code)
    last = module.body.pop() if isinstance(module.body[-1], ast.Expr) else None
    exec(compile(module, "vignette", "exec"), namespace)
    return last and eval(compile(ast.Expression(last.value), "vignette", "eval"), namespace)


def render(source, folder):
    namespace, figures = {}, []

    def run(found):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            value = execute(found[1], namespace)
        text = f"```python\n{found[1]}```\n" + (f"\n```text\n{printed.getvalue()}```\n" if printed.getvalue() else "")
        if hasattr(value, "as_markdown"):
            text += f"\n<!-- value -->\n\n{value.as_markdown()}\n\n<!-- end -->\n"
        for number in plt.get_fignums():
            figures.append(f"figures/{source.stem}-{len(figures) + 1}.png")
            plt.figure(number).savefig(folder / figures[-1], dpi=96)
            text += f"\n![Figure {len(figures)}]({figures[-1]})\n"
        plt.close("all")
        return text

    (folder / source.name).write_text(BLOCK.sub(run, source.read_text()))


def render_r(name, source, folder):
    options = f'knitr::opts_chunk$set(fig.path = "figures/{Path(name).stem}-", error = FALSE)'
    code = f'{options}; knitr::knit("{HERE.parent / "r" / "vignettes" / source}", "{name}", quiet = TRUE)'
    subprocess.run(["Rscript", "-e", code], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    page = folder / name
    page.write_text(re.sub(r'(?s)\A---\ntitle: "(.*?)".*?---\s*', r"# \1\n\n", page.read_text()))


if __name__ == "__main__":
    target = Path(sys.argv[1]).resolve() if len(sys.argv) > 1 else HERE
    (target / "figures").mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")  # each summary repeats its warnings
    plt.switch_backend("Agg")
    for name in sys.argv[2:] or sorted({path.name for path in HERE.glob("*.md")} | set(FROM_R)):
        if name in FROM_R:
            render_r(name, FROM_R[name], target)
        else:
            with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
                render(HERE / name, target)
