"""The options of an embedding method, each named as its flag is."""

import math
from dataclasses import dataclass, fields

from nearfold.errors import InputError
from nearfold.reference.distance import check_metric

_FOR_FEATURES = ("metric", "kernel", "gamma", "degree", "coef0", "pcs", "approximate")
_KERNELS_OF = {
    "gamma": ("rbf", "poly", "sigmoid"),
    "degree": ("poly",),
    "coef0": ("poly", "sigmoid"),
}


@dataclass(frozen=True)
class Settings:
    """None leaves an option to the method."""

    k: int | None = None
    radius: float | None = None
    metric: str | None = None
    approximate: bool | None = None
    recall: float | None = None
    kernel: str | None = None
    gamma: float | str | None = None
    degree: int | None = None
    coef0: float | None = None
    variant: str | None = None
    shrinkage: float | str | None = None
    add_constant: bool | None = None
    ties: str | None = None
    max_iter: int | None = None
    landmarks: int | str | None = None
    pcs: int | str | None = None
    seed: int | None = None

    def chosen(self) -> dict[str, object]:
        """The options that have a value."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if value is not None}

    def applies(self, option: str, holds: str = "features") -> bool:
        """Whether one of a method's options has any effect, with this input and this kernel."""
        if holds != "features":
            return option not in _FOR_FEATURES
        return option not in _KERNELS_OF or (self.kernel or "rbf") in _KERNELS_OF[option]

    def check(self) -> None:
        """Refuse what no method and no data could make right."""
        for name, value in self.chosen().items():
            if isinstance(value, float) and not math.isfinite(value):
                raise InputError(f"{flag(name)} must be a finite number, not {value}.")
            if name in ("radius", "gamma") and isinstance(value, float) and value <= 0:
                raise InputError(f"{flag(name)} must be above 0, not {value:g}.")
            if not self.applies(name):
                raise InputError(
                    f"{flag(name)} goes with --kernel {' or '.join(_KERNELS_OF[name])}."
                )
        if isinstance(self.shrinkage, float) and not 0 <= self.shrinkage <= 1:
            raise InputError(f"--shrinkage must be from 0 to 1, not {self.shrinkage:g}.")
        if self.landmarks == 1:
            raise InputError("--landmarks 1 spans no axis. Give more landmarks than --dims.")
        if self.recall is not None and not self.approximate:
            raise InputError("--recall is the aim of an approximate search. Add --approximate.")
        if self.recall is not None and not 0 < self.recall <= 1:
            raise InputError(f"--recall must be above 0 and at most 1, not {self.recall:g}.")
        if self.approximate and self.radius is not None:
            raise InputError("--approximate goes with --k: a search by --radius is always exact.")
        if self.gamma == "median" and self.kernel not in (None, "rbf"):
            raise InputError("--gamma median goes with --kernel rbf. Give a number.")
        if None not in (self.k, self.radius):
            raise InputError("Give either --k or --radius: each defines the neighbours.")
        if self.metric is not None:
            check_metric(self.metric)


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")
