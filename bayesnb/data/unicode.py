"""Unicode normalisation, so that texts that look the same are equal."""

import re
import unicodedata
from functools import lru_cache

import regex

#: Text of only the listed characters is already normalised. `re` tests this faster than `regex`.
_MAY_NEED_NORMALISING = re.compile("[^\0-\x7fÀ-ÿЀ-џぁ-ゖァ-ヺ一-鿿ㄱ-ㅣ가-힣]+")

#: Joiners, selectors and tags that are part of an emoji stay. Hangul fillers show as blanks.
_INVISIBLE = (
    r"(?!\u200d\p{Extended_Pictographic})"
    r"[\p{Default_Ignorable_Code_Point}--[\ufe0f\U000e0020-\U000e007f\u3164\uffa0]]"
)
_BLANK = r"[[\p{Zs}\u3164\uffa0]--\x20]"
_WIDTH_VARIANT = r"[\p{dt=Wide}\p{dt=Narrow}]"

#: Ligatures, styled letters and the like. NFKC would also rewrite symbols (™, ², ½), let ㅋ fuse
#: with the syllable beside it, and take Thai and Lao vowels apart.
_SHAPE_VARIANT = (
    r"[[\p{dt=Compat}\p{dt=Font}\p{dt=Initial}\p{dt=Medial}\p{dt=Final}\p{dt=Isolated}]"
    r"&&[\p{L}\p{Nd}\p{Nl}\p{Radical}]"
    r"--[\p{Hangul}\p{Thai}\p{Lao}\p{Extended_Pictographic}]]"
)

# The look-ahead rules out most characters in one test.
_VARIANT = regex.compile(
    r"(?=[\P{dt=None}\p{Default_Ignorable_Code_Point}])"
    rf"(?:(?P<invisible>{_INVISIBLE})|(?P<blank>{_BLANK})|(?P<width>{_WIDTH_VARIANT})"
    rf"|{_SHAPE_VARIANT})",
    regex.V1,
)


def normalise_text(text: str, normalize: bool) -> str:
    """The text in composed form (NFC). `normalize` also replaces variants of characters."""
    if text.isascii() or not _MAY_NEED_NORMALISING.search(text):
        return text
    if normalize:
        text = _MAY_NEED_NORMALISING.sub(lambda run: _without_variants(run[0]), text)
    return unicodedata.normalize("NFC", text)


@lru_cache(maxsize=1024)  # the same punctuation and emoji come again and again
def _without_variants(characters: str) -> str:
    return _VARIANT.sub(_usual_form, characters, concurrent=False)


def _usual_form(variant: regex.Match[str]) -> str:
    match variant.lastgroup:
        case "invisible":
            return ""
        case "blank":
            return " "
        case "width":  # one step only: NFKC would go on from ㅋ to a jamo that fuses
            return chr(int(unicodedata.decomposition(variant[0]).split()[1], 16))
    return unicodedata.normalize("NFKC", variant[0])
