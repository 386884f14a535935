"""`edlab ct`."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import typer

from edlab.cli.options import DEFAULT_SEED, TARGET_ARGUMENT, JsonOption, OutputOption, SeedOption
from edlab.cli.reporting import reporting
from edlab.core import textfile
from edlab.core.context import Context
from edlab.core.curve import KeyPair
from edlab.core.errors import InputError
from edlab.ct import suite
from edlab.ct.timing import recorded
from edlab.ct.timing.recording import MAX_ROWS
from edlab.report.checks import TIMING
from edlab.report.gate import Gate
from edlab.report.model import TargetReport
from edlab.resolve import files_of, resolve
from edlab.runner import Step
from edlab.target import artefacts


def _split(lists: Sequence[str] | None) -> list[str]:
    return [word.strip() for text in lists or () for word in text.split(",")]


def _named_tools(lists: Sequence[str] | None) -> list[str]:
    names = [name.removeprefix("ct.") for name in _split(lists)]
    if unknown := [name for name in names if name not in suite.TOOLS]:
        raise InputError(f"--tool: no tool {unknown[0]!r}; there are {', '.join(suite.TOOLS)}")
    return names


def _test_key(text: str | None) -> KeyPair:
    if text is None or len(seed := textfile.parse_hex(text, "--key")) != 32:
        raise InputError("--key must give the test key's seed, which is 32 bytes of hex")
    return KeyPair.from_seed(seed)


def _analyse(
    path: Path, key: KeyPair, unit: str | None, seed: int, json: Path | None, output: Path | None
) -> None:
    with reporting(seed, json, output, inputs=[path]) as runner:
        entry = TargetReport(name=str(path), path=str(path), description="Recorded timings")
        entry.files = artefacts.describe([path])
        step = Step([TIMING], lambda: [recorded.check(path, key, unit, runner.context)])
        runner.measure(entry, [step], Gate(named=step.ids))


def command(
    target: Annotated[str | None, TARGET_ARGUMENT] = None,
    tool: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAMES",
            help="Run only these, and require a verdict from each: taint,trace,timing,residue.",
        ),
    ] = None,
    budget: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="How long the timing test may measure.")
    ] = None,
    matrix: Annotated[
        bool,
        typer.Option(
            "--matrix", help="Run taint and trace under each compiler, level and architecture."
        ),
    ] = False,
    cells: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATTERNS", help="Run only these cells of the matrix: gcc/x86-64/O2,*/armv7/Os."
        ),
    ] = None,
    timings: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="In place of a target, analyse rows of message, signature and time.",
        ),
    ] = None,
    messages: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            max=MAX_ROWS,
            help="Print the messages to send for such a recording.",
        ),
    ] = None,
    key: Annotated[
        str | None,
        typer.Option(metavar="SEED", help="The recording's test key, as 32 bytes of hex."),
    ] = None,
    unit: Annotated[
        Literal["ns", "us", "ms", "s", "cycles"] | None,
        typer.Option(help="The unit of the recording's times, if its heading names none."),
    ] = None,
    json: JsonOption = None,
    output: OutputOption = None,
    seed: SeedOption = DEFAULT_SEED,
) -> None:
    """Test whether TARGET's timing depends on the key."""
    if [target, timings, messages].count(None) != 2:
        raise InputError("give one of TARGET, --timings FILE and --messages N")
    if target is None:
        if tool or budget is not None or matrix or cells:
            raise InputError("--tool, --budget, --matrix and --cells need a TARGET")
        if timings:
            _analyse(timings, _test_key(key), unit, seed, json, output)
        else:
            chosen = recorded.messages(_test_key(key), Context(seed), messages or 0)
            print(*(message.hex() for message in chosen), sep="\n")
        return
    if key or unit:
        raise InputError("--key and --unit are for --timings and --messages")
    named = _named_tools(tool)
    if budget is not None and not 0 < budget < math.inf:
        raise InputError(f"--budget: {budget:g} is not a positive number of seconds")
    if (matrix or cells) and (budget or set(named) not in (set(), {"taint", "trace"})):
        raise InputError("the matrix runs taint and trace: leave out --tool and --budget")
    subject = resolve(target)
    with reporting(seed, json, output, inputs=files_of(subject)) as runner:
        context, tools = runner.context, named or suite.TOOLS
        if matrix or cells:
            steps = [suite.matrix_step(subject, context, _split(cells))]
        else:
            steps = suite.steps(subject, context, tools=tools, budget=budget)
        ids = steps[0].ids if matrix or cells else [suite.TOOLS[name].id for name in named]
        runner.examine(subject, steps, Gate(named=ids))
