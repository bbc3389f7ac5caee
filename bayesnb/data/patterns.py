"""A tokenizer's regular expression, which has the syntax of Polars, run by the `regex` package.

Polars itself cannot run it, because its threads do not survive a fork. The two syntaxes agree
except for the pieces that are translated here.
"""

from collections.abc import Callable
from functools import lru_cache, partial

import regex

#: Unicode 17 took ★, ♡ and their like out of this class. Saved models have them as words.
_PICTOGRAPHS = (
    r"[\p{Extended_Pictographic}\u2388\u2605\u2607-\u2612\u2614-\u2685\u2690-\u2705\u2708-\u2712"
    r"\u2763-\u2767\U0001f000-\U0001f0ff\U0001f10d-\U0001f10f\U0001f12f\U0001f16c-\U0001f171"
    r"\U0001f1ad-\U0001f1e5\U0001f249-\U0001f3fa\U0001f400-\U0001f53d\U0001f546-\U0001f64f"
    r"\U0001f680-\U0001f6ff\U0001f774-\U0001f77f\U0001f7d5-\U0001f7ff\U0001f8ae-\U0001f8ff"
    r"\U0001fa00-\U0001fa6f]"
)
_ESCAPES = {
    r"\p{Extended_Pictographic}": _PICTOGRAPHS,
    r"\z": r"\Z",
    r"\<": r"\m",
    r"\>": r"\M",
    r"\b{start}": r"\m",
    r"\b{end}": r"\M",
    r"\b{start-half}": r"(?<!\w)",
    r"\b{end-half}": r"(?!\w)",
}
_SYNTAX_ELEMENT = regex.compile(
    r"\\[xuU]\{(?P<code>[0-9A-Fa-f]+)\}|\\b\{[a-z-]+\}|\\[pP]\{[^}]*\}|\\."
    r"|\[:(?P<negated>\^?)(?P<posix>[a-z]+):\]|(?P<opening>\[\^?\]?)"
    r"|\(\?(?P<on>[imsxuUR]*)(?:-(?P<off>[imsxuUR]+))?(?P<scope>[:)])|.",
    regex.DOTALL,
)


@lru_cache(maxsize=64)
def compile_findall(pattern: str) -> Callable[[str], list[str]]:
    """A function from a text to the pattern's matches in it."""
    compiled = regex.compile(f"(?V1-f){_translate(pattern)}")  # -f: "ß" does not match "ss"
    # Giving up the GIL around every match would take longer than the match.
    if compiled.groups:  # `findall` would return the groups
        return lambda text: [match[0] for match in compiled.finditer(text, concurrent=False)]
    return partial(compiled.findall, concurrent=False)


def pattern_error(pattern: str) -> str | None:
    """Why a regular expression cannot be used, if it cannot."""
    try:
        compile_findall(pattern)
    except regex.error as error:
        return str(error).split(" at position")[0]  # the position is not in the user's text
    return None


def _translate(pattern: str) -> str:
    pieces = []
    open_sets = 0  # depth of nested [...]
    in_comment = False  # the flag x allows white space, and comments from # to the line's end
    flags: list[set[str]] = [set()]  # those in force in each open group
    for match in _SYNTAX_ELEMENT.finditer(pattern):
        piece = match[0]
        if "x" in flags[-1] and (in_comment or piece == "#" or piece.isspace()):
            in_comment = (in_comment or piece == "#") and "\n" not in piece
            continue
        if match["code"]:
            piece = rf"\U{match['code']:0>8}"
        elif match["posix"] and open_sets:  # these classes are ASCII only
            piece = rf"[{match['negated']}[[:{match['posix']}:]]&&\p{{ASCII}}]"
        elif match["opening"]:
            open_sets += 1
        elif open_sets:
            if piece == "]":
                open_sets -= 1
            elif piece == "|":  # "||" would be a union
                piece = r"\|"
        elif match["scope"]:
            on, off = match["on"], match["off"] or ""
            inherited = flags.pop() if match["scope"] == ")" else flags[-1]
            flags.append((inherited | set(on)) - set(off))
            piece = _translate_flags(on, off, match["scope"])
        elif piece == "(":
            flags.append(flags[-1])
        elif piece == ")" and len(flags) > 1:
            flags.pop()
        elif piece == "$" and "m" not in flags[-1]:  # it would match before a last line break too
            piece = r"\Z"
        pieces.append(_ESCAPES.get(piece, piece))
    return "".join(pieces)


def _translate_flags(on: str, off: str, scope: str) -> str:
    if set(on) & set("UR"):
        raise regex.error(r"for the flag U write lazy repeats such as +?, and for R write \r?$")
    if "u" in off:  # `regex` turns Unicode off by turning ASCII on
        on += "a"
    off = regex.sub("[uUR]", "", off)
    return f"(?{on}-{off}{scope}" if off else f"(?{on}{scope}"
