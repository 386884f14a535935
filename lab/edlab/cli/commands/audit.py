"""`edlab audit`."""

from pathlib import Path
from typing import Annotated

import typer

from edlab.audit import Audit
from edlab.cli.options import (
    DEFAULT_SEED,
    BudgetOption,
    JsonOption,
    OutputOption,
    PolicyOption,
    SeedOption,
    TargetArgument,
    ThoroughOption,
)
from edlab.cli.reporting import reporting
from edlab.resolve import resolve


def command(
    target: TargetArgument,
    output: OutputOption = None,
    policy: PolicyOption = None,
    require: Annotated[
        list[str] | None,
        typer.Option(metavar="CHECKS", help="Checks that must run and hold, such as sbs,timing."),
    ] = None,
    skip: Annotated[
        list[str] | None,
        typer.Option(metavar="SUITES", help="Suites or checks to leave out, such as timing,power."),
    ] = None,
    baseline: Annotated[
        Path | None,
        typer.Option(metavar="OLD.json", help="Fail only on findings that this report lacks."),
    ] = None,
    json: JsonOption = None,
    seed: SeedOption = DEFAULT_SEED,
    thorough: ThoroughOption = False,
    budget: BudgetOption = None,
) -> None:
    """Run the vectors, the classification, the timing suite and a power test on a target."""
    audit = Audit(resolve(target), policy, require or (), skip or (), baseline, thorough, budget)
    with reporting(seed, json, output, inputs=audit.inputs, brief=True) as runner:
        audit.run(runner)
