"""What bayesnb refuses to attempt, checked before anything is allocated."""

MAX_CLASSES = 100_000

#: Numbers in one result, such as draws or weights of evidence, with its working copies: 4 GiB.
MAX_VALUES = 2**29

#: Classes times entries in one family's statistics: 512 MiB. Fitting and predicting hold several
#: tables of this size.
MAX_TABLE = 2**26

#: The largest count or weight. Beyond it, float64 no longer holds every whole number.
MAX_COUNT = 2.0**53

#: A model file, and the part of it that holds names, levels and words.
MAX_FILE_BYTES = 2**34
MAX_DESCRIPTION_BYTES = 2**29


def check_size(n_values: int, what: str, remedy: str, limit: int = MAX_VALUES) -> None:
    """Refuse more numbers than `limit`, or than `MAX_VALUES`."""
    limit = min(limit, MAX_VALUES)
    if n_values > limit:
        raise ValueError(
            f"{what} would hold {n_values:,} numbers ({n_values * 8 / 2**30:,.1f} GiB), but the "
            f"limit is {limit:,}. {remedy}"
        )
