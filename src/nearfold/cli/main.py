"""The `nearfold` command. Each command imports the heavy libraries only once it runs."""

import atexit
import gc
import os
import sys
from typing import Annotated

import typer

from nearfold import __version__
from nearfold.cli.compare import compare
from nearfold.cli.console import report_fault
from nearfold.cli.demo import demo
from nearfold.cli.embed import embed
from nearfold.cli.fit import fit
from nearfold.cli.label import label
from nearfold.cli.limits import is_near_a_limit
from nearfold.cli.supervisor import continue_in_child

_OBJECTS_BETWEEN_COLLECTIONS = 100_000

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (label, fit, embed, compare):
    app.command(no_args_is_help=True)(command)
app.command()(demo)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"nearfold {__version__}")
        raise typer.Exit


@app.callback()
def _nearfold(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Fast, exact learning from nearest neighbours."""


def main() -> None:
    """Run the command line."""
    continue_in_child()
    # A notebook passes on the name of its own back end, and matplotlib will not load without that.
    os.environ["MPLBACKEND"] = "agg"
    # The libraries' imports make a million lasting objects, which each collection would walk.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    try:
        app(prog_name="nearfold")
    except BaseException as error:  # A panic in a Rust library is no Exception.
        if isinstance(error, SystemExit) or sys.flags.dev_mode:
            raise
        fault = f"{type(error).__name__}: {str(error).strip().rstrip('.')}"
        sys.exit(report_fault(fault, blames_limit=is_near_a_limit()))
