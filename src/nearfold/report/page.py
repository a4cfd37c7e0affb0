"""A template, its styles, scripts and data, made into one file."""

import math
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nearfold import __version__
from nearfold.report.origin import Origin
from nearfold.runtime import Array
from nearfold.tables import replacing
from nearfold.views import percent, short

if TYPE_CHECKING:
    from jinja2 import Environment

_DIGITS = 4
# The powers of ten that a double holds exactly.
_POWERS = np.array([float(10**power) for power in range(23)])


class Chart(NamedTuple):
    """A Plotly figure with its words. One with a `width`, in pixels, scrolls if it cannot fit."""

    id: str
    title: str
    note: str
    data: list[dict[str, Any]]
    layout: dict[str, Any]
    height: int = 290
    width: int = 0


class Page(NamedTuple):
    html: str

    def save(self, path: Path) -> None:
        with replacing(path) as file:
            # A file's name that is not in the system's encoding cannot be written as it is.
            file.write(self.html.encode(errors="replace"))


def render(
    name: str,
    origin: Origin,
    sources: Sequence[str],
    summary: Sequence[str],
    data: dict[str, Any],
    charts: Iterable[Chart | None] = (),
    **context: Any,
) -> Page:
    """The page `name`. Its scripts get `data`, and its template `context` and the charts by id.

    `sources` are what messages call the inputs, which the template can have in `brief`.
    """
    drawn = {chart.id: chart for chart in charts if chart}
    figures = {id: {"data": chart.data, "layout": chart.layout} for id, chart in drawn.items()}
    template = _environment().get_template(f"{name}.html")
    context |= {"origin": origin, "sources": sources, "brief": partial(_without_folders, sources)}
    data = data | {"charts": figures}
    return Page(template.render(data=data, charts=drawn, summary=summary, **context))


def compact(numbers: Array, digits: int | None = None) -> list[Any]:
    """A list that is short in JSON, yet resolves the range unless `digits` are given.

    What is not finite becomes None.
    """
    numbers = np.asarray(numbers, np.float64)
    finite = numbers[is_finite := np.isfinite(numbers)]
    if digits is None:
        span = finite.max() / 2 - finite.min() / 2 if len(finite) else 0
        extra = max(0, math.ceil(math.log10(np.abs(finite).max() / 2 / span))) if span else 0
        digits = _DIGITS + extra
    sizes = np.where(is_finite & (numbers != 0), np.abs(numbers), 1)
    decimals = digits - 1 - np.floor(np.log10(sizes)).astype(int)
    # A whole number over an exact power prints briefly, and is far quicker than formatting.
    is_quick = is_finite & (decimals >= 0) & (decimals < len(_POWERS))
    powers = _POWERS[decimals * is_quick]
    rounded: list[Any] = (np.rint(numbers * powers) / powers).tolist()
    for at in np.flatnonzero(~is_quick).tolist():
        rounded[at] = float(f"{numbers[at]:.{digits}g}") if is_finite[at] else None
    return rounded


def _without_folders(paths: Sequence[str], text: str) -> str:
    """`text` with each of `paths` cut to its last part, if that still tells them apart."""
    names = {path: Path(path).name or path for path in sorted(paths, key=len, reverse=True)}
    if len(set(names.values())) == len(names):
        for path, name in names.items():
            text = text.replace(path, name)
    return text


def _figure(number: float) -> str:
    """To three digits, and with no exponent at everyday sizes."""
    return f"{float(f'{number:.3g}'):,.12g}"


def _inlined(package: str, *parts: str) -> str:
    """A file of an installed package, which is not imported."""
    spec = find_spec(package)
    assert spec is not None
    return Path(spec.origin or "").parent.joinpath(*parts).read_bytes().decode()


@cache
def _environment() -> "Environment":
    # Every command imports this package, and few make a page.
    from jinja2 import Environment, FileSystemBytecodeCache, PackageLoader, StrictUndefined
    from markupsafe import Markup

    # Compiling the templates takes several times as long as filling them in.
    folder = Path(__file__).with_name("__pycache__")
    with suppress(OSError):
        folder.mkdir(exist_ok=True)
    environment = Environment(
        bytecode_cache=FileSystemBytecodeCache(str(folder)) if os.access(folder, os.W_OK) else None,
        loader=PackageLoader("nearfold.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {
        "separators": (",", ":"),
        "ensure_ascii": False,
        "allow_nan": False,
    }
    environment.filters |= {
        "percent": percent,
        "short": short,
        "whole": "{:,}".format,
        "figure": _figure,
    }
    environment.globals |= {
        "static": lambda name: Markup(_inlined("nearfold.report", "static", name)),
        "plotly": lambda: Markup(_inlined("plotly", "package_data", "plotly.min.js")),
        "version": __version__,
    }
    return environment
