"""Two small files read as `nearfold label` reads them."""

from nearfold.tables import open_pair


def read_pair(reference, query, column, options):
    known, chunks = open_pair(reference, query, column, options)
    assert chunks.is_whole
    return known.joined([known.first]), chunks.first
