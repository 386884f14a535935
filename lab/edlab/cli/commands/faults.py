"""`edlab faults`."""

from typing import Annotated, Literal

import typer

from edlab.cli.options import DEFAULT_SEED, JsonOption, OutputOption, SeedOption, TargetArgument
from edlab.cli.reporting import reporting
from edlab.core.errors import InputError
from edlab.report.checks import SIGNING_FAULTS, VERIFICATION_FAULTS
from edlab.report.gate import Gate
from edlab.resolve import files_of, resolve_firmware
from edlab.traces.faults import signing, verification
from edlab.traces.faults.campaign import DEFAULT_COUNT, Campaign
from edlab.traces.faults.sites import FaultModel
from edlab.traces.firmware.chips import DEFAULT_CHIP, chips
from edlab.traces.firmware.target import firmware_of

Option = typer.Option


def command(
    target: TargetArgument,
    operation: Annotated[
        Literal["sign", "verify"], Option(help="Recover the key, or get a forgery accepted.")
    ] = "sign",
    count: Annotated[
        int | None,
        Option("--count", "-n", metavar="N", min=1, help=f"How many faults ({DEFAULT_COUNT:,})."),
    ] = None,
    exhaustive: Annotated[bool, Option("--exhaustive", help="Try every fault.")] = False,
    model: Annotated[
        FaultModel | None, Option(help="Only skip instructions, or only flip register bits.")
    ] = None,
    function: Annotated[str | None, Option(metavar="NAME", help="Fault only this code.")] = None,
    callees: Annotated[bool, Option("--callees", help="And all that --function calls.")] = False,
    only: Annotated[
        str | None, Option(metavar="FAULT", help="Try one fault that a finding names.")
    ] = None,
    chip: Annotated[
        str | None, Option(metavar="|".join(chips()), help=f"By default, {DEFAULT_CHIP}.")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on a Dask cluster.")
    ] = None,
    output: OutputOption = None,
    seed: SeedOption = DEFAULT_SEED,
    json: JsonOption = None,
) -> None:
    """Fault signing or verification on the emulated board, and find the faults that break it."""
    if (count is not None) + exhaustive + (only is not None) > 1:
        raise InputError("give one of --count, --exhaustive and --only")
    if callees and function is None:
        raise InputError("--callees needs --function")
    campaign = Campaign(
        count=None if exhaustive else count or DEFAULT_COUNT,
        models=(model,) if model else tuple(FaultModel),
        function=function,
        callees=callees,
        only=only,
        scheduler=scheduler,
    )
    subject, named_chip = resolve_firmware(target)
    with reporting(seed, json, output, inputs=files_of(subject)) as runner:
        with runner.context.progress(f"Building {subject.name}", None):
            firmware = firmware_of(subject, chip or named_chip)
        run = signing.run_campaign if operation == "sign" else verification.run_campaign
        gate = Gate(named=[SIGNING_FAULTS.id, VERIFICATION_FAULTS.id])
        with runner.recording(firmware.describe(), gate=gate) as entry:
            entry.checks.append(run(firmware, campaign, runner.context))
