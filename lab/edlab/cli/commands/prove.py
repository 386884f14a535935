"""`edlab prove`."""

import os
from typing import Annotated

import typer

from edlab.cli.options import DEFAULT_SEED, JsonOption, OutputOption, SeedOption, TargetArgument
from edlab.cli.reporting import reporting
from edlab.core.errors import InputError
from edlab.proofs import suite
from edlab.report.checks import ARITHMETIC
from edlab.report.gate import Gate
from edlab.report.model import File, TargetReport
from edlab.resolve import files_of, resolve
from edlab.runner import Runner
from edlab.target.target import Target

_PLATFORM_HELP = f"Compile for this processor: {', '.join(suite.PLATFORM_NAMES)}."
_CC_HELP = "Compile with gcc, or with the clang of this name."


def command(
    target: TargetArgument,
    platform: Annotated[str | None, typer.Option(metavar="NAME", help=_PLATFORM_HELP)] = None,
    cc: Annotated[str | None, typer.Option(metavar="COMPILER", help=_CC_HELP)] = None,
    json: JsonOption = None,
    output: OutputOption = None,
    seed: SeedOption = DEFAULT_SEED,
) -> None:
    """Prove compiled field arithmetic right for every input."""
    if platform is not None and platform not in suite.PLATFORM_NAMES:
        raise InputError(
            f"--platform: {platform!r} is not one of {', '.join(suite.PLATFORM_NAMES)}"
        )
    named = resolve(target).origin
    others = [resolve(os.path.normpath(named.folder / word)).origin for word in named.file.proofs]
    subjects = [named, *others] if named.file.prove or not others else others
    if bare := [subject.name for subject in subjects if not subject.file.prove]:
        raise InputError(f"{bare[0]} has no [[prove]] table; docs/proofs.md shows one")
    with reporting(seed, json, output, inputs=files_of(named, *others)) as runner:
        for subject in subjects:
            _prove(runner, subject, platform, cc)


def _prove(runner: Runner, subject: Target, platform: str | None, compiler: str | None) -> None:
    entry = TargetReport(name=subject.name, path=subject.path, description=subject.file.description)
    steps = suite.steps(subject, runner.context, platform=platform, compiler=compiler)
    runner.measure(entry, steps, Gate(named=[ARITHMETIC.id]))
    entry.files = [File(**file) for file in entry.checks[0].data.get("files", ())]
    if subject.file.sources and entry.files:
        entry.compiler = suite.toolchains(subject, platform, compiler)[0].version
        entry.flags = ["-O2", *subject.file.cflags]
