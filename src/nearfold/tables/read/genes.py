"""What `var` says of a matrix's columns: what they are called, and which belong together."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from nearfold.errors import InputError, argument
from nearfold.runtime import Array
from nearfold.tables.infer import ExpectedColumns, choose_features
from nearfold.tables.names import (
    are_ensembl_ids,
    counter_summaries,
    feature_key,
    feature_keys,
    find_column,
    fold,
    listing,
    numbered,
    tidy_all,
)

_SYMBOLS = re.compile(
    r"(gene|hgnc|mgi|feature)?symbols?|(gene|feature|externalgene|geneshort)names?"
    r"|genes?|names?|features?"
)
_IDS = re.compile(r"(gene|feature)?ids?|accession")
_TYPE_COLUMN = re.compile(r"(feature)?types?|modalit(y|ies)|mod|assay")
# In order of preference. CELLxGENE's `feature_type` holds biotypes, which are none of these.
_TYPES = (
    re.compile(r"gene ?expression|gex|rna"),
    re.compile(r"antibody( capture)?|adt|prot(ein)?( expression)?|ab"),
    re.compile(r"peaks?|atac"),
    re.compile(r".* capture|hto|custom"),
)
# Cell Ranger puts the genome before each name and id, if its reference has several.
_GENOME = re.compile(r"(.+?)_+ENS[A-Z]*G\d{11}|((?:GRC[a-z]|hg|mm)\d+)_+.")


class Genes(NamedTuple):
    """`names` and `aliases` are for every column, and `kept` has the positions of those to use."""

    names: tuple[str, ...]
    aliases: tuple[str, ...] | None
    kept: Array
    notes: list[str]
    is_named: bool = True


def choose_genes(
    var: pd.DataFrame | None, width: int, expected: ExpectedColumns, source: str
) -> Genes:
    """An embedding has no `var`."""
    keys = {} if var is None else {feature_key(str(name)): name for name in var.columns}
    genes = (
        Genes(tuple(numbered(width)), None, np.arange(width), [], False)
        if var is None
        else (_of_one_genome(_named(var, keys, expected, source), var, keys, expected, source))
    )
    chosen, notes = choose_features(genes.names, genes.aliases, expected, source)
    genes.notes.extend(notes)
    if chosen is not None:
        genes = genes._replace(kept=np.intersect1d(genes.kept, chosen))
    elif summaries := counter_summaries(genes.names):
        names = listing([genes.names[at] for at in summaries])
        genes = _without(genes, list(summaries), f"sum up unassigned reads: {names}", source)
    if var is not None:
        genes = _without(genes, filtered_genes(var), "are filtered, so are 0 throughout", source)
        for column in (name for key, name in keys.items() if _TYPE_COLUMN.fullmatch(key)):
            genes = _of_one_type(genes, var[column], chosen is not None, expected, source)
    if not len(genes.kept):
        raise InputError(f"{source} has no features left. {' '.join(genes.notes)}")
    return genes


def filtered_genes(var: pd.DataFrame) -> list[int]:
    """CELLxGENE keeps the columns of genes that a study dropped, and fills them with zeros."""
    if "feature_is_filtered" not in var:
        return []
    flags = var["feature_is_filtered"]
    is_set = flags if flags.dtype == bool else flags.astype(str).str.lower().isin(["true", "1"])
    return np.flatnonzero(is_set).tolist()


def _without(genes: Genes, places: Sequence[int] | Array, reason: str, source: str) -> Genes:
    if not len(places):
        return genes
    kept = genes.kept[~np.isin(genes.kept, places)]
    note = f"{source}: left out {len(genes.kept) - len(kept):,} features that {reason}."
    return genes._replace(kept=kept, notes=genes.notes + [note] * (len(kept) < len(genes.kept)))


def _texts(cells: pd.Series | pd.Index) -> tuple[str, ...]:
    return tidy_all(tuple(cells.to_numpy(object).tolist()))


def _named(
    var: pd.DataFrame, keys: dict[str, str], expected: ExpectedColumns, source: str
) -> Genes:
    """By the index, unless that only numbers the genes; and by a column that names them too."""
    names = index = _texts(var.index)
    texts = [name for name in keys.values() if var[name].dtype.kind == "O"]
    symbols = [name for key, name in keys.items() if name in texts and _SYMBOLS.fullmatch(key)]
    ids = [name for name in texts if are_ensembl_ids(var[name].array)]
    ids += [name for key, name in keys.items() if _IDS.fullmatch(key)]
    is_numbered = all(map(str.isdecimal, index))
    # AnnData numbers the genes of a bare matrix, and such numbers match nothing by name.
    is_bare = is_numbered and all(name == str(at) for at, name in enumerate(index))
    found = []
    if (given := expected.options.gene_names) is not None:
        if (at := find_column(given, list(map(str, var.columns)), source)) is None:
            has = f"It has {listing(list(var.columns))}." if keys else "It has none."
            raise InputError(f"{source} has no column {given!r} in var. {has}")
        found = [var.columns[at]]
    elif is_numbered:
        distinct = [name for name in texts if is_bare and var[name].nunique() > 0.9 * len(var)]
        found = [name for name in symbols if name not in ids] or ids[:1] or distinct
    if found:
        names = _texts(var[found[0]])
        if any(
            np.mean(np.array(_texts(var[other])) == np.array(names)) < 0.5 for other in found[1:]
        ):
            raise InputError(
                f"{source} only numbers its genes, and {listing(found)} in var could each name "
                f"them. Choose one with {argument('gene_names')}."
            )
        names = tuple(name or number for name, number in zip(names, index, strict=True))
    notes = [f"{source}: named the genes by var[{name!r}]." for name in found[:1]]
    others = [index] if found and not is_numbered else []
    columns = symbols if are_ensembl_ids(names) else ids + symbols
    candidates = (_texts(var[name]) for name in columns if name not in found)
    aliases = next((other for other in candidates if other != names), others[0] if others else None)
    return Genes(names, aliases, np.arange(len(var)), notes, bool(found) or not is_bare)


def _of_one_genome(
    genes: Genes, var: pd.DataFrame, keys: dict[str, str], expected: ExpectedColumns, source: str
) -> Genes:
    """Names lose their genome, unless that is all that keeps two species' genes apart."""
    given = expected.options.genome
    marked = [each for each in (genes.aliases, genes.names) if each and _GENOME.match(each[0])]
    if "genome" in keys:
        genomes = _texts(var[keys["genome"]])
    else:
        genomes = _genomes_in(marked[0]) if marked else ()
    known = _distinct(genomes)
    at = None if given is None else find_column(given, known, source)
    if given is not None and at is None and (len(known) > 1 or not expected.is_paired):
        has = f"holds the genomes {listing(known)}" if known else "names no genomes"
        raise InputError(f"{source} {has}, so {argument('genome', given)} chooses none.")
    if not known:
        return genes
    aliases = genes.aliases and _stripped(genes.aliases, genomes)
    plain = genes._replace(names=_stripped(genes.names, genomes), aliases=aliases)
    if len(known) == 1:
        return plain

    def only(genome: str) -> Genes:
        others = [at for at, own in enumerate(genomes) if own not in ("", genome)]
        return _without(plain, others, f"are not of the genome {genome!r}", source)

    if at is not None:
        return only(known[at])
    pairs = set(zip(map(fold, plain.names), genomes, strict=True))
    if len(pairs) == len({name for name, _ in pairs}):
        return plain
    note = f"{source}: kept the genes of {listing(known)}, of which {argument('genome')} picks one."
    genes = genes._replace(aliases=plain.names, notes=[*genes.notes, note])
    if (reference := expected.reference) is None:
        return genes
    # Letter case is what tells a mouse's Cd3e from a human's CD3E.
    theirs = {*(reference.feature_names or ()), *(reference.feature_aliases or ())}
    both = [genes] * (not theirs.isdisjoint(set(genes.names) - set(plain.names)))
    return max([*both, *map(only, known)], key=lambda each: _n_shared(each, theirs))


