"""`edlab tvla`: capture, add each trace to the sums, and judge them."""

import signal
import time
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from edlab.core.context import Context
from edlab.core.curve import keys_of
from edlab.core.errors import InputError
from edlab.report.model import Check, Plot, Series
from edlab.traces.analysis import ttest, tvla
from edlab.traces.analysis.subject import Subject
from edlab.traces.capture import run as capturing
from edlab.traces.capture.loop import Batch, Source, TraceError
from edlab.traces.capture.plans import Schedule
from edlab.traces.capture.request import Request
from edlab.traces.emulator.machine import COMPONENTS
from edlab.traces.firmware.image import Firmware
from edlab.traces.store import Array, SampleMap, SetInfo
from edlab.traces.store.info import ALIGNED
from edlab.traces.streaming import components
from edlab.traces.streaming.side_by_side import TRACES_AT_ONCE, SideBySide
from edlab.traces.streaming.sums import Sums, settings_in

# The samples, over all traces, from which it pays to prepare a replay.
LEAST_SIDE_BY_SIDE = 10**7

_SAVE_SECONDS, _WORK_PER_SAVE = 60, 30
_FIRST_LOOK, _LOOK_GROWTH = 32, 1.5


def assess(
    firmware: Firmware, request: Request, state: Path | None, context: Context, repeat: str
) -> Iterator[Check]:
    """`power.tvla`, and for an emulated board `power.path`. The sums are kept at `state`."""
    if not request.plan.has_groups:
        raise InputError(f"--plan {request.plan} has no two classes to compare")
    schedule = request.schedule(context)
    earlier = state if request.resume and state and state.exists() else None
    scope = settings_in(earlier) if earlier else None  # A real scope keeps its gain.
    try:
        with capturing.prepared(firmware, request, schedule, context, scope) as (source, info):
            samples = source.scope["samples"] * source.planes
            sums = Sums.empty(_settings(info), samples)
            if earlier:
                sums.resume(earlier)
            try:
                known = _accumulate(source, schedule, request.count, sums, state, context)
            finally:
                if state and sums.count:
                    sums.save(state)
            yield _judge(known, info, sums, repeat)
            if source.path_check:
                yield source.path_check(sums.count, sums.counters, repeat)
    except TraceError as error:
        yield capturing.failure(error, firmware, request, repeat)


def _settings(info: SetInfo) -> dict[str, object]:
    return (
        info.model_dump(exclude={"target", "phases", "scope", "settings"})
        | info.scope
        | info.settings
    )


def _accumulate(
    source: Source, schedule: Schedule, total: int, sums: Sums, state: Path | None, context: Context
) -> Source:
    """Returns the source, with all that is now known to be public."""
    is_long = max(total, sums.count) * source.scope["samples"] >= LEAST_SIDE_BY_SIDE
    # It draws other noise than a capture does, so it serves only traces that no set could hold.
    settings = source.emulation if source.planes > 1 and is_long else None
    lanes = SideBySide.of(settings, schedule) if settings else None
    known = _with_untainted(source, lanes, sums, schedule)
    due = time.monotonic() + _SAVE_SECONDS
    title = "Testing traces" + " side by side" * bool(lanes)
    with (
        context.progress(title, max(0, total - sums.count)) as advance,
        closing(_additions(source, lanes, schedule, total, sums)) as additions,
    ):
        for traces in additions:
            if sums.count >= max(_FIRST_LOOK, _LOOK_GROWTH * max(sums.growth, default=0)):
                _look(sums, known)
            if state and (started := time.monotonic()) > due:
                sums.save(state)
                now = time.monotonic()
                due = now + max(_SAVE_SECONDS, _WORK_PER_SAVE * (now - started))
            advance(traces)
    known = _with_untainted(source, lanes, sums, schedule)
    _look(sums, known)
    return known


