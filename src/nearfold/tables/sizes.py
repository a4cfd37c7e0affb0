"""How much of a file is held at once, and how large its parts may be."""

from nearfold.errors import InputError, argument

TOO_LARGE = "Use fewer rows, or a machine with more memory. Counts take less as a sparse .h5ad."
CHUNK_VALUES, _CHUNK_ROWS = 2**23, 100_000
# The first chunk of a reference settles the roles of its columns, so most tables should fit in it.
DECIDING_VALUES = 2**25
MOST_COLUMNS, LONGEST_ROW = 500_000, 20_000_000
# A packed file may unpack to this many bytes, or to this many times its own size.
_UNPACKED_BYTES, _UNPACKED_RATIO = 10**8, 250


def rows_in_chunk(values_in_row: float) -> int:
    """Enough rows to repay the work that is done for each column, in some hundreds of MB."""
    return max(1, min(_CHUNK_ROWS, int(CHUNK_VALUES / max(1, values_in_row))))


def check_width(n_columns: int, source: str) -> None:
    """Each column of a table costs time of its own, as those of a matrix do not."""
    if n_columns > MOST_COLUMNS:
        raise InputError(
            f"{source} has {n_columns:,} columns, and a table may have {MOST_COLUMNS:,}. Save it "
            f"as .h5ad or .npy, which have no limit, or with its features in rows, for "
            f"{argument('transpose', True)}."
        )


def check_unpacked(n_unpacked: float, n_packed: int, source: str) -> None:
    if n_unpacked > max(_UNPACKED_BYTES, _UNPACKED_RATIO * n_packed):
        raise InputError(
            f"{source} unpacks to about {n_unpacked / 1e9:,.1f} GB, which is over the limit of "
            f"{_UNPACKED_RATIO} times its own size. If that is as it should be, unpack it first."
        )
