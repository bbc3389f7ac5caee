"""Values of the user's columns, as people write them."""

import re

_BIN = re.compile(r"(^|=)\[(\S+), (\S+)\)$")


def amount(value: float, digits: int = 7) -> str:
    """Such as "0.25", "2024" and "16,640,000". Four digits take no comma, since years have none."""
    if abs(value) < 10_000:
        return f"{value + 0:.{digits}g}"  # adding 0 drops the sign of -0.0
    is_whole = 10 ** (digits - 1) <= abs(value) < 1e15
    return f"{value:,.0f}" if is_whole else f"{value:,.{digits}g}"


def bin_in_words(name: str) -> str:
    """A name such as "fee=[2e+04, inf)" as "fee: 20,000 or more". Other names are unchanged."""
    if not (found := _BIN.search(name)):
        return name
    low, high = _end(found[2]), _end(found[3])
    words = f"{low} or more" if high == "inf" else f"{low} to {high}"
    column = f"{name[: found.start()]}: " if found[1] else ""
    return column + (f"under {high}" if low == "-inf" else words)


def _end(text: str) -> str:
    try:
        return amount(float(text), 15)  # the name has as many digits as tell the ends apart
    except ValueError:  # a date
        return text