def _with_untainted(
    source: Source, lanes: SideBySide | None, sums: Sums, schedule: Schedule
) -> Source:
    known = source.sample_map
    if not (lanes and known) or (public := lanes.untainted(sums, schedule)) is None:
        return source
    count = known.public_from or len(known.sites)
    site = np.where(public.ravel() & (known.site < count), known.site + count, known.site)
    known = replace(known, site=site, sites=2 * known.sites[:count], public_from=count)
    return replace(source, sample_map=known)


def _additions(
    source: Source, lanes: SideBySide | None, schedule: Schedule, total: int, sums: Sums
) -> Generator[int, None, None]:
    """Add the missing traces, side by side for as long as that works. Yields how many each time."""
    halves = _halves(schedule, total)
    while lanes and (indices := range(sums.count, total)[:TRACES_AT_ONCE]):
        inputs = [schedule.inputs(index) for index in indices]
        with _uninterrupted():
            if not lanes.add(sums, inputs, halves[indices]):
                break
        yield len(inputs)
    if sums.count >= total:
        return
    with closing(source.batches(range(sums.count, total))) as batches:
        for batch in batches:
            with _uninterrupted():
                _add(sums, batch, halves)
            if batch.errors:
                raise batch.errors[0]
            yield len(batch.traces)


def _halves(schedule: Schedule, total: int) -> Array:
    return ttest.halved(np.array([schedule.group(index) for index in range(total)]))


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Sums that were half updated must not be saved."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _add(sums: Sums, batch: Batch, halves: Array) -> None:
    sums.counters = batch.added_to(sums.counters)
    if not batch.traces:
        return
    if not sums.count:
        seed, message, made = (
            batch.columns[c][0].tobytes() for c in ("seed", "message", "signature")
        )
        sums.is_hedged = made != keys_of(seed).sign(message)
    sums.accumulator.add(np.stack(batch.traces), halves[sums.count :][: len(batch.traces)])


def _look(sums: Sums, source: Source) -> None:
    if min(sums.classes) >= ttest.LEAST_TO_TEST:
        peaks = (
            np.nan_to_num(np.abs(t))[~_public(source, samples)].max(initial=0)
            for samples, t in sums.first_order()
        )
        sums.growth[sums.count] = float(max(peaks))


def _public(source: Source, samples: Array) -> Array:
    return source.sample_map.is_public(samples) if source.sample_map else samples < 0


def _judge(source: Source, info: SetInfo, sums: Sums, repeat: str) -> Check:
    length, parts = source.scope["samples"], []
    whole = Subject(info, sums.count, (range(length),), None, repeat)
    if refusal := tvla.too_few(whole, sums.classes):
        return refusal
    level = ttest.threshold(length * source.planes, min(sums.classes))
    for start in range(0, length * source.planes, length):
        subject = replace(whole, sample_map=_part(source.sample_map, start, length, sums))
        tally = ttest.tally_of(
            subject, sums.strips(start, start + length), level, min(sums.classes)
        )
        parts.append(tvla.conclude(subject, tally, sums.classes, level, is_hedged=sums.is_hedged))
    check = components.merged(dict(zip(COMPONENTS, parts, strict=True))) if parts[1:] else parts[0]
    check.data |= {"side_by_side": sums.side_by_side, "hedged": sums.is_hedged}
    check.plots.insert(0, _growth(whole, sums, level))
    return check


def _part(sample_map: SampleMap | None, start: int, length: int, sums: Sums) -> SampleMap | None:
    if sample_map is None:
        return None
    part = replace(sample_map, site=sample_map.site[start : start + length])
    return part.up_to(sums.counters.get(ALIGNED))


def _growth(subject: Subject, sums: Sums, level: float) -> Plot:
    values = [max(t, 0.1) for t in sums.growth.values()]
    return Plot(
        name="growth",
        title=f"The largest first-order |t| that is not public: {subject.scope}",
        x_label="Traces",
        y_label="|t|",
        series=[Series(label="max |t|", x=list(sums.growth), y=values)],
        levels={"threshold": level},
        log_x=True,
        log_y=True,
    )
