import re

import numpy as np
import pytest
from support import study

import pycausalmargin as cm
from pycausalmargin.overlap import RULES
from pycausalmargin.report.references import Bibliography

DATA = study().assign(end=lambda d: np.where(d.status == 0, "0", np.where(d.site < 8, "death", "relapse")))
DATA = DATA.assign(end=DATA.end.astype("category"), rare=(DATA.index % 45 == 0) * 1, lost=DATA.y.where(DATA.site > 3))
SURVIVAL = "Surv(time, status)"


@pytest.mark.parametrize("stage", [own for own in (*cm.METHODS.values(), *RULES.values()) if own.reference])
def test_every_source_has_a_full_reference(stage):
    works = Bibliography()
    assert re.fullmatch(r" \(.* \d{4}\)", works.cite(stage.reference))
    assert len(works.cited) == 1 + stage.reference.count(";")


@pytest.mark.parametrize(
    ("outcome", "method", "options", "said", "unsaid"),
    [
        ("y", "ipw", {}, ["on the treated", "logistic regression", "estimation of the weights"], ["Censoring"]),
        ("y", "ipw", {"cluster": "site", "trim": 0.9}, ["Bell and McCaffrey 2002", "capped at the 0.9"], []),
        ("y", "ipw", {"cluster": "site", "cov_type": "CR1"}, ["clustering"], ["Bell"]),
        ("y", "nearest", {"caliper": 0.2, "exact": "stage"}, ["0.2 SD", "exactly on stage", "matched set"], []),
        ("lost", "ipw", {"missing": "weight"}, ["missing at random"], ["excluded"]),
        ("rare", "ipw", {}, ["Korn and Graubard 1998", "Zou and Donner 2008"], []),
        (SURVIVAL, "ipw", {"strata": "stage"}, ["stratified by stage", "weighted Cox", "the treatment."], ["Ozenne"]),
        (SURVIVAL, "otci", {}, ["Yan et al. 2024", "calibrated", "Ozenne et al. 2020", "censoring weights"], ["Efron"]),
        ("Surv(time, end)", "ipw", {"cause": "relapse", "hazard": "subdistribution"},
         ["time to relapse", "death as a competing event", "Fine and Gray 1999"], []),
    ],
)  # fmt: skip
def test_the_paragraph_says_what_was_run(outcome, method, options, said, unsaid):
    fit = cm.att(f"{outcome} ~ t | ns(age, 2) + I(score^2) + score * stage", DATA, method, **options)
    paragraph, _, *references = (block.text for block in fit.methods_text().blocks)
    assert [text for text in [*said, "splines of age", "interactions"] if text not in paragraph] == []
    assert [text for text in unsaid if text in paragraph] == []
    assert not re.search(r'\w\(|[_~^"`]', paragraph)
    cited = sorted(re.findall(r"\(([A-Z]\w+)[^()]* (\d{4})\)", paragraph))
    assert cited == sorted(re.match(r"(\w+).*? \((\d{4})\)", work).groups() for work in references)
    assert ("strata" in options) == ("stratified by stage" in " ".join(str(fit.summary()).split()))
