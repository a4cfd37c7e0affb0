"""`nearfold embed`: give each row a few coordinates."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, TypeVar

from typer import Argument, Option

from nearfold.cli import options as flags
from nearfold.cli.console import reporting, say
from nearfold.errors import InputError

Number = TypeVar("Number", int, float)

# The estimators' messages name their arguments.
_FLAGS = {
    "n_components": "--dims",
    "n_neighbors": "--k",
    "n_landmarks": "--landmarks",
    "max_iter": "--max-iter",
}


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


def embed(
    data: Annotated[Path, Argument(help="A table (CSV, TSV or .h5ad), or a matrix of pairs.")],
    method: Annotated[
        flags.Method | None,
        Option(case_sensitive=False, help="The method.  [default: pca; cmds for a matrix]"),
    ] = None,
    dims: Annotated[str | None, _flag("N|auto", "How many coordinates.  [default: 2]")] = None,
    label: Annotated[
        str | None,
        Option("--label", metavar="COLUMN", help="A column to keep; lda, nca, lmnn learn it."),
    ] = None,
    output: flags.OutputFlag = None,
    distances: Annotated[
        bool, Option("--distances", help="DATA is a matrix of distances.")
    ] = False,
    similarities: Annotated[
        bool, Option("--similarities", help="DATA is a matrix of similarities.")
    ] = False,
    prepare: flags.PrepareFlag = flags.Prepare.auto,
    k: Annotated[
        int | None,
        Option("--k", "-k", min=1, metavar="N", help="isomap, lle, lmnn: neighbours of a row."),
    ] = None,
    radius: Annotated[
        float | None, _flag("X", "isomap: neighbours lie within this distance.")
    ] = None,
    metric: Annotated[str | None, _flag("NAME", "cmds, mds, nmds, isomap: the distance.")] = None,
    kernel: Annotated[Kernel | None, Option(case_sensitive=False, help="kpca: the kernel.")] = None,
    gamma: Annotated[str | None, _flag("X|median", "kpca: the kernel's scale.")] = None,
    degree: Annotated[int | None, _flag("N", "kpca: the polynomial's degree.", min=1)] = None,
    coef0: Annotated[float | None, _flag("X", "kpca: the constant in poly and sigmoid.")] = None,
    variant: Annotated[
        Variant | None, Option(case_sensitive=False, help="lle: the variant.")
    ] = None,
    shrinkage: Annotated[str | None, _flag("X|auto", "lda: of the covariance, 0 to 1.")] = None,
    add_constant: Annotated[
        bool, Option("--add-constant", help="cmds: add what makes the distances Euclidean.")
    ] = False,
    ties: Annotated[
        Ties | None, Option(case_sensitive=False, help="nmds: keep ties, or free them.")
    ] = None,
    max_iter: Annotated[
        int | None, _flag("N", "mds, nmds, nca, lmnn: the most iterations.", min=1)
    ] = None,
    landmarks: Annotated[
        str | None, _flag("N|auto|none", "Fit on this many rows and place the rest; none is exact.")
    ] = None,
    pcs: Annotated[
        str | None, _flag("N|auto|none", "Start from this many principal components.")
    ] = None,
    seed: Annotated[
        int | None, _flag("N", "Draw other landmarks, by this seed.", min=0, max=2**32 - 1)
    ] = None,
    id_column: flags.IdFlag = None,
    ignore: flags.IgnoreFlag = None,
    encoding: flags.EncodingFlag = "utf-8",
) -> None:
    """Give each row of a table, or of a matrix of pairs, a few coordinates.

    The summary gives each choice made and the method's measure of fit.
    """
    with reporting(_FLAGS):
        if distances and similarities:
            raise InputError("Give either --distances or --similarities.")
        holds = "distances" if distances else "similarities" if similarities else "features"

        from nearfold.data.read import ReadOptions, read_data
        from nearfold.data.write import check_output, write_table
        from nearfold.reference.embed import embed_table
        from nearfold.reference.request import Request
        from nearfold.reference.settings import Settings

        settings = Settings(
            k=k,
            radius=radius,
            metric=metric,
            kernel=kernel and kernel.value,
            gamma=_number_or_word("--gamma", gamma, float, "median"),
            degree=degree,
            coef0=coef0,
            variant=variant and variant.value,
            shrinkage=_number_or_word("--shrinkage", shrinkage, float, "auto"),
            add_constant=add_constant or None,
            ties=ties and ties.value,
            max_iter=max_iter,
            landmarks=_number_or_word("--landmarks", landmarks, int, "auto", "none"),
            pcs=_number_or_word("--pcs", pcs, int, "auto", "none"),
            seed=seed,
        )
        name = method.value if method else "pca" if holds == "features" else "cmds"
        count = _number_or_word("--dims", dims, int, "auto")
        request = Request(name, count, holds, label, prepare.value, settings)
        request.check()
        check_output(output, inputs=[data])
        reading = ReadOptions(id=id_column, ignore=tuple(ignore or ()), encoding=encoding)
        result = embed_table(read_data(data, holds, label, reading), request)
        say("\n".join(result.summary))
        write_table(result.table, output)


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
