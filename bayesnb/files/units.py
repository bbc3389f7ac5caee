"""The unit beside a number: a currency before it, or any short word or sign after it."""

import re

import polars as pl

_CURRENCY_CODES = (
    "USD|EUR|GBP|JPY|KRW|CNY|RMB|INR|CHF|CAD|AUD|NZD|HKD|SGD|TWD|SEK|NOK|DKK|PLN|CZK|HUF|RUB|TRY|"
    "BRL|MXN|ARS|CLP|COP|ZAR|NGN|KES|EGP|AED|SAR|ILS|PKR|BDT|THB|VND|IDR|MYR|PHP"
)
# Other letters before a number make a code, such as C85. Korean and Japanese Windows store their
# currency sign as a backslash.
_BEFORE = rf"(?:[A-Z]{{0,2}}\p{{Sc}}|\\|%|{_CURRENCY_CODES}|Rs\.?|Rp\.?|RM|kr\.?)"
_AFTER = r"(?:/?[\p{L}\p{Sc}°%‰][\p{L}\p{Sc}°/.]{0,11}(?:m[23²³]| [a-z]{1,3})?|m[23²³])"
_DIGITS = r"[-+−]?[.,]?\d(?:[\d.,'’\s]*\d)?\.?(?:[eE][-+]?\d+)?"
_PARTS = rf"^(?<sign>[-+]?)(?<before>{_BEFORE})?\s?(?<digits>{_DIGITS})\s?(?<after>{_AFTER})?$"

#: What a cell must look like before it is tried as a number.
NUMBER_SHAPE = (
    rf"^[^\p{{L}}\d]*{_BEFORE}?[^\p{{L}}\d]*\d[^\p{{L}}]*(?:[eE][-+]?\d+)?\s?{_AFTER}?\)?$"
    r"|^[-+]?(?i:inf|infinity)$|^\p{Sc}\s*-$|^-\s*\p{Sc}$"
)

_SYNONYMS = {
    "원": "₩",
    "KRW": "₩",
    "円": "¥",
    "JPY": "¥",
    "USD": "$",
    "US$": "$",
    "EUR": "€",
    "GBP": "£",
    "INR": "₹",
    "Kg": "kg",
    "KG": "kg",
    "lbs": "lb",
}


def _parts(cells: pl.Series) -> pl.DataFrame:
    """Each cell's sign, digits, and the unit before and after them. (3) and 3- are negative."""
    text = cells.str.normalize("NFKC").str.replace("−", "-")
    text = text.str.replace(r"^\((.+)\)$", "-$1").str.replace(r"^([\d.,]+)-$", "-$1")
    # Excel's accounting format shows zero as a dash beside the currency.
    text = text.str.replace(r"^(\p{Sc})\s*-$|^-\s*(\p{Sc})$", "${1}0${2}")
    return text.str.extract_groups(_PARTS).struct.unnest().with_columns(text=text)


def without_unit(cells: pl.Series) -> pl.Series:
    digits = pl.coalesce(pl.col("sign") + pl.col("digits"), "text")
    return _parts(cells).select(digits.alias(cells.name)).to_series()


def units_of(cells: pl.Series) -> pl.Series:
    """Each cell's unit with synonyms merged, or "" if it has none."""
    before, after = (pl.col(side).fill_null("").replace(_SYNONYMS) for side in ("before", "after"))
    singular = after.str.replace(r"^([a-z]{3,})s$", "$1")
    return _parts(cells).select(before + singular).to_series()


def is_symbol(unit: str) -> bool:
    """Whether it is a currency or percent sign. A word may belong to a level instead, as in 4G."""
    return bool(re.fullmatch(r"[%$€£¥₩₹₽₺₫₱฿\\]", unit))


def is_same_unit(one: str, other: str) -> bool:
    return one == other or {one, other} in ({"\\", "₩"}, {"\\", "¥"})
