"""`edlab capture`."""

from pathlib import Path
from typing import Annotated

import typer

from edlab.cli import capturing
from edlab.cli.options import DEFAULT_SEED, JsonOption, SeedOption, TargetArgument
from edlab.cli.reporting import reporting
from edlab.core.authorship import FileKind
from edlab.core.errors import InputError
from edlab.core.files import check_apart, real, write_file
from edlab.render.plots import to_png
from edlab.resolve import files_of, resolve_firmware
from edlab.traces.capture.plans import Plan
from edlab.traces.capture.request import (
    DEFAULT_MESSAGE_BYTES,
    EMULATED,
    Request,
)
from edlab.traces.capture.run import capture, firmware_for
from edlab.traces.store import SetWriter

Option = typer.Option


def command(
    target: TargetArgument,
    output: Annotated[Path, Option("--output", "-o", metavar="SET", help="The set to write.")],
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
    resume: Annotated[bool, Option("--resume", help="Go on with an existing set.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an existing set.")] = False,
    noise: capturing.NoiseOption = None,
    leakage: capturing.LeakageOption = None,
    jitter: capturing.JitterOption = None,
    scheduler: capturing.SchedulerOption = None,
    fit: capturing.FitOption = None,
    gain: capturing.GainOption = None,
    serial: capturing.SerialOption = None,
    elf: Annotated[Path | None, Option(metavar="FILE", help="Save the firmware too.")] = None,
    seed: SeedOption = DEFAULT_SEED,
    json: JsonOption = None,
) -> None:
    """Capture power traces of signing, on an emulated board or a ChipWhisperer."""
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
        overwrite=overwrite,
        noise=noise,
        leakage=leakage,
        jitter=jitter,
        scheduler=scheduler,
        fit=fit,
        gain=gain,
        serial=serial,
    )
    subject, named_chip = resolve_firmware(target)
    inputs = files_of(subject)
    if not resume:
        check_apart([output], inputs)
    SetWriter.check_destination(output, resume=resume, overwrite=overwrite)
    if real(output) in map(real, filter(None, (elf, json))):
        raise InputError(f"{output} cannot be both the set and a file: name another output")
    picture = Path(f"{real(output)}.png")
    outputs = [(picture, FileKind.PLOT), *([(elf, FileKind.FIRMWARE)] if elf else [])]
    with reporting(seed, json, inputs=inputs, outputs=outputs) as runner:
        with runner.context.progress(f"Building {subject.name}", None):
            firmware = firmware_for(subject, request, chip or named_chip)
        if elf:
            write_file(elf, firmware.elf.read_bytes())
        with runner.recording(firmware.describe()) as entry:
            try:
                entry.checks += capture(firmware, request, output, runner.context)
            except KeyboardInterrupt:
                entry.notes.append("The traces so far are saved: add --resume to go on.")
                raise
        for plot in entry.checks[0].plots:
            write_file(picture, to_png(plot))
            entry.notes.append(f"The first trace is plotted in {picture}")
