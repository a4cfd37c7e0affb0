"""Genes matched by any of their identifiers."""

import numpy as np
import pandas as pd
import pytest

from nearfold import InputError
from nearfold.prepare import Features
from nearfold.report.summary import describe_match
from nearfold.tables import Table

SYMBOLS = ("CD3E", "HLA-A", "LYZ")
IDS = ("ENSG00000198851", "ENSG00000206503", "ENSG00000090382")
VERSIONED = tuple(f"{name}.{at + 9}" for at, name in enumerate(IDS))


def genes(names, aliases=None):
    values = np.zeros((1, len(names)))
    return Table("cells", values, names, np.ones(1), pd.DataFrame(), feature_aliases=aliases)


def match_features(reference, query):
    return Features.of(reference).match(query)


def pairs(reference, query):
    """For each shared feature, its columns in the reference and in the query."""
    own, match = match_features(reference, reference), match_features(reference, query)
    return sorted(
        (tuple(np.flatnonzero(own.places == feature)), tuple(np.flatnonzero(match.places == at)))
        for at, feature in enumerate(match.shared)
    )


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (genes(SYMBOLS, IDS), genes(IDS[::-1])),
        (genes(SYMBOLS, IDS), genes(VERSIONED[::-1])),
        (genes(IDS, SYMBOLS), genes(("Lyz", "Hla-a", "Cd3e"))),
        (genes(IDS), genes(VERSIONED[::-1])),
        (genes(SYMBOLS), genes(("LYZ", "HLA.A", "CD3E"))),
        (genes(SYMBOLS, IDS), genes(("LZM", "HLA-A", "T3E"), VERSIONED[::-1])),
    ],
)
def test_either_side_may_hold_the_other_identifier(first, second):
    assert (
        pairs(first, second) == pairs(second, first) == [((0,), (2,)), ((1,), (1,)), ((2,), (0,))]
    )


def test_ids_that_share_a_symbol_are_one_feature_and_blank_aliases_match_nothing():
    reference = genes(("LYZ", "LYZ", "CD3E"), (IDS[0], IDS[1], ""))
    assert pairs(reference, genes(IDS, ("", "", ""))) == [((0, 1), (0, 1))]
    assert pairs(genes(("LYZ",)), genes(IDS, ("LYZ", "", "LYZ"))) == [((0,), (0, 2))]


def test_the_notes_say_how_genes_were_matched():
    (note,) = describe_match(match_features(genes(SYMBOLS, IDS), genes(IDS)), "ours", "theirs")
    assert note.startswith("Genes matched through their other identifier: 3, such as 'ENSG")


def test_symbols_beside_ids_alone_are_refused_with_the_reason():
    with pytest.raises(InputError, match="Symbols match Ensembl ids only if a file has both"):
        match_features(genes(SYMBOLS), genes(IDS))
