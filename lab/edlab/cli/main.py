"""The `edlab` command. It imports next to nothing until Ctrl-C is taken care of."""

import errno
import gc
import os
import signal
import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import typer

_ECHO_SECONDS = 1
_INTERRUPTED = 130
# What a thread's stack and a shared library are refused with when no memory is left.
_NO_ROOM = ("can't start new thread", "failed to map segment")


def build_app(arguments: list[str]) -> "typer.Typer":
    """The application. Only the command that `arguments` name is imported, if they name one."""
    import typer

    from edlab.cli import commands, options

    app = typer.Typer(
        callback=options.about,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    named = next((word for word in arguments if not word.startswith("-")), None)
    if named in commands.NAMES:
        app.command(named)(commands.load(named))
    else:
        for name in commands.NAMES:
            app.command(name, help=commands.summary(name))(lambda: None)
    return app


def _on_interruption(handler: Callable[[int, Any], object]) -> None:
    """A CI job that is cancelled gets its partial report, as Ctrl-C does."""
    signal.signal(signal.SIGTERM, handler)
    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, handler)


def _interrupt(*_: object) -> None:
    """`timeout` signals the process and then its group. The second must not spoil the report."""
    until = time.monotonic() + _ECHO_SECONDS
    _on_interruption(lambda *_: None if time.monotonic() < until else _interrupt())
    raise KeyboardInterrupt


def _leave(*_: object) -> None:
    """Before and after the work there is nothing to save, and no place to catch an exception."""
    os._exit(_INTERRUPTED)


def _is_out_of_memory(error: BaseException | None) -> bool:
    return error is not None and (
        isinstance(error, MemoryError)
        or (isinstance(error, OSError) and error.errno == errno.ENOMEM)
        or (type(error) in (RuntimeError, ImportError) and any(s in str(error) for s in _NO_ROOM))
        or _is_out_of_memory(error.__cause__ or error.__context__)
    )


def main() -> None:
    _on_interruption(_leave)
    gc.set_threshold(50_000)  # The suites keep many small objects, and make few cycles.
    from edlab.cli import streams

    streams.prepare()
    from edlab.core.errors import InputError, LabError

    try:
        app = build_app(sys.argv[1:])
        try:
            _on_interruption(_interrupt)
            app(prog_name="edlab")
        finally:
            _on_interruption(_leave)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except Exception as error:
        from edlab.cli import console

        if _is_out_of_memory(error):
            console.complain("out of memory: free some, or raise this process's limit")
            sys.exit(LabError.exit_code)
        # An OSError is a full disk, a name too long, a folder that may not be read.
        if not isinstance(error, LabError | OSError):
            # Python would exit with 1, which says that a check failed.
            sys.excepthook(*sys.exc_info())
            console.complain("this is a fault in the lab, and no verdict on the target")
            sys.exit(LabError.exit_code)
        console.complain(error)
        sys.exit(error.exit_code if isinstance(error, LabError) else InputError.exit_code)
