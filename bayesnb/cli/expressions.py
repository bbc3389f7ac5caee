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
    kinds = (getattr(bayesnb, name) for name in names if not name.endswith("NB"))
    allowed = (Family, priors.ConjugatePrior, priors.Prior)
    return {kind.__name__.lower(): kind for kind in kinds if issubclass(kind, allowed)}


def _construct(name: str, args: list[Any], keywords: dict[str, Any]) -> Any:
    known = _constructors()
    if (kind := known.get(name.lower())) is None:
        close = difflib.get_close_matches(name.lower(), known, n=1)
        names = ", ".join(known[key].__name__ for key in close or known)
        hint = f"Did you mean {names}?" if close else f"Choose from {names}."
        raise ValueError(f"{show(name)} is no family or prior. {hint}")
    try:
        return kind(*args, **keywords)
    except TypeError as error:
        takes = ", ".join(inspect.signature(kind).parameters)
        raise ValueError(f"{kind.__name__} takes {takes}: {error}.") from None


def _value(node: ast.expr | None) -> Any:
    match node:
        case ast.Call(func=ast.Name(id=name), args=args, keywords=keywords):
            given = {str(keyword.arg): _value(keyword.value) for keyword in keywords}
            return _construct(name, list(map(_value, args)), given)
        case ast.Name(id=word):  # spares the user a second level of quotes in the shell
            return {"true": True, "false": False}.get(word, word)
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return tuple(map(_value, items))
        case ast.Dict(keys=keys, values=values):
            return dict(zip(map(_value, keys), map(_value, values), strict=True))
        case ast.Constant(value=value):
            return value
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
            return -number
    raise SyntaxError


def read_value(text: str, option: str) -> Any:
    """Numbers, words, lists, mappings, families and priors, in Python's spelling."""
    try:
        return _value(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, TypeError, RecursionError, MemoryError):
        raise ValueError(
            f"{option} cannot read {show(text)}. Write numbers, words, [lists], {{key: value}} "
            "and priors such as Gamma(2, 1), with no arithmetic."
        ) from None


def read_family(text: str) -> tuple[str | None, Family[Any] | str]:
    """`COLUMNS=FAMILY` as its two parts. Column names and the family may both hold a "="."""
    for start in 0, *(found.end() for found in re.finditer("=", text)):
        # "Age (years)=Gaussian" begins like a call, but does not end like one.
        if _FAMILY.fullmatch(rest := text[start:]) and not re.search(r"\)\s*=", rest):
            break
    family = read_value(rest, "--family")
    if isinstance(family, str) and family != "drop":
        family = _construct(family, [], {})
    if not isinstance(family, Family | str):
        raise ValueError(
            f"--family needs a family, but {show(rest)} is none. A prior goes inside one, as in "
            '"calls=Poisson(prior=Gamma(2, 1))".'
        )
    return text[: start - 1].strip() if start else None, family


def read_sampler(texts: list[str]) -> dict[str, Any] | None:
    options = {}
    for pair in (pair for text in texts for pair in re.split(r",\s*(?=[\w-]+=)", text)):
        name, equals, value = pair.partition("=")
        if not equals:
            raise ValueError(f"--sampler needs NAME=VALUE, as in draws=500, but got {show(pair)}.")
        options[name.strip().replace("-", "_")] = read_value(value, "--sampler")
    return options or None
