"""What bayesnb refuses to attempt, checked before anything is allocated."""

MAX_CLASSES = 100_000

#: Numbers in one table of statistics, parameters or draws: 4 GiB of float64.
MAX_VALUES = 2**29

#: The largest count or weight. Beyond it, float64 no longer holds every whole number.
MAX_COUNT = 2.0**53

#: A model file, and the part of it that holds names, levels and words.
MAX_FILE_BYTES = 2**34
MAX_DESCRIPTION_BYTES = 2**29


def check_size(n_values: int, what: str, remedy: str) -> None:
    """Refuse a table of more than `MAX_VALUES` numbers."""
    if n_values > MAX_VALUES:
        raise ValueError(
            f"{what} would hold {n_values:,} numbers ({n_values * 8 / 2**30:,.1f} GiB), but the "
            f"limit is {MAX_VALUES:,}. {remedy}"
        )
