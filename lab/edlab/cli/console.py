"""The terminal: results on standard output, progress and errors on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import Event, Thread

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    SpinnerColumn,
    TaskProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)

from edlab.core.context import Advance, Context
from edlab.render.text import continued, one_line

_LOG_SECONDS = 10
_PIPE_WIDTH = 140


def _console(*, stderr: bool) -> Console:
    console = Console(stderr=stderr, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = max(console.width, _PIPE_WIDTH)
    return console


def results() -> Console:
    return _console(stderr=False)


def tell(result: object) -> None:
    """A line on standard output."""
    print(one_line(result), flush=True)


def say(*lines: object) -> None:
    """Lines on standard error."""
    print(*map(one_line, lines), sep="\n", file=sys.stderr, flush=True)


def complain(error: object) -> None:
    """What ends a command, on standard error."""
    print(continued(f"edlab: {error}"), file=sys.stderr, flush=True)


@contextmanager
def working(seed: int = 0, output: Path | None = None) -> Iterator[Context]:
    """Show a context's tasks: as bars on a terminal, and elsewhere in a line every few seconds."""
    console, stop = _console(stderr=True), Event()
    name = TextColumn("{task.description}", markup=False)
    bars = Progress(
        *(SpinnerColumn(), name, BarColumn(), TaskProgressColumn(), TimeRemainingColumn()),
        console=console,
        transient=True,
        refresh_per_second=4,
        disable=not console.is_terminal,
        redirect_stdout=False,
    )

    @contextmanager
    def show(label: str, total: float | None) -> Iterator[Advance]:
        task = bars.add_task(one_line(label), total=total)
        try:
            yield lambda amount: bars.advance(task, amount)
        finally:
            bars.remove_task(task)

    with ExitStack() as stack:
        if console.is_terminal:
            stack.enter_context(bars)
        else:
            Thread(target=_log, args=(bars, stop), daemon=True).start()
            stack.callback(stop.set)
        yield Context(seed, show, output)


def _log(bars: Progress, stop: Event) -> None:
    started = time.monotonic()
    while not stop.wait(_LOG_SECONDS):
        for task in bars.tasks[-1:]:
            done = f": {task.percentage:.0f}%" if task.total else ""
            # Rich's own estimate goes by the last few steps, which may have ended all at once.
            seconds = (
                task.completed and (task.elapsed or 0) * (task.remaining or 0) / task.completed
            )
            left = f", about {seconds:.0f} s left" if seconds >= 1 else ""
            say(f"[{time.monotonic() - started:4.0f} s] {task.description}{done}{left}")
