"""Families and priors typed as text. They are parsed, and never evaluated."""

import ast
import difflib
import inspect
import re
from typing import Any

import bayesnb
from bayesnb import priors
from bayesnb.data.errors import show
from bayesnb.families.base import Family

_FAMILY = re.compile(r"\s*[A-Za-z][\w-]*\s*(\(.*)?", re.DOTALL)


def _constructors() -> dict[str, Any]:
    """Every public family and prior, by its name in lower case."""
    names = (name for name in dir(bayesnb) if name[0].isupper() and name != "Custom")
    classes = (getattr(bayesnb, name) for name in names if not name.endswith("NB"))
    allowed = (Family, priors.ConjugatePrior, priors.Prior)
    return {cls.__name__.lower(): cls for cls in classes if issubclass(cls, allowed)}


def _construct(name: str, args: list[Any], keywords: dict[str, Any]) -> Any:
    known = _constructors()
    if (cls := known.get(name.lower())) is None:
        close = difflib.get_close_matches(name.lower(), known, n=1)
        names = ", ".join(known[key].__name__ for key in close or known)
        hint = f"Did you mean {names}?" if close else f"Choose from {names}."
        raise ValueError(f"{show(name)} is no family or prior. {hint}")
    try:
        return cls(*args, **keywords)
    except TypeError as error:
        takes = ", ".join(inspect.signature(cls).parameters)
        raise ValueError(f"{cls.__name__} takes {takes}: {error}.") from None


def _from_ast(node: ast.expr | None) -> Any:
    match node:
        case ast.Call(func=ast.Name(id=name), args=args, keywords=keywords):
            given = {str(keyword.arg): _from_ast(keyword.value) for keyword in keywords}
            return _construct(name, list(map(_from_ast, args)), given)
        case ast.Name(id=word):  # spares the user a second level of quotes in the shell
            return {"true": True, "false": False}.get(word, word)
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return tuple(map(_from_ast, items))
        case ast.Dict(keys=keys, values=values):
            return dict(zip(map(_from_ast, keys), map(_from_ast, values), strict=True))
        case ast.Constant(value=value):
            return value
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
            return -number
    raise SyntaxError


def parse_value(text: str, option: str) -> Any:
    """Numbers, words, lists, mappings, families and priors, in Python's syntax."""
    try:
        return _from_ast(ast.parse(text.strip(), mode="eval").body)
    except SyntaxError, TypeError, RecursionError, MemoryError:
        raise ValueError(
            f"{option} cannot read {show(text)}. Write numbers, words, [lists], {{key: value}} "
            "and priors such as Gamma(2, 1), with no arithmetic."
        ) from None


def parse_family(text: str) -> tuple[str | None, Family[Any] | str]:
    """`COLUMNS=FAMILY` as its two parts. Column names and the family may both hold a "="."""
    starts = [0, *(equals.end() for equals in re.finditer("=", text))]
    # "Age (years)=Gaussian" begins like a call, but does not end like one.
    likely = [
        start
        for start in starts
        if _FAMILY.fullmatch(text[start:]) and not re.search(r"\)\s*=", text[start:])
    ] or starts[-1:]
    # "Age (years) at entry=Gaussian" passes for one, but not for that of a family.
    known = {*_constructors(), "drop"}
    named = (start for start in likely if text[start:].partition("(")[0].strip().lower() in known)
    start = next(named, likely[0])
    rest = text[start:]
    family = parse_value(rest, "--family")
    if isinstance(family, str) and family != "drop":
        family = _construct(family, [], {})
    if not isinstance(family, Family | str):
        raise ValueError(
            f"--family needs a family, but {show(rest)} is none. A prior goes inside one, as in "
            '"calls=Poisson(prior=Gamma(2, 1))".'
        )
    return text[: start - 1].strip() if start else None, family


def parse_sampler(texts: list[str]) -> dict[str, Any] | None:
    options = {}
    pairs = [pair for text in texts for pair in re.split(r",\s*(?=[\w-]+=)", text)]
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals:
            raise ValueError(f"--sampler needs NAME=VALUE, as in draws=500, but got {show(pair)}.")
        options[name.strip().replace("-", "_")] = parse_value(value, "--sampler")
    return options or None
