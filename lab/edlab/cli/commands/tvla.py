"""`edlab tvla`."""

from typing import Annotated

from typer import Option

from edlab.cli import capturing
from edlab.cli.options import DEFAULT_SEED, JsonOption, OutputOption, SeedOption, TargetArgument
from edlab.cli.reporting import reporting
from edlab.core.authorship import FileKind
from edlab.core.errors import InputError
from edlab.report.checks import TVLA
from edlab.report.gate import Gate
from edlab.resolve import files_of, resolve_firmware
from edlab.traces.capture.plans import Plan
from edlab.traces.capture.request import DEFAULT_MESSAGE_BYTES, EMULATED, Request
from edlab.traces.capture.run import firmware_for
from edlab.traces.streaming.run import assess

_SUMS = "tvla-sums.npz"


def command(
    target: TargetArgument,
    count: capturing.CountOption = 1000,
    board: capturing.BoardOption = EMULATED,
    chip: capturing.ChipOption = None,
    phase: capturing.PhaseOption = None,
    plan: capturing.PlanOption = Plan.FIXED_VS_RANDOM_KEY,
    message_length: capturing.MessageLengthOption = DEFAULT_MESSAGE_BYTES,
    message_template: capturing.MessageTemplateOption = None,
    offset: capturing.OffsetOption = 0,
    samples: capturing.SamplesOption = None,
    thin: capturing.ThinOption = None,
    resume: Annotated[bool, Option("--resume", help="Go on from the sums in -o DIR.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the sums in -o DIR.")] = False,
    require: Annotated[bool, Option("--require", help="A secret leak fails the run.")] = False,
    noise: capturing.NoiseOption = None,
    leakage: capturing.LeakageOption = None,
    jitter: capturing.JitterOption = None,
    scheduler: capturing.SchedulerOption = None,
    fit: capturing.FitOption = None,
    gain: capturing.GainOption = None,
    serial: capturing.SerialOption = None,
    seed: SeedOption = DEFAULT_SEED,
    json: JsonOption = None,
    output: OutputOption = None,
) -> None:
    """Run a t-test on power traces as they are captured, and store none."""
    request = Request(
        count=count,
        plan=plan,
        phase=phase,
        board=board.lower(),
        message_length=message_length,
        message_template=message_template,
        offset=offset,
        samples=samples,
        thin=thin,
        resume=resume,
        noise=noise,
        leakage=leakage,
        jitter=jitter,
        scheduler=scheduler,
        fit=fit,
        gain=gain,
        serial=serial,
        apart=True,
    )
    state = output / _SUMS if output else None
    if resume and (overwrite or state is None):
        raise InputError("--resume needs the earlier run's -o DIR, and no --overwrite")
    if state and state.exists() and not (resume or overwrite):
        raise InputError(f"{state} has an earlier run's sums: give --resume or --overwrite")
    subject, named_chip = resolve_firmware(target)
    outputs = [(state, FileKind.SUMS)] if state else []
    with reporting(seed, json, output, inputs=files_of(subject), outputs=outputs) as runner:
        with runner.context.progress(f"Building {subject.name}", None):
            firmware = firmware_for(subject, request, chip or named_chip)
        gate = Gate([TVLA.id] * require, named=[TVLA.id])
        with runner.recording(firmware.describe(), gate=gate) as entry:
            entry.checks += assess(firmware, request, state, runner.context, runner.report.command)
