"""Names of columns and genes as people type them: matched loosely, and listed briefly."""

import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from difflib import get_close_matches
from functools import lru_cache
from typing import Any, NamedTuple

import pandas as pd

from nearfold.errors import InputError, NearfoldWarning

_SEPARATORS, _IDLE_POINTS = re.compile(r"[ _.]+"), re.compile(r"\.(?!\d)|(?<=\D)\.")
_ENSEMBL = re.compile(r"ENS[A-Z]*G\d{11}(\.\d+)?")
_NAMES_ASKED = 200
# HTSeq's lines for the reads that it gave to no gene, which once had no underscores; and STAR's.
_HTSEQ = ("no_feature", "ambiguous", "too_low_aqual", "not_aligned", "alignment_not_unique")
_SUMMARY = re.compile(rf"(x?__|n_)({'|'.join(_HTSEQ)}|unmapped|multimapping|nofeature)")
_WHOLE = re.compile(r"(-?\d+)[.,](?!000$)0+")


class NamePairs(NamedTuple):
    """The lines of a table of two columns. If it `is_file`, the first may be a header."""

    source: str
    pairs: tuple[tuple[str, str], ...]
    is_file: bool


def tidy(name: object) -> str:
    """A name without the differences that cannot be seen: spacing, and how accents are stored."""
    text = str(name)
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).replace("\u200b", "").replace("\ufeff", "")
    return " ".join(text.split())


@lru_cache(maxsize=8)
def tidy_all(names: tuple[Any, ...]) -> tuple[str, ...]:
    """Names that are text or missing. Those of genes are many, and seldom need any work."""
    with suppress(TypeError):
        if (text := "".join(names)).isascii() and text.split() == [text]:
            return names
    return tuple("" if pd.isna(name) is True else tidy(name) for name in names)


def fold(name: object) -> str:
    """What two spellings of one name have in common."""
    return tidy(name).casefold()


def feature_key(name: str) -> str:
    """A name without case, spaces, `_` or `.`, except where those keep 1.5 apart from 15."""
    key = fold(name)
    if "." in key or "_" in key or " " in key:
        return _IDLE_POINTS.sub("", _SEPARATORS.sub(".", key))
    return key


@lru_cache(maxsize=8)
def feature_keys(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(feature_key, names))


def as_r_writes(name: str) -> str:
    """R turns a column's "Hook of Holland" into "Hook.of.Holland", and "434" into "X434"."""
    return re.sub(r"^x(?=\d)", "", re.sub(r"[\W_]", ".", fold(name)))


def numbered(width: int) -> list[str]:
    """Names for columns that have none."""
    return [str(number) for number in range(1, width + 1)]


def are_ensembl_ids(names: Any) -> bool:
    """Whether nearly all are: files of symbols use the id for a gene that has no symbol."""
    asked = list(names[:: max(1, len(names) // _NAMES_ASKED)])
    likely = [name for name in asked if isinstance(name, str) and name.startswith("ENS")]
    return sum(map(bool, map(_ENSEMBL.fullmatch, likely))) > 0.8 * len(asked)


@lru_cache(maxsize=8)
def counter_summaries(names: tuple[str, ...]) -> tuple[int, ...]:
    """The positions of a read counter's summaries, which it lists among the genes."""
    bare = _HTSEQ if "no_feature" in names else ()
    found = [
        at
        for at, name in enumerate(map(str.lower, names))
        if name in bare or _SUMMARY.fullmatch(name)
    ]
    # They come in sets, and one such name alone may be a measurement's.
    return tuple(at for at in found if len(found) > 1 or "__" in names[at] or names[at][0] == "N")


def category_name(text: str) -> str:
    """A gap in a column of codes makes pandas and R write 1 as 1.0."""
    return whole[1] if text.endswith("0") and (whole := _WHOLE.fullmatch(text)) else text


def split_lists(lists: Sequence[str], names: Sequence[str]) -> tuple[str, ...]:
    known = set(map(fold, names))
    parts = ([text] if fold(text) in known else text.split(",") for text in lists)
    return tuple(name.strip() for part in parts for name in part if name.strip())


def find_column(name: str, names: Sequence[str], source: str) -> int | None:
    """The position of `name`, ignoring case and spaces unless one spelling is exact."""
    wanted = fold(name)
    matches = [at for at, other in enumerate(names) if fold(other) == wanted]
    matches = [at for at in matches if names[at] == name] or matches
    if len(matches) > 1:
        raise InputError(f"{source} has {len(matches)} columns called {name!r}. Rename one.")
    return matches[0] if matches else None


def warn_of_lookalikes(labels: Iterable[object], source: str, kind: str = "classes") -> None:
    """Warn if distinct labels are probably one, typed in several ways."""
    spellings = defaultdict(list)
    for label in labels:
        if isinstance(label, str) and label.strip():
            key = fold(unicodedata.normalize("NFKC", label)).replace(" ", "").rstrip(".")
            spellings[key].append(label)
    if groups := [listing(group) for group in spellings.values() if len(group) > 1]:
        warnings.warn(
            f"{source} has labels that differ only in case, spacing or a final point, and count as "
            f"different {kind}: {'; '.join(groups[:5])}. If they are one, spell them alike.",
            NearfoldWarning,
            stacklevel=4,
        )


def no_such_column(name: str, names: Sequence[str], source: str) -> InputError:
    """The error for a column that `source` lacks."""
    message = f"{source} has no column {name!r}."
    spellings = {fold(other): other for other in names}
    if near := get_close_matches(fold(name), spellings, n=1):
        message += f" Did you mean {spellings[near[0]]!r}?"
    return InputError(f"{message} Its columns are {listing(names)}." if names else message)


def listing(names: Sequence[str], most: int = 20) -> str:
    """Quoted names. A long list keeps both its ends, which is where labels usually are."""
    quoted = [repr(name) for name in names]
    if len(quoted) > most:
        quoted[most // 2 : -(most // 2)] = [f"({len(quoted) - most:,} more)"]
    return ", ".join(quoted)
