"""Writes each method's R help page from its page in the manual: python r/write_help.py."""

import re
from pathlib import Path

import pycausalmargin as cm

ROOT = Path(__file__).parents[1]
_SECTIONS = ("Objective", "Estimands", "Standard errors", "Size limits", "Differences from the paper and from R")
_IN_R = {
    r"\bcm\.": "", r"\bTrue\b": "TRUE", r"\bFalse\b": "FALSE", r"\bNone\b": "NULL", r'"(\w+)": ': r"\1 = ",
    r"\{(.*)\}": r"list(\1)", r"^[\[(]([\d., ]+)[\])]$": r"c(\1)",
}  # fmt: skip


def _escaped(text: str) -> str:
    return re.sub(r"([\\%{}])", r"\\\1", text)


def _code(text: str) -> str:
    for pattern, spelling in _IN_R.items():
        text = re.sub(pattern, spelling, text)
    return rf"\verb{{{_escaped(text)}}}"


def _inline(text: str) -> str:
    text = re.sub(r"\[([^\]]+)\]\([^)]+\)", r"\1", text).replace("**", "")
    return "".join(_code(part) if at % 2 else _escaped(part) for at, part in enumerate(text.split("`")))


def _block(block: str) -> str:
    """A paragraph, an indented formula, a list, or a table with the headings Option, Default and Meaning or others."""
    if block.startswith("|"):
        headings, _, *rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in block.splitlines())
        items = []
        for first, *others in rows:
            said = [f"{heading}: {cell.rstrip('.')}." for heading, cell in zip(headings[1:], others, strict=True)]
            text = f"{others[1]} {said[0]}" if headings[0] == "Option" else " ".join(said)
            items.append(rf"  \item{{{_inline(first)}}}{{{_inline(text)}}}")
        return "\n".join([r"\describe{", *items, "}"])
    if block.startswith("- "):
        return "\\itemize{\n" + re.sub(r"^- ", r"\\item ", _inline(block), flags=re.MULTILINE) + "\n}"
    return rf"\preformatted{{{_escaped(block)}}}" if block.startswith("    ") else _inline(block)


def help_page(name: str, function: str) -> str:
    """The Rd text of one method."""
    page = (ROOT / "docs" / "methods" / f"{name}.md").read_text("utf-8")
    page = re.sub(r"^```(python|r|sh)\b.*?^```\n", "", page, flags=re.DOTALL | re.MULTILINE)
    page = re.sub(r"^```\w*\n(.*?)^```", lambda found: re.sub(r"(?m)^(?=.)", "    ", found[1]), page, flags=re.S | re.M)
    title, *parts = re.split(r"^## (.*)\n", page, flags=re.MULTILINE)
    sections = {
        heading: "\n\n".join(_block(block.strip("\n")) for block in re.split(r"\n\n+", text) if block.strip())
        for heading, text in zip(parts[::2], parts[1::2], strict=True)
    }
    title, role = title.partition(": ")[2].strip(), "overlap" if name == "margin" else "method"
    lines = [
        f"% Written by write_help.py from docs/methods/{name}.md.",
        rf"\name{{{function}}}",
        rf"\alias{{{function}}}",
        r"\encoding{UTF-8}",
        rf"\title{{{_inline(title[0].upper() + title[1:])}}}",
        f"\\description{{\n{sections['When to use it']}\n}}",
        rf"\usage{{{function}(...)}}",
        r"\arguments{\item{\dots}{The options below, by name.}}",
        f"\\section{{Options}}{{\n{sections['Options and defaults']}\n}}",
        *(f"\\section{{{heading}}}{{\n{sections[heading]}\n}}" for heading in _SECTIONS),
        rf"\value{{A description to give as \code{{{role}}} to \code{{\link{{att}}}} and its kin.}}",
        f"\\references{{\n{sections['References']}\n}}",
    ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    functions = {name: method.__name__ for name, method in cm.METHODS.items() if name != "unadjusted"}
    for name, function in (functions | {"margin": "Margin"}).items():
        (ROOT / "r" / "man" / f"{function}.Rd").write_text(help_page(name, function), "utf-8")
