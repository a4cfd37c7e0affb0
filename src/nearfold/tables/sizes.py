"""How much of a file is held at once."""

TOO_LARGE = "Use fewer rows, or a machine with more memory. Counts take less as a sparse .h5ad."
CHUNK_VALUES, _CHUNK_ROWS = 2**23, 100_000


def rows_in_chunk(values_in_row: float) -> int:
    """Enough rows to repay the work that is done for each column, in some hundreds of MB."""
    return max(1, min(_CHUNK_ROWS, int(CHUNK_VALUES / max(1, values_in_row))))
