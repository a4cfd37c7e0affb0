"""The two ways to name a gene: its symbol and its Ensembl id."""

import re
from collections.abc import Sequence

import pandas as pd

from nearfold.tables.names import feature_key, tidy

_ENSEMBL = re.compile(r"ENS[A-Z]*G\d{11}(\.\d+)?")
_SYMBOLS = re.compile(
    r"(gene|hgnc|mgi)?symbols?|(gene|feature|externalgene|geneshort)names?|genes?|names?"
)
_IDS = re.compile(r"(gene|feature)?ids?|accession")
_NAMES_ASKED = 200


def are_ensembl_ids(names: Sequence[object]) -> bool:
    """Whether nearly all are: files of symbols use the id for a gene that has no symbol."""
    asked = names[:: max(1, len(names) // _NAMES_ASKED)]
    return sum(bool(_ENSEMBL.fullmatch(str(name))) for name in asked) > 0.8 * len(asked)


def other_names(var: pd.DataFrame) -> list[str] | None:
    """The column of `var` that names the genes in the way that its index does not."""
    keys = {name: feature_key(str(name)) for name in var.columns}
    if are_ensembl_ids(var.index):
        found = [name for name, key in keys.items() if _SYMBOLS.fullmatch(key)]
    else:
        found = [name for name in keys if are_ensembl_ids(var[name].to_numpy().tolist())]
        found += [n for n, key in keys.items() if _IDS.fullmatch(key) or _SYMBOLS.fullmatch(key)]
    for name in found:
        names = ["" if pd.isna(cell) else tidy(cell) for cell in var[name]]
        if names != list(var.index):
            return names
    return None
