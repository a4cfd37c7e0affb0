"""What every command shows on standard error, and how it ends."""

import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from nearfold.cli.limits import LIMIT_REMEDY, is_near_a_limit, require_addresses
from nearfold.errors import InputError, NearfoldWarning, explain, naming

_FAULTY, UNUSABLE, _INTERRUPTED = 1, 2, 130


def say(text: str) -> None:
    """Write plain lines to standard error."""
    print(text, file=sys.stderr)


@contextmanager
def reporting() -> Iterator[None]:
    """Show a command's progress and warnings, and end it with a message if it fails."""
    try:
        require_addresses()
        with warnings.catch_warnings(), naming(flags=True), ExitStack() as stack:
            warnings.simplefilter("default", NearfoldWarning)
            warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
            if sys.stderr.isatty():
                from nearfold.runtime import listening

                stack.enter_context(listening(partial(_bar, _bars())))
            yield
    except KeyboardInterrupt:
        say("Interrupted.")
        raise typer.Exit(_INTERRUPTED) from None
    except BrokenPipeError:
        # The reader, such as `head`, has all it wants.
        _drop_pending_output()
    except (InputError, MemoryError, OSError) as error:
        # A library that could not be mapped is said to be missing, with no error number.
        if isinstance(error, OSError) and error.errno is None and is_near_a_limit():
            raise
        say(f"Error: {explain(error)}")
        _drop_pending_output()
        raise typer.Exit(UNUSABLE) from None


def report_fault(fault: str, *, blames_limit: bool) -> int:
    """Explain a failure that no check foresaw, and give its exit status."""
    if blames_limit:
        say(f"Error: {fault}. The likely cause is not enough memory. {LIMIT_REMEDY}")
        return UNUSABLE
    say(
        f"Error: {fault}. This is a fault in nearfold, or in how it is installed. Set "
        "PYTHONDEVMODE=1 to see where it arose."
    )
    return _FAULTY


def restore_terminal() -> None:
    """Show the cursor, which a progress bar hides."""
    Console(stderr=True).show_cursor()


def _drop_pending_output() -> None:
    """Python flushes standard output as it exits, and would complain again if it still cannot."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _bars() -> Progress:
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        console=Console(stderr=True, markup=False, emoji=False, highlight=False),
        transient=True,
        redirect_stdout=False,
    )


@contextmanager
def _bar(bars: Progress, title: str, total: int) -> Iterator[Callable[[int], None]]:
    """One step's bar. Steps nest, and the display lasts as long as the outermost."""
    task = bars.add_task(title, total=total)
    bars.start()
    try:
        yield partial(bars.advance, task)
    finally:
        bars.remove_task(task)
        if not bars.tasks:
            bars.stop()
