"""Numbers and lists as sentences and tables show them."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Any


def number(value: float, sign: str = "") -> str:
    """A score in few characters."""
    if math.isnan(value):
        return "-"
    if abs(value) < 10:
        return f"{value:{sign}.3f}"
    return f"{value:{sign}.1f}" if abs(value) < 1000 else f"{value:{sign}.2g}"


def with_spread(value: float, spread: float, sign: str = "") -> str:
    return number(value, sign) + ("" if math.isnan(spread) else f" ± {number(spread)}")


def count(n: float, noun: str) -> str:
    """Such as "1 row" and "3 classes"."""
    plural = "es" if noun.endswith("s") else "s"
    return f"{n:,.10g} {noun}{'' if n == 1 else plural}"


def and_more(shown: str, n_hidden: int) -> str:
    """Such as "a, b and 5 more", or just what is shown if nothing is hidden."""
    return f"{shown} and {n_hidden:,} more" if n_hidden > 0 else shown


def first_few(names: Iterable[Any], most: int) -> str:
    """Names with commas between them: "a, b, c", or "a, b, c and 5 more"."""
    words = list(map(str, names))
    return and_more(", ".join(words[:most]), len(words) - most)


def listed(names: Iterable[Any], most: int = 8) -> str:
    """Names as in a sentence: "a, b and c", or "a, b and 5 more"."""
    words = list(map(str, names))
    if len(words) > most:
        return first_few(words, most - 1)
    return " and ".join([", ".join(words[:-1]), words[-1]] if len(words) > 1 else words)


def cut_short(n_hidden: int, what: str = "") -> list[str]:
    """The line to put under a table that hides some rows, or no line."""
    return [and_more("...", n_hidden) + what] if n_hidden > 0 else []


def numbered(names: Iterable[str]) -> list[str]:
    """The names, with a number after any that has come before, as in "tree", "tree 2"."""
    seen, distinct = Counter[str](), []
    for name in names:
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name} {seen[name]}")
    return distinct


def showing_spaces(text: str) -> str:
    """In quotes if it begins or ends with a space, as a run of characters may."""
    return text if text == text.strip() else f'"{text}"'
