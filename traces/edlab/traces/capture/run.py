"""From a request to a set: prepare the board, and store the traces that are missing."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from edlab.core.context import Context
from edlab.core.errors import InputError, LabError
from edlab.report.checks import CAPTURE
from edlab.report.model import Check
from edlab.traces.capture import emulated, measured, summary
from edlab.traces.capture.loop import Source, TraceError
from edlab.traces.capture.plans import Schedule
from edlab.traces.capture.request import EMULATED, Request
from edlab.traces.firmware.chips import DEFAULT_CHIP
from edlab.traces.firmware.image import Firmware, FirmwareSource
from edlab.traces.firmware.target import firmware_of
from edlab.traces.hardware.scopes import SCOPES
from edlab.traces.recodings import COMBS
from edlab.traces.store import SetInfo, SetWriter, open_set
from edlab.traces.store.reader import is_set


def firmware_for(signer: FirmwareSource, request: Request, chip: str | None = None) -> Firmware:
    """The firmware for a chip, which is by default the one that comes with the board."""
    default = DEFAULT_CHIP if request.board == EMULATED else SCOPES[request.board].chip
    return firmware_of(signer, chip, default)


def capture(signer: FirmwareSource, request: Request, path: Path, context: Context) -> list[Check]:
    """Capture into the set at `path`: `power.capture`, and for an emulated board `power.path`.

    The first fails if emulated firmware signs wrongly. Raises MissingToolError if the target cannot
    be firmware that signs, and LabError if a real board stops giving good traces. All that was
    captured until then stays in the set.
    """
    SetWriter.check_destination(path, resume=request.resume, overwrite=request.overwrite)
    schedule = request.schedule(context)
    with context.progress("Preparing the board", None):
        firmware = firmware_for(signer, request)
    repeat = context.repeat("capture", *arguments(firmware, request), "-o", f"{path}.again")
    earlier = open_set(path) if request.resume and is_set(path) else None
    scope = earlier.info.scope if earlier and earlier.count else {}
    try:
        with prepared(firmware, request, schedule, context, scope) as (source, info):
            _store(source, info, request, path, context)
            traces = open_set(path)
            check = source.path_check
            paths = [check(traces.count, traces.counters, repeat)] if check else []
    except TraceError as error:
        return [failure(error, firmware, request, repeat)]
    return [summary.success(traces, path, source.notes), *paths]


def arguments(firmware: Firmware, request: Request) -> list[str]:
    """Those of a command that signs the same inputs, and looks at the same instructions."""
    words = [*firmware.arguments, "--plan", request.plan, "-n", str(request.count)]
    for name in ("phase", "offset", "samples", "thin", "message_length", "message_template"):
        if (value := getattr(request, name)) != getattr(Request, name):
            words += [f"--{name.replace('_', '-')}", str(value)]
    return words


def failure(error: TraceError, firmware: Firmware, request: Request, repeat: str) -> Check:
    """Emulated firmware that gives no good trace is at fault. On a board, the set-up may be."""
    if request.board != EMULATED:
        raise LabError(f"{error}. {measured.advice(error.kind)}") from None
    return summary.broken_signer(CAPTURE, error, firmware, repeat)


@contextmanager
def prepared(
    firmware: Firmware,
    request: Request,
    schedule: Schedule,
    context: Context,
    scope: dict[str, Any] | None = None,
) -> Iterator[tuple[Source, SetInfo]]:
    """A board that is ready. `scope` has the settings of a capture that is resumed."""
    with ExitStack() as stack:
        with context.progress("Preparing the board", None):
            source = stack.enter_context(_source(firmware, request, schedule, scope or {}))
        yield source, _describe(firmware, request, schedule, source, context)


def _source(
    firmware: Firmware, request: Request, schedule: Schedule, scope: dict[str, Any]
) -> AbstractContextManager[Source]:
    if schedule.message_length > firmware.chip.input_bytes:
        raise InputError(
            f"the {firmware.chip.description} takes messages of up to "
            f"{firmware.chip.input_bytes:,} bytes"
        )
    if request.board == EMULATED:
        return emulated.source(firmware, request, schedule)
    return measured.source(firmware, request, schedule, scope)


def _describe(
    firmware: Firmware, request: Request, schedule: Schedule, source: Source, context: Context
) -> SetInfo:
    return SetInfo(
        origin="emulated" if request.board == EMULATED else "measured",
        plan=request.plan,
        target=firmware.argument,
        board=request.board,
        seed=context.seed,
        firmware_hash=firmware.hash,
        combs=[name for name, comb in COMBS.items() if comb.is_in(firmware.image)],
        phases=source.phases,
        scope=source.scope,
        settings={
            "chip": firmware.chip.name,
            "phase": request.phase_of(firmware),
            "message_length": schedule.message_length,
            **({"message_template": [*schedule.template]} if schedule.template else {}),
        },
    )


def _store(source: Source, info: SetInfo, request: Request, path: Path, context: Context) -> None:
    with SetWriter(
        path,
        info,
        planned=request.count,
        sample_map=source.sample_map,
        resume=request.resume,
        overwrite=request.overwrite,
    ) as writer:
        missing = range(writer.count, request.count)
        with (
            context.progress(f"Capturing {info.origin} traces", len(missing)) as advance,
            closing(source.batches(missing)) as batches,
        ):
            for batch in batches:
                writer.counters = batch.added_to(writer.counters)
                if batch.traces:
                    writer.append(batch.traces, batch.columns)
                if batch.errors:
                    raise batch.errors[0]
                advance(len(batch.traces))
