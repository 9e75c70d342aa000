"""The largest inputs accepted. Each is checked before anything is allocated."""

MAX_COVARIATES = 5000
MAX_LEVELS = 1000
MAX_COUNTED_ROWS = 50_000_000
MAX_DIMENSION = 4096
MAX_GRID_CELLS = 10_000_000
MAX_BOOTSTRAP_REPLICATES = 10_000
MAX_BOOTSTRAP_VALUES = 200_000_000


def refuse_above(limit: int, size: int, what: str, mend: str) -> None:
    """Raise a ValueError if `size` of `what` is past `limit`."""
    if size > limit:
        raise ValueError(f"{size:,} {what} is past the limit of {limit:,}. {mend}")
