"""A model's features, and where a query keeps them."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import field, replace
from functools import cached_property
from itertools import compress
from pathlib import PurePath
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
import pandas as pd

from nearfold.errors import InputError, argument
from nearfold.prepare.orthologs import orthologs_of
from nearfold.runtime import COUNT, MAPPING, NAMES, Array, Frozen, Quantity, remembered, require
from nearfold.tables import Table, category_name, feature_key, fold, listing, numbered

_ENSEMBL = re.compile(r"(ens[a-z]*g\d{11})(\.\d+)?", re.IGNORECASE)
_VERSION, _SEPARATORS = re.compile(r"\.(?<=\d{11}\.)\d+"), re.compile(r"[-_.\s\u200b\ufeff]")
UNSEEN = -1
_Key = Callable[[str], str]


class Match(NamedTuple):
    """How a table's columns line up with a model's features."""

    # The positions of the features that the table has, ascending.
    shared: Array
    # For each of the table's columns, its feature's place in `shared`, or -1.
    places: Array
    # The features that only the model has, those that only the table has, and those that it has
    # in several columns.
    lost: Sequence[str] = ()
    spare: Sequence[str] = ()
    repeated: Sequence[str] = ()
    # The model's name and the table's, where they are spelled differently or met by an alias.
    respelled: Sequence[tuple[str, str]] = ()
    aliased: Sequence[tuple[str, str]] = ()
    # Likewise, those that a gene map paired. None without one.
    orthologs: Sequence[tuple[str, str]] | None = None


class Features(Frozen):
    """The features that a model takes, each once. Without `names` they go by position."""

    # The name of the file that they came from, without its folder.
    source: str
    count: Annotated[int, Quantity(COUNT, counts="features")]
    names: Annotated[Array | None, Quantity(NAMES, "features")]
    # Each feature's other name, or "": a gene's Ensembl id beside its symbol, or the reverse.
    aliases: Annotated[Array | None, Quantity(NAMES, "features")]
    # By a feature's position, the texts that its values 0, 1, … stand for.
    categories: Annotated[dict[str, list[str]], Quantity(MAPPING)]
    holds_cells: bool = False
    is_embedding: bool = False
    # Where a name repeats, its later columns' aliases, each with that name.
    later_aliases: Annotated[dict[str, str], Quantity(MAPPING)] = field(default_factory=dict)
    # As in `Table`: what a reader must know to read a query alike.
    axes: str = ""
    is_signed: bool = False
    times: Annotated[dict[str, str], Quantity(MAPPING)] = field(default_factory=dict)

    @classmethod
    def of(cls, table: Table, in_order: bool = False) -> Self:
        """Sorted by name unless `in_order`, so that the order of the columns changes nothing."""
        names = aliases = None
        later = {}
        columns = list(range(table.values.shape[1]))
        if (given := table.feature_names) is not None:
            firsts = dict(zip(given[::-1], columns[::-1], strict=True))
            columns = sorted(firsts.values(), key=None if in_order else given.__getitem__)
            names = np.array(given, object)[columns]
            if table.feature_aliases:
                aliases = np.array(table.feature_aliases, object)[columns]
            if table.feature_aliases and len(firsts) < len(given):
                pairs = enumerate(zip(given, table.feature_aliases, strict=True))
                later = {alias: name for at, (name, alias) in pairs if alias and firsts[name] < at}
        categories = {}
        for at, column in enumerate(columns if table.categories else ()):
            if (texts := table.categories.get(column)) is not None:
                codes = table.values[:, column]
                used = [texts[int(code)] for code in np.unique(codes[~np.isnan(codes)])]
                categories[str(at)] = list(texts) if in_order else sorted(used or texts[:1])
        source, kinds = PurePath(table.source).name, (table.holds_cells, table.is_embedding)
        made = cls(source or table.source, len(columns), names, aliases, categories, *kinds, later)
        return replace(made, axes=table.axes, is_signed=table.has_negatives(), times=table.times)

    def check(self) -> None:
        kinds = self.times.values()
        require(all(kind in ("dates", "durations") for kind in kinds), "its times are of no kind")
        require(
            all(isinstance(each, str) for each in self.later_aliases.values()), "a name is none"
        )
        for at, texts in self.categories.items():
            is_list = isinstance(texts, list) and all(isinstance(text, str) for text in texts)
            require(
                at.isdecimal()
                and int(at) < self.count
                and is_list
                and 0 < len({*texts}) == len(texts),
                f"the categories of feature {at} are not a list of distinct texts",
            )

    @cached_property
    def header(self) -> Table:
        """A table with these features and no rows, which tells a reader what to expect."""
        names, aliases = (
            None if each is None else tuple(each) for each in (self.names, self.aliases)
        )
        return Table(
            self.source,
            np.empty((0, self.count)),
            names,
            np.empty(0, int),
            pd.DataFrame(),
            holds_cells=self.holds_cells,
            categories={int(at): tuple(texts) for at, texts in self.categories.items()},
            feature_aliases=aliases,
            is_embedding=self.is_embedding,
            axes=self.axes,
            is_signed=self.is_signed,
            times=self.times,
        )

    @cached_property
    def titles(self) -> Array:
        """What to call each feature: a gene by its symbol, if it has one."""
        if self.names is None:
            return np.array(numbered(self.count), object)
        if self.aliases is None:
            return self.names
        pairs = zip(self.names, self.aliases, strict=True)
        titles = [alias if alias and _ENSEMBL.fullmatch(name) else name for name, alias in pairs]
        return np.array(titles, object)

    def take(self, kept: Array) -> Self:
        names, aliases = (
            None if each is None else each[kept] for each in (self.names, self.aliases)
        )
        places = {str(old): str(new) for new, old in enumerate(kept if self.categories else ())}
        categories = {places[at]: texts for at, texts in self.categories.items() if at in places}
        return replace(self, count=len(kept), names=names, aliases=aliases, categories=categories)

    def match(self, table: Table) -> Match:
        """Worked out once for each set of names."""
        key = table.feature_names, table.feature_aliases, table.values.shape[1], table.gene_map
        match: Match = remembered(self._matches, key, lambda: self._match(table))
        return match

    def recode(self, values: Array, table: Table, match: Match) -> Counter[tuple[str, str]]:
        """Give the matched `values` of `table` our numbers for categories, and count new ones."""
        unseen: Counter[tuple[str, str]] = Counter()
        if not self.categories and not table.categories:
            return unseen
        for column, at in enumerate(match.places.tolist()):
            lookup, texts = self._codes.get(at), table.categories.get(column)
            if at < 0 or (lookup is None and texts is None):
                continue
            if lookup is None or texts is None:
                if np.isnan(values[:, at]).all():
                    continue
                raise self.unlike(at, table.source)
            codes = [
                lookup[text] if text in lookup else lookup.get(fold(text), UNSEEN) for text in texts
            ]
            own = np.fmin(values[:, at], len(codes)).astype(np.intp)
            values[:, at] = np.array([*codes, np.nan])[own]
            if UNSEEN in codes:
                for code, count in Counter(own[values[:, at] == UNSEEN].tolist()).items():
                    unseen[self.titles[at], texts[code]] = count
        return unseen

    @cached_property
    def _matches(self) -> dict[Any, Match]:
        return {}

    @cached_property
    def _codes(self) -> dict[int, dict[str, int]]:
        """Case and spacing count only among categories that differ in nothing else."""
        return {
            int(at): {
                spell(text): code
                for spell in (category_name, fold, str)
                for code, text in enumerate(texts)
            }
            for at, texts in self.categories.items()
        }

    def unlike(self, at: int, source: str) -> InputError:
        """The error for a feature that holds categories on one side only."""
        name = self.titles[at]
        coded, plain = (self.source, source) if at in self._codes else (source, self.source)
        return InputError(
            f"Column {name!r} holds categories in {coded}, and numbers in {plain}. Write it alike "
            f"in both, or pass {argument('ignore', name)}."
        )

    def _match(self, table: Table) -> Match:
        if self.names is None or table.feature_names is None:
            return self._match_positions(table)
        ours, theirs = self.names.tolist(), table.feature_names
        position = dict(zip(ours, range(self.count), strict=True))
        found = np.array([position.get(name, -1) for name in theirs])
        respelled = _pair_rest(found, ours, theirs, [feature_key, fold, str])
        respelled += _pair_rest(found, ours, theirs, [_identifier_key, fold, str])
        aliased = []
        aliases = None if self.aliases is None else self.aliases.tolist()
        for pair in (
            (aliases, table.feature_aliases),
            (aliases, theirs),
            (ours, table.feature_aliases),
        ):
            if pair[0] and pair[1]:
                aliased += _pair_rest(found, pair[0], pair[1], [_identifier_key, fold, str])
        later = {_identifier_key(alias): name for alias, name in self.later_aliases.items()}
        for column in np.flatnonzero(found < 0).tolist() if later else ():
            found[column] = position.get(later.get(_identifier_key(theirs[column])), -1)
        orthologs = None
        if table.gene_map is not None:
            mapped, listed = orthologs_of(self.header, table, table.gene_map, _identifier_key)
            # A name counts only between two genes of which the map says nothing.
            found[np.isin(found, list(listed))] = -1
            found[list(mapped)] = list(mapped.values())
            orthologs = [(ours[to], theirs[at]) for at, to in sorted(mapped.items()) if to >= 0]
            respelled, aliased = (
                [at for at in columns if found[at] >= 0 and at not in mapped]
                for columns in (respelled, aliased)
            )
        if found.max() < 0:
            raise self._no_match(table)
        counts = np.bincount(found + 1, minlength=self.count + 1)[1:]
        shared = np.flatnonzero(counts)
        return Match(
            shared,
            np.where(found < 0, -1, np.searchsorted(shared, found)),
            self.names[counts == 0].tolist(),
            [theirs[column] for column in np.flatnonzero(found < 0)],
            self.names[counts > 1].tolist(),
            [(ours[found[at]], theirs[at]) for at in respelled],
            [(ours[found[at]], theirs[at]) for at in aliased],
            orthologs,
        )

    def _match_positions(self, table: Table) -> Match:
        for named, unnamed in ((self.header, table), (table, self.header)):
            if named.feature_names is not None:
                raise InputError(
                    f"{named.source} names its features and {unnamed.source} does not, so they "
                    f"cannot be matched. Give it the same names: {listing(named.feature_names, 6)}."
                )
        if self.count != table.values.shape[1]:
            raise InputError(
                f"{self.source} has {self.count:,} features and {table.source} has "
                f"{table.values.shape[1]:,}, and neither names them. Add names to both, or give "
                "both the same columns."
            )
        return Match(np.arange(self.count), np.arange(self.count))

    def _no_match(self, table: Table) -> InputError:
        ours, theirs = self.header.feature_names or (), table.feature_names or ()
        remedy = "Give the features the same names in both."
        if bool(_ENSEMBL.fullmatch(ours[0])) != bool(_ENSEMBL.fullmatch(theirs[0])):
            remedy += " Symbols match Ensembl ids only if a file has both, as in var['gene_ids']."
        return InputError(
            f"0 of {len(ours):,} features of {self.source} match by name in {table.source}. "
            f"The first has {listing(ours, 4)}, and the second {listing(theirs, 4)}. {remedy}"
        )


def _identifier_key(name: str) -> str:
    """An Ensembl id without its version; or a name as R leaves it, where HLA-A becomes HLA.A."""
    ensembl = _ENSEMBL.fullmatch(name)
    plain = ensembl[1] if ensembl else name.replace("-", ".").replace("_", ".").replace(" ", ".")
    return plain.casefold()


def _rough_keys(names: Iterable[str]) -> list[str]:
    """Keys that are equal for any two names that a stricter key would pair."""
    text = unicodedata.normalize("NFC", "\0".join(name.replace("\0", "") for name in names))
    return _SEPARATORS.sub("", _VERSION.sub("", text.casefold())).split("\0")


def _pair_rest(
    found: Array, ours: Sequence[str], theirs: Sequence[str], keys: list[_Key]
) -> list[int]:
    """Fill in `found` for the columns that have no feature yet, and list them."""
    if found.min() >= 0:
        return []
    is_free = np.bincount(found + 1, minlength=len(ours) + 1)[1:] == 0
    free = {ours[at]: at for at in np.flatnonzero(is_free).tolist()}
    columns = defaultdict(list)
    for column in np.flatnonzero(found < 0).tolist() if free else ():
        columns[theirs[column]].append(column)
    # Most names have no counterpart however they are spelled, which is quicker to see in bulk.
    our_keys, their_keys = _rough_keys(free), _rough_keys(columns)
    shared, paired = {*our_keys} & {*their_keys}, []
    ours = list(compress(free, map(shared.__contains__, our_keys)))
    theirs = list(compress(columns, map(shared.__contains__, their_keys)))
    for our, their in _pair_names(ours, theirs, keys):
        # An empty identifier matches nothing.
        if our:
            found[columns[their]] = free[our]
            paired += columns[their]
    return paired


def _pair_names(
    ours: Iterable[str], theirs: Iterable[str], keys: list[_Key]
) -> Iterator[tuple[str, str]]:
    """Pair names by the first key. Where several share a key, the stricter keys decide."""
    our_groups, their_groups = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
    for groups, names in ((our_groups, ours), (their_groups, theirs)):
        for name in names:
            groups[keys[0](name)].append(name)
    for key in sorted(our_groups.keys() & their_groups.keys()):
        if len(our_groups[key]) == len(their_groups[key]) == 1:
            yield our_groups[key][0], their_groups[key][0]
        else:
            yield from _pair_names(our_groups[key], their_groups[key], keys[1:])
