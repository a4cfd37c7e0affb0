"""What was asked of `nearfold embed`, and whether the parts go together."""

from collections.abc import Callable
from dataclasses import dataclass

from nearfold.errors import InputError
from nearfold.reference.distance import DISCRETE
from nearfold.reference.methods import METHODS, Method
from nearfold.reference.settings import Settings, flag


@dataclass(frozen=True)
class Request:
    """`dims` is a count, "auto", or None for two. `holds` is as in `Job`."""

    method: str
    dims: int | str | None
    holds: str
    label: str | None
    prepare: str
    settings: Settings

    def check(self) -> None:
        """Refuse what no data could make right. An option is never ignored."""
        method, chosen = METHODS[self.method], self.settings.chosen()
        if unused := [option for option in chosen if option not in method.options]:
            others = methods_that(lambda other: unused[0] in other.options)
            raise InputError(
                f"{flag(unused[0])} does not apply to --method {self.method}. "
                f"It goes with {others}."
            )
        if not self._is_readable_by(method):
            raise InputError(
                f"--method {self.method} cannot use --{self.holds}. "
                f"Choose {methods_that(self._is_readable_by)}."
            )
        for_features = [name for name in chosen if not self.settings.applies(name, self.holds)]
        for_features += ["prepare"] * (self.prepare not in ("auto", "none"))
        if self.holds != "features" and for_features:
            raise InputError(
                f"{flag(for_features[0])} applies to features, and --{self.holds} gives none. "
                "Drop it."
            )
        if self.settings.add_constant and self.holds == "similarities":
            raise InputError("--add-constant applies to distances, not to --similarities. Drop it.")
        if method.needs_classes and self.label is None:
            raise InputError(f"--method {self.method} learns from classes. Give --label COLUMN.")
        is_changed = self.prepare == "standardize" or isinstance(self.settings.pcs, int)
        if self.settings.metric in DISCRETE and is_changed:
            raise InputError(
                f"--metric {self.settings.metric} needs the values as they are. "
                "Drop --prepare standardize and --pcs."
            )
        self.settings.check()

    def check_saving(self) -> None:
        """Refuse a fit that could not place new rows."""
        if self.holds == "similarities" and self.holds not in METHODS[self.method].takes:
            raise InputError(
                f"--method {self.method} turns similarities into distances, which takes each "
                "row's similarity to itself, and new rows come without one. To --save a model, "
                f"give --distances, or use {methods_that(lambda m: self.holds in m.takes)}."
            )

    def _is_readable_by(self, method: Method) -> bool:
        """Similarities can be turned into distances."""
        return self.holds in method.takes or (
            self.holds == "similarities" and "distances" in method.takes
        )


def methods_that(test: Callable[[Method], bool]) -> str:
    *names, last = (name for name, method in METHODS.items() if test(method))
    return f"{', '.join(names)} or {last}" if names else last
