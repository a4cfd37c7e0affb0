"""What a user can say about how a file is to be read."""

from dataclasses import dataclass, replace
from pathlib import Path


@dataclass(frozen=True)
class ReadOptions:
    """Options for every input of a command, so what they name may be absent from one."""

    # The column that names the rows.
    id: str | None = None
    # Columns that are not features.
    ignore: tuple[str, ...] = ()
    # The only columns that are features, if any are given.
    features: tuple[str, ...] = ()
    # Features whose values are names, even where they look like numbers.
    categorical: tuple[str, ...] = ()
    transpose: bool = False
    encoding: str = "utf-8"
    # The decimal mark, "." or ",", if it is not left to the file to show.
    decimal: str | None = None
    sheet: str | None = None
    # Which matrix of an AnnData: X, raw, layers/NAME or obsm/KEY.
    use: str | None = None
    genome: str | None = None
    # A second file with more columns for the same rows.
    labels: Path | None = None
    # The query's options, where a flag was given once for each input.
    query: "ReadOptions | None" = None

    @property
    def columns(self) -> tuple[str, ...]:
        """Every column that the options keep from the features."""
        return self.ignore if self.id is None else (self.id, *self.ignore)

    @property
    def files(self) -> tuple[Path, ...]:
        """The inputs that the options name, which no output may replace."""
        labels = (self.labels, self.for_query().labels)
        return (*filter(None, labels), *map(Path, self.features))

    def for_query(self) -> "ReadOptions":
        return self.query or replace(self, labels=None)

    def ignoring(self, *names: object) -> "ReadOptions":
        """These options, with more columns kept as annotations. None stands for no column."""
        more = [str(name) for name in names if name is not None]
        ignore = tuple(dict.fromkeys((*self.ignore, *more)))
        return replace(self, ignore=ignore, query=self.query and self.query.ignoring(*names))
