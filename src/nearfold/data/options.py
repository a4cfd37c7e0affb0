"""What a user can say about how a file is to be read."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    """Options for every input of a command, so a column named here may be absent from one."""

    # The column that names the rows.
    id: str | None = None
    # Columns that are not features.
    ignore: tuple[str, ...] = ()
    encoding: str = "utf-8"

    @property
    def columns(self) -> tuple[str, ...]:
        """Every column that the options name."""
        return self.ignore if self.id is None else (self.id, *self.ignore)
