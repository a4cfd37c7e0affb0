"""A command works in a child process, so that its parent can stop it and can say why it died.

Python handles a signal only between its own instructions, and a call into LAPACK, the compiler or
a file parser can last minutes. Nor can a process explain that it was killed for lack of memory.
"""

import os
import signal
import sys
from contextlib import suppress
from types import FrameType

from nearfold.cli.console import UNUSABLE, report_fault, restore_terminal, say
from nearfold.cli.limits import memory_limits
from nearfold.errors import NO_MEMORY_REMEDY

# How long the child has to remove its temporary files, before it is killed.
_GRACE_SECONDS = 0.5

if sys.platform != "win32":
    import fcntl

    def continue_in_child() -> None:
        """Returns in a new process. This one waits for it, and then exits."""
        # A job that was started in the background ignores Ctrl-C.
        stops = {
            s for s in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(s) != signal.SIG_IGN
        }
        lifeline, held = os.pipe()
        signal.pthread_sigmask(signal.SIG_BLOCK, stops)
        try:
            child = os.fork()
        except OSError:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, stops)
            return
        if child:
            sys.exit(_supervise(child, stops))
        _die_with_writer(lifeline)
        os.close(held)
        for stop in stops:
            signal.signal(stop, _unwind)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, stops)

    def _supervise(child: int, stops: set[signal.Signals]) -> int:
        """The command's exit status."""
        received: list[int] = []

        def tell(number: int) -> None:
            with suppress(ProcessLookupError):
                os.kill(child, number)

        def pass_on(number: int, _: FrameType | None) -> None:
            if not received:
                received.append(number)
                tell(number)
                signal.setitimer(signal.ITIMER_REAL, _GRACE_SECONDS)

        signal.signal(signal.SIGALRM, lambda *_: tell(signal.SIGKILL))
        for stop in stops:
            signal.signal(stop, pass_on)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, stops)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.pthread_sigmask(signal.SIG_BLOCK, stops)

        # OpenBLAS interrupts its own process if it cannot start its threads.
        is_killed = status == -signal.SIGKILL or status - 128 in stops
        if status >= 0 and not received and not is_killed:
            return status
        restore_terminal()
        if received:
            say("Interrupted.")
            return 128 + received[0]
        if is_killed:
            say(
                "Error: The work was killed, as it is when memory or threads run out. "
                f"{NO_MEMORY_REMEDY} OMP_NUM_THREADS=1 asks for fewer threads."
            )
            return UNUSABLE
        # C++ aborts when it is refused memory, and how near the child came is no longer known.
        crash = f"The work crashed ({signal.strsignal(-status)})"
        return report_fault(crash, blames_limit=bool(memory_limits()))

    def _die_with_writer(pipe: int) -> None:
        """If the parent is killed, its end of the pipe closes, and that raises SIGIO here."""
        # On Linux the signal is fatal as it stands, which needs no help from a busy interpreter.
        signal.signal(signal.SIGIO, signal.SIG_DFL if sys.platform == "linux" else _unwind)
        fcntl.fcntl(pipe, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)

    def _unwind(number: int, _: FrameType | None) -> None:
        """Leave through every `finally`, in silence: libraries complain when cut short."""
        # A terminal signals both processes, so the parent's copy is still to come.
        signal.signal(number, lambda *_: None)
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
        sys.exit(128 + number)

else:

    def continue_in_child() -> None:
        """Windows cannot fork."""
