"""What the user asked for, and the recipe that it becomes once every choice is made."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from numbers import Integral, Real

from nearfold.errors import InputError
from nearfold.neighbors import Rule
from nearfold.reference.distance import DISCRETE, check_metric
from nearfold.reference.examples import Examples
from nearfold.reference.spaces import SPACES

_RECALL = 0.95


@dataclass(frozen=True)
class Recipe:
    """Everything that decides a model, bar its rows. `setting` is the space's dims or penalty."""

    prepare: str
    space: str
    setting: float | None
    metric: str
    balance: bool
    rule: Rule
    # The share of the true neighbours that is enough, if the search is approximate.
    recall: float | None = None


@dataclass(frozen=True)
class Options:
    """The arguments of `Reference`. None and "auto" leave a choice open."""

    space: str
    dims: int | None
    penalty: float | None
    prepare: str
    k: int | None
    metric: str
    weights: str
    balance: bool | None
    n_jobs: int | None
    approximate: bool = False
    recall: float | None = None

    def check(self, has_classes: bool) -> None:
        """Refuse what no data could make right."""
        _check_word("space", self.space, ["auto", *SPACES])
        _check_word("prepare", self.prepare, ["auto", "none", "standardize", "expression"])
        _check_word("weights", self.weights, ["auto", "uniform", "distance"])
        check_metric(self.metric)
        for name, count in (("dims", self.dims), ("k", self.k)):
            if count is not None and not (_is_number(count, Integral) and count >= 1):
                raise InputError(f"--{name} must be a whole number from 1 up, not {count!r}.")
        penalty = self.penalty
        if penalty is not None and not (_is_number(penalty, Real) and 0 < penalty < math.inf):
            raise InputError(f"--penalty must be a number above 0, not {penalty!r}.")
        if self.balance not in (None, True, False):
            raise InputError(f"balance must be True, False or None, not {self.balance!r}.")
        self._check_search()
        if self.n_jobs is not None and not (_is_number(self.n_jobs, Integral) and self.n_jobs):
            raise InputError(f"n_jobs must be a count, or None for all cores, not {self.n_jobs!r}.")
        if not has_classes:
            self._check_for_numbers()
        if self.metric in DISCRETE and (
            self.prepare == "standardize" or not self.spaces(has_classes)
        ):
            raise InputError(
                f"--metric {self.metric} needs the values as they are. Use it with --space none, "
                "and without --prepare standardize, --dims or --penalty."
            )
        if not self.spaces(has_classes):
            raise InputError(
                "--dims goes with any --space but none and ridge, and --penalty with ridge. "
                "Drop the option that does not apply, or change the space."
            )

    def check_sizes(self, examples: Examples, source: str) -> None:
        """Refuse more neighbours or dimensions than these rows have."""
        if self.k is not None and self.k > len(examples):
            raise InputError(
                f"--k is {self.k:,}, and {source} has {len(examples):,} rows with answers. "
                "Use a smaller --k."
            )
        most = max(SPACES[name].most_dims(examples) for name in self.spaces(examples.has_classes))
        if self.dims is not None and self.dims > most:
            classes = f" in {examples.count_classes():,} classes" if examples.has_classes else ""
            raise InputError(
                f"--dims is {self.dims:,}, and with {len(examples):,} rows{classes} and "
                f"{examples.values.shape[1]:,} usable features, {source} allows this space at most "
                f"{most:,}. Use a smaller --dims."
            )

    def spaces(self, has_classes: bool) -> list[str]:
        """The spaces that the options leave open, simplest first."""
        given = {name for name in ("dims", "penalty") if getattr(self, name) is not None}
        return [
            name
            for name, space in SPACES.items()
            if (self.space == name or (self.space == "auto" and space.is_quick))
            and (self.metric not in DISCRETE or name == "none")
            and given <= {space.option}
            and (has_classes or not space.needs_classes)
        ]

    def least_recall(self) -> float | None:
        """None for an exact search."""
        return (self.recall or _RECALL) if self.approximate else None

    def _check_search(self) -> None:
        if self.approximate not in (True, False):
            raise InputError(f"approximate must be True or False, not {self.approximate!r}.")
        if self.recall is None:
            return
        if not self.approximate:
            raise InputError("--recall goes with --approximate. Add that, or drop it.")
        if not (_is_number(self.recall, Real) and 0 < self.recall <= 1):
            raise InputError(f"--recall must be above 0 and at most 1, not {self.recall!r}.")

    def _check_for_numbers(self) -> None:
        if self.space != "auto" and SPACES[self.space].needs_classes:
            raise InputError(
                f"--space {self.space} needs classes, and --target gives numbers. "
                "Use --space ridge, which learns from numbers, or --label if these are classes."
            )
        if self.balance:
            raise InputError("--balance evens out classes, and --target has none. Drop it.")


def _is_number(value: object, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def _check_word(name: str, value: object, words: Collection[str]) -> None:
    if not isinstance(value, str) or value not in words:
        raise InputError(f"--{name} cannot be {value!r}. Choose from {', '.join(words)}.")
