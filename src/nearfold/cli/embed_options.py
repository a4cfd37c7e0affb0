"""The flags that decide an embedding."""

from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from typer import Option

from nearfold.cli.options import ApproximateFlag, Method, Prepare, PrepareFlag, RecallFlag
from nearfold.errors import InputError

if TYPE_CHECKING:
    from nearfold.reference.request import Request

Number = TypeVar("Number", int, float)


class Kernel(StrEnum):
    rbf = "rbf"
    linear = "linear"
    poly = "poly"
    sigmoid = "sigmoid"
    cosine = "cosine"


class Variant(StrEnum):
    standard = "standard"
    modified = "modified"
    hessian = "hessian"
    ltsa = "ltsa"


class Ties(StrEnum):
    secondary = "secondary"
    primary = "primary"


def _flag(metavar: str, help: str, **more: Any) -> Any:
    return Option(metavar=metavar, help=help, show_default=False, **more)


@dataclass(frozen=True)
class MethodFlags:
    """The method, and its settings."""

    method: Annotated[
        Method | None,
        Option(case_sensitive=False, help="The method.  [default: pca; cmds for a matrix]"),
    ] = None
    dims: Annotated[str | None, _flag("N|auto", "How many coordinates.  [default: 2]")] = None
    prepare: PrepareFlag = Prepare.auto
    k: Annotated[
        int | None,
        Option("--k", "-k", min=1, metavar="N", help="isomap, lle, lmnn: neighbours of a row."),
    ] = None
    radius: Annotated[float | None, _flag("X", "isomap: neighbours lie within this distance.")] = (
        None
    )
    metric: Annotated[str | None, _flag("NAME", "cmds, mds, nmds, isomap: the distance.")] = None
    approximate: ApproximateFlag = False
    recall: RecallFlag = None
    kernel: Annotated[Kernel | None, Option(case_sensitive=False, help="kpca: the kernel.")] = None
    gamma: Annotated[str | None, _flag("X|median", "kpca: the kernel's scale.")] = None
    degree: Annotated[int | None, _flag("N", "kpca: the polynomial's degree.", min=1)] = None
    coef0: Annotated[float | None, _flag("X", "kpca: the constant in poly and sigmoid.")] = None
    variant: Annotated[Variant | None, Option(case_sensitive=False, help="lle: the variant.")] = (
        None
    )
    shrinkage: Annotated[str | None, _flag("X|auto", "lda: of the covariance, 0 to 1.")] = None
    add_constant: Annotated[
        bool, Option("--add-constant", help="cmds: add what makes the distances Euclidean.")
    ] = False
    ties: Annotated[
        Ties | None, Option(case_sensitive=False, help="nmds: keep ties, or free them.")
    ] = None
    max_iter: Annotated[
        int | None, _flag("N", "mds, nmds, nca, lmnn: the most iterations.", min=1)
    ] = None
    landmarks: Annotated[
        str | None, _flag("N|auto|none", "Fit on this many rows and place the rest; none is exact.")
    ] = None
    pcs: Annotated[
        str | None, _flag("N|auto|none", "Start from this many principal components.")
    ] = None
    seed: Annotated[
        int | None, _flag("N", "Draw other landmarks, by this seed.", min=0, max=2**32 - 1)
    ] = None

    def request(self, holds: str, label: str | None) -> "Request":
        """Checked, as far as it can be without the data."""
        from nearfold.reference.request import Request
        from nearfold.reference.settings import Settings

        settings = Settings(
            k=self.k,
            radius=self.radius,
            metric=self.metric,
            approximate=self.approximate or None,
            recall=self.recall,
            kernel=self.kernel and self.kernel.value,
            gamma=_number_or_word("--gamma", self.gamma, float, "median"),
            degree=self.degree,
            coef0=self.coef0,
            variant=self.variant and self.variant.value,
            shrinkage=_number_or_word("--shrinkage", self.shrinkage, float, "auto"),
            add_constant=self.add_constant or None,
            ties=self.ties and self.ties.value,
            max_iter=self.max_iter,
            landmarks=_number_or_word("--landmarks", self.landmarks, int, "auto", "none"),
            pcs=_number_or_word("--pcs", self.pcs, int, "auto", "none"),
            seed=self.seed,
        )
        name = self.method.value if self.method else "pca" if holds == "features" else "cmds"
        dims = _number_or_word("--dims", self.dims, int, "auto")
        request = Request(name, dims, holds, label, self.prepare.value, settings)
        request.check()
        return request

    def given(self) -> list[str]:
        """The names of those that are not at their defaults."""
        return [
            name for name, value in vars(self).items() if value is not getattr(MethodFlags, name)
        ]


def _number_or_word(
    flag: str, text: str | None, kind: type[Number], *words: str
) -> Number | str | None:
    if text is None or text.lower() in words:
        return text and text.lower()
    try:
        if kind is float or int(text) >= 1:
            return kind(text)
    except ValueError:
        pass
    number = "a number" if kind is float else "a whole number from 1 up"
    raise InputError(f"{flag} must be {number}, or {' or '.join(words)}, not {text!r}.")
