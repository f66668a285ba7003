"""The report: one self-contained page that answers what a reviewer asks."""

import base64
import html
import io
import platform
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from pycausalmargin.core.errors import listing
from pycausalmargin.pipeline.estimate import FitRecord
from pycausalmargin.pipeline.plan import Plan
from pycausalmargin.report import wording
from pycausalmargin.report.canvas import SIZE
from pycausalmargin.report.document import Document, Facts, Renders, Text

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1a1a1a; background: white;
  max-width: 60rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.6rem; } h2 { font-size: 1.15rem; margin-top: 2.2rem; border-bottom: 1px solid #ccc; }
table { border-collapse: collapse; margin: 1rem 0; font-size: 0.88rem; display: block; overflow-x: auto; }
th, td { padding: 0.2rem 0.6rem; font-variant-numeric: tabular-nums; } th { border-bottom: 1px solid #444; }
tbody tr:nth-child(even) { background: #f4f6f8; } img { max-width: 100%; width: 42rem; display: block; margin: 1rem 0; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 0.15rem 1rem; } dt { font-weight: 600; }
dd { margin: 0; overflow-wrap: anywhere; } .note { color: #555; font-size: 0.85rem; }
.warning { border-left: 3px solid #D55E00; padding-left: 0.7rem; margin: 0.4rem 0; }
"""
_LIBRARIES = ("pycausalmargin", "numpy", "scipy", "pandas", "scikit-learn", "numba", "formulaic")


@dataclass(frozen=True, repr=False)
class Figure(Renders):
    """A plot, drawn when the page is written and embedded in it."""

    draw: Callable[..., Any]
    description: str
    height: float = SIZE[1]

    def render(self, form: str) -> str:
        """An image element. The figure bypasses pyplot, so no window opens."""
        import matplotlib.figure

        figure = matplotlib.figure.Figure((SIZE[0], self.height), layout="constrained")
        image = io.BytesIO()
        self.draw(ax=figure.subplots())
        figure.savefig(image, format="png", dpi=110, metadata={"Software": None}, pil_kwargs={"compress_level": 3})
        encoded = base64.b64encode(image.getvalue()).decode()
        return f'<img alt="{html.escape(self.description)}" src="data:image/png;base64,{encoded}">'


def page(title: str, blocks: Sequence[Renders]) -> str:
    """A whole HTML document."""
    head = (
        f'<meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>{html.escape(title)}</title>'
    )
    body = Document(blocks).as_html()
    return (
        f'<!DOCTYPE html>\n<html lang="en"><head>{head}<style>{_STYLE}</style></head>\n<body>\n{body}\n</body></html>\n'
    )


def methods_paragraph(plan: Plan, record: FitRecord) -> Text:
    """Describe the analysis that was run, for a paper."""
    study, recipe, provenance = plan.study, plan.recipe, plan.provenance
    terms = listing(dict.fromkeys(column.term for column in study.covariates.columns), 100)
    estimand = wording.estimand(plan, record)
    sentences = [
        f"We estimated the {estimand[0].lower()}{estimand[1:]} of {wording.treatment(plan)} on {study.observed.name}, "
        f"as a {wording.scale(record).wording}, for {wording.population(plan)}.",
        f"Of {provenance.n_rows:,} rows, {len(study):,} had the data needed.",
    ]
    if recipe.overlap:
        sentences.append(f"Rows were selected with {recipe.overlap.title} ({recipe.overlap.reference}).")
    if recipe.name == "unadjusted":
        sentences.append("No covariate was adjusted for.")
    else:
        source = f" ({recipe.method.reference})" if recipe.method.reference else ""
        sentences.append(f"We adjusted{f' for {terms}' if terms else ''} with {recipe.method.title}{source}.")
    if record.measure.correction.is_applied:
        sentences.append(f"The estimate uses {record.measure.correction_wording}.")
    if censoring := record.measure.censoring_wording:
        sentences.append(f"Censoring was {censoring}.")
    if ties := record.analysis.ties:
        sentences.append(f"Tied times were handled by {ties.capitalize()}'s method.")
    sentences.append(f"Standard errors: {wording.variance(record)}.")
    sentences.append(
        f"The analysis assumes no unmeasured confounding, and was run in pycausalmargin {version('pycausalmargin')}."
    )
    return Text(" ".join(sentences))


def repetition_facts(plan: Plan, record: FitRecord) -> Facts:
    """The formula, options, versions and references."""
    recipe = plan.recipe
    stages = [stage for stage in (recipe.overlap, recipe.method) if stage is not None]
    references = [stage.reference for stage in stages if stage.reference]
    references += ["VanderWeele and Ding (2017), for E-values"]
    return Facts(
        [
            ("Formula", plan.provenance.formula),
            ("Estimand", recipe.estimand),
            *((type(stage).__name__, stage.described() or "no options") for stage in stages),
            ("Data options", plan.provenance.options),
            ("Outcome options", record.analysis.described()),
            (
                "Versions",
                ", ".join([f"Python {platform.python_version()}", *(f"{name} {version(name)}" for name in _LIBRARIES)]),
            ),
            ("References", "; ".join(references)),
        ]
    )