def _n_shared(genes: Genes, names: set[str]) -> int:
    sides = (genes.names, genes.aliases or genes.names)
    return max(len(names.intersection(side[at] for at in genes.kept)) for side in sides)


@lru_cache(maxsize=4)
def _distinct(texts: tuple[str, ...]) -> list[str]:
    return sorted(set(texts) - {""})


@lru_cache(maxsize=4)
def _genomes_in(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(found[1] or found[2] if found else "" for found in map(_GENOME.match, names))


@lru_cache(maxsize=4)
def _stripped(names: tuple[str, ...], genomes: tuple[str, ...]) -> tuple[str, ...]:
    """Parse puts the genome last."""
    return tuple(
        name.removeprefix(f"{genome}_").lstrip("_").removesuffix(f"_{genome}") if genome else name
        for name, genome in zip(names, genomes, strict=True)
    )


def _of_one_type(
    genes: Genes, column: pd.Series, is_listed: bool, expected: ExpectedColumns, source: str
) -> Genes:
    """Genes, antibodies, guides and peaks are counted on different scales, and swamp each other."""
    if len(_distinct(texts := _texts(column))) < 2:
        return genes
    types = np.array(texts, object)[genes.kept]
    ranks = {
        kind: next((at for at, known in enumerate(_TYPES) if known.fullmatch(fold(kind))), np.inf)
        for kind in sorted(set(types))
    }
    if min(ranks.values(), default=np.inf) == np.inf:
        return genes
    keys = np.array(feature_keys(genes.names), object)[genes.kept]

    def merit(kind: str) -> tuple[float, ...]:
        """A query's type is the one that is most like its reference's features."""
        own = keys[types == kind]
        shared = len(expected.wanted.intersection(own))
        by_alias = [genes.aliases[at] for at in genes.kept[types == kind]] if genes.aliases else []
        shared = max(shared, len(expected.wanted.intersection(feature_keys(tuple(by_alias)))))
        return shared, shared / len(own), -ranks[kind], len(own)

    is_other = types != max(ranks, key=merit)
    if is_listed:
        # What the user lists is used, but CD4 means the gene and not the antibody as well.
        is_other &= pd.Index(keys).isin(keys[~is_other])
    reason = f"are {listing(sorted(set(types[is_other])))}"
    return _without(genes, genes.kept[is_other], reason, source)
