"""`edlab classify`."""

from typing import Annotated

import typer

from edlab.cli.options import (
    DEFAULT_SEED,
    BudgetOption,
    JsonOption,
    OutputOption,
    PolicyOption,
    SeedOption,
    ThoroughOption,
)
from edlab.cli.reporting import reporting
from edlab.malleability import matrix, suite
from edlab.resolve import files_of, resolve


def command(
    targets: Annotated[
        list[str], typer.Argument(metavar="TARGET…", help="Several targets give a matrix.")
    ],
    policy: PolicyOption = None,
    json: JsonOption = None,
    output: OutputOption = None,
    seed: SeedOption = DEFAULT_SEED,
    thorough: ThoroughOption = False,
    budget: BudgetOption = None,
) -> None:
    """Infer which signatures a target accepts, prove each broken property, and look for bugs."""
    subjects = [resolve(target) for target in targets]
    with reporting(seed, json, output, inputs=files_of(*subjects)) as runner:
        try:
            for subject in subjects:
                steps = suite.steps(
                    subject, runner.context, policy=policy, thorough=thorough, seconds=budget
                )
                runner.examine(subject, steps)
        finally:
            if len(runner.report.targets) > 1:
                runner.report.tables.append(matrix.table(runner.report.targets))
