"""`edlab bench`."""

from collections.abc import Collection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from edlab.bench import suite
from edlab.bench.contenders import OPTIONAL_PEERS, PEERS
from edlab.cli.options import DEFAULT_SEED, JsonOption, OutputOption, SeedOption
from edlab.cli.reporting import reporting
from edlab.core.errors import BuildError, InputError
from edlab.report.checks import START
from edlab.report.gate import Gate
from edlab.report.model import Status, TargetReport
from edlab.resolve import files_of, resolve
from edlab.runner import Runner
from edlab.target.target import Target


def _words(text: str) -> list[str]:
    return list(dict.fromkeys(word.strip() for word in text.split(",")))


def _choices(option: str, text: str, known: Collection[str]) -> list[str]:
    for word in _words(text):
        if word not in known:
            raise InputError(f"{option}: {word!r} is not one of {', '.join(known)}")
    return [word for word in known if word in _words(text)]


def _sizes(text: str) -> list[int]:
    for word in _words(text):
        if not (word.isdecimal() and len(word) < 10 and 1 <= int(word) <= suite.LARGEST_BATCH):
            raise InputError(f"--batch: {word!r} is not a size from 1 to {suite.LARGEST_BATCH}")
    return list(map(int, _words(text)))


def _native(argument: str) -> Target:
    target = resolve(argument)
    if target.foreign:
        raise InputError(
            f"{target.name} is built for {target.foreign.name}, so it cannot be timed here"
        )
    if not target.is_native:
        raise InputError(
            f"{argument} speaks the line protocol, and its pipes would be all that is timed; "
            "the benchmark needs native glue"
        )
    return target


def _enter(runner: Runner, benchmark: suite.Benchmark, target: Target) -> TargetReport | None:
    """The target's part of the report, if it builds and is sane."""
    entry = runner.examine(target, [])
    if not entry.checks:
        try:
            benchmark.enter(target)
        except BuildError as error:
            entry.checks.append(START.result(Status.ERROR, str(error)))
    return None if entry.checks else entry


def command(
    targets: Annotated[
        list[str] | None,
        typer.Argument(metavar="[TARGET]...", help="Native targets; by default, edlab."),
    ] = None,
    only: Annotated[
        str, typer.Option(metavar="PARTS", help="What to measure, with commas between.")
    ] = ",".join(suite.PARTS),
    batch: Annotated[
        str, typer.Option(metavar="SIZES", help=f"Batch sizes, up to {suite.LARGEST_BATCH}.")
    ] = ",".join(map(str, suite.BATCH_SIZES)),
    peers: Annotated[
        str, typer.Option(metavar="NAMES", help="The peers to build and run, or `none`.")
    ] = ",".join(PEERS),
    rounds: Annotated[
        int, typer.Option(metavar="N", min=1, max=100_000, help="Large batches get fewer.")
    ] = suite.ROUNDS,
    seed: SeedOption = DEFAULT_SEED,
    json: JsonOption = None,
    output: OutputOption = None,
) -> None:
    """Measure speed and memory beside the fastest other libraries."""
    options = suite.Options(
        tuple(_choices("--only", only, suite.PARTS)),
        _sizes(batch),
        [] if peers == "none" else _choices("--peers", peers, (*PEERS, *OPTIONAL_PEERS)),
        rounds,
    )
    chosen = list(map(_native, dict.fromkeys(targets or ["edlab"])))
    with (
        reporting(seed, json, output, inputs=files_of(*chosen)) as runner,
        TemporaryDirectory(prefix="edlab-") as folder,
    ):
        benchmark = suite.Benchmark(options, runner.context, Path(folder))
        entries = [(target, _enter(runner, benchmark, target)) for target in chosen]
        try:
            benchmark.measure()
        finally:
            runner.report.tables += benchmark.tables()
            for target, entry in entries:
                if entry:
                    entry.checks += benchmark.checks(target)
                    Gate().apply(entry)
