"""Column names as people type them: matched loosely, and listed briefly in messages."""

import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from nearfold.errors import InputError, NearfoldWarning


def tidy(name: object) -> str:
    """A name without the differences that cannot be seen: spacing, and how accents are stored."""
    text = unicodedata.normalize("NFC", str(name))
    return " ".join(text.replace("\u200b", "").replace("\ufeff", "").split())


def fold(name: object) -> str:
    """What two spellings of one name have in common."""
    return tidy(name).casefold()


def feature_key(name: str) -> str:
    """A name without case, spaces, `_` or `.`, except where those keep 1.5 apart from 15."""
    return re.sub(r"\.(?!\d)|(?<=\D)\.", "", re.sub(r"[ _.]+", ".", fold(name)))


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
