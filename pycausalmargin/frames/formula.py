"""Reading ``outcome ~ treatment | covariates``. formulaic expands the terms; `syntax` reads each variable."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache

from pycausalmargin.core.errors import FormulaError
from pycausalmargin.frames.syntax import Token, parse, quote, tokenize

MOST_TERMS = 2_000


@dataclass(frozen=True)
class Model:
    """A formula's parts, as the source text of their variables. ``dotted`` are those that only ``.`` brought in."""

    text: str
    outcome: str | None
    treatment: str
    terms: tuple[tuple[str, ...], ...]
    dotted: frozenset[str] = frozenset()

    @property
    def variables(self) -> list[str]:
        """The variables of the covariate terms."""
        return list(dict.fromkeys(variable for term in self.terms for variable in term))


def read_formula(text: object, columns: Sequence[str], named: Collection[str], *, has_outcome: bool) -> Model:
    """Parse a formula. ``.`` stands for every column that is not the outcome, the treatment or in ``named``."""
    shape = '"outcome ~ treatment | covariates"' if has_outcome else '"treatment ~ covariates"'
    if not isinstance(text, str):
        raise FormulaError(f"The formula comes first, as text like {shape}, not a {type(text).__name__}.")
    sides = _split(text, "~")
    right = _split(sides[-1], "|")
    if len(sides) != 2 or len(right) > 1 + has_outcome or not all((*sides, *right)):
        raise FormulaError(f"Write the formula as {shape}, not {text!r}.")
    outcome = sides[0] if has_outcome else None
    treatment, covariates = [*right, "1"][:2] if has_outcome else sides
    if parse(treatment).value in ("+", "*", ":") and parse(treatment).kind == "call":
        raise FormulaError(
            f"The treatment must be one variable, not {treatment!r}. "
            f"Write {shape}; for a curve use poly(), bs() or ns()."
        )
    taken = {*named, *parse(treatment).names(), *(parse(outcome).names() if outcome else ())}
    others = tuple(quote(column) for column in columns if column not in taken)
    has_dot = any(token.text == "." for token in tokenize(covariates))
    terms, written = _expand(covariates, others if has_dot else ())
    return Model(" ".join(text.split()), outcome, treatment, terms, frozenset(others if has_dot else ()) - written)


def _split(text: str, symbol: str) -> list[str]:
    parts, start, depth = [], 0, 0
    for token in tokenize(text):
        depth += (token.text == "(") - (token.text == ")")
        if token.text == symbol and depth == 0:
            parts.append(text[start : token.start].strip())
            start = token.stop
    return [*parts, text[start:].strip()]


@lru_cache(maxsize=256)
def _expand(text: str, dot: tuple[str, ...]) -> tuple[tuple[tuple[str, ...], ...], frozenset[str]]:
    """Return the terms, and the variables written out. formulaic sees each variable as a plain symbol."""
    from formulaic import Formula
    from formulaic.errors import FormulaicError

    symbols: dict[str, str] = {}
    pieces, written, tokens, at = [], set[str](), tokenize(text), 0
    while at < len(tokens):
        token, at = tokens[at], at + 1
        if token.kind != "name":
            if token.text not in ("+", "-", "*", "/", ":", "^", "(", ")", "%in%") and token.kind != "number":
                raise FormulaError(
                    f"Unexpected {token.text!r} in {text!r}. Wrap a calculation in I(), or a name in `backticks`."
                )
            pieces.append(token.text)
            continue
        at = _end_of_call(tokens, at)
        source = text[token.start : tokens[at - 1].stop]
        variables = dot if source == "." else [quote(parse(source).value) if parse(source).kind == "name" else source]
        written.update(() if source == "." else variables)
        pieces.append("(" + (" + ".join(symbols.setdefault(v, f"v{len(symbols)}") for v in variables) or "1") + ")")
    if len(symbols) > MOST_TERMS:
        raise FormulaError(f"The formula has {len(symbols):,} variables, past the limit of {MOST_TERMS:,}.")
    try:
        expanded = Formula(
            " ".join(piece[1:-1] if piece.startswith("(v") and "+" not in piece else piece for piece in pieces)
        )
    except FormulaicError as error:
        raise FormulaError(f"Cannot read the covariates {text!r}. Check the operators and brackets.") from error
    sources = {symbol: variable for variable, symbol in symbols.items()}
    terms = (tuple(sources[f.expr] for f in term.factors if f.expr in sources) for term in expanded)  # type: ignore[attr-defined]
    return tuple(term for term in terms if term), frozenset(written)


def _end_of_call(tokens: list[Token], at: int) -> int:
    """Step over the brackets that open at ``at``, if any do."""
    depth = 0
    while at < len(tokens) and (depth or tokens[at].text == "("):
        depth += (tokens[at].text == "(") - (tokens[at].text == ")")
        at += 1
        if not depth:
            break
    return at
