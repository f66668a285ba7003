"""Generated terms and formulas, against what R made of them (see reference/formulas.R)."""

import re

import numpy as np
import pandas as pd
from support import reference

import pycausalmargin as cm
from pycausalmargin.frames.algebra import expand
from pycausalmargin.frames.functions import evaluate
from pycausalmargin.frames.source import FrameSource
from pycausalmargin.frames.syntax import parse
from pycausalmargin.frames.values import Factor

STORED = reference("formulas")
# What R evaluates and we refuse, by the words that the message must hold.
REFUSED = re.compile(
    r"argument (trim|type|exclude|0\.1) is|intercept = TRUE is not|of a factor R would take|could not convert string"
)


def floats(values):
    return np.array([np.nan if value == "NA" else float(value) for value in values])


def difference(case, source):
    """How our value of a term differs from R's, if it does."""
    try:
        value = evaluate(parse(case["term"]), lambda name: name == "T" if name in "TF" else source.column(name))
    except cm.InputError as error:
        return None if "error" in case or REFUSED.search(str(error)) else str(error)
    if "error" in case:
        return "R refuses it"
    if isinstance(value, Factor):
        ours = np.where(value.missing, np.nan, value.codes + 1)
        levels = [level.replace(" Inf", "Inf") for level in case.get("levels", ())]  # R pads Inf to the width of -Inf
        if (list(value.levels), value.is_ordered) != (levels, case.get("ordered")):
            return f"levels {value.levels}"
    else:
        ours = value.values.ravel("F")
        if value.is_logical != case.get("logical"):
            return "type"
    theirs = floats(case["values"])  # stored to 12 digits
    return None if ours.shape == theirs.shape and np.allclose(ours, theirs, 1e-9, 1e-10, equal_nan=True) else "values"


def test_terms_have_rs_values_or_are_refused_by_name():
    data = pd.DataFrame(STORED["data"])
    data = data.assign(m=floats(data.m), f=pd.Categorical(data.f, ["low", "mid", "high"]))
    source = FrameSource(data, snapshot=False)
    assert {case["term"]: found for case in STORED["terms"] if (found := difference(case, source))} == {}


def test_formulas_expand_to_rs_terms_in_rs_order():
    differences = {}
    for case in STORED["formulas"]:
        try:
            terms = [":".join(term).replace(" ", "") for term in expand(case["formula"], ())[0]]
        except cm.FormulaError as error:
            is_about_a_number = re.search(r"\b[01] (\*|:|/|%in%) .* is not a term", str(error))
            terms = case["terms"] if is_about_a_number else None
        if terms != case["terms"]:
            differences[case["formula"]] = terms, case["terms"]
    assert differences == {}
