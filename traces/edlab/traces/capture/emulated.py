"""The emulated board: one sample for each instruction, in bits, with Gaussian noise."""

import threading
import time
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache, partial
from statistics import NormalDist

import numpy as np

from edlab.core.errors import InputError
from edlab.report.model import Check
from edlab.traces import calls, store
from edlab.traces.capture import loop, sorting
from edlab.traces.capture.excerpt import Excerpt
from edlab.traces.capture.loop import Batch, Parting, Samples, Source
from edlab.traces.capture.plans import Inputs, Schedule
from edlab.traces.capture.replayed import Replayed
from edlab.traces.capture.request import DEFAULT_NOISE, Request
from edlab.traces.capture.settings import Settings
from edlab.traces.emulator.machine import (
    COMPONENTS,
    MAX_RECORDED,
    Apart,
    Leakage,
    Recording,
    Watched,
)
from edlab.traces.emulator.signer import Signer, calls_in, signer_of
from edlab.traces.emulator.twins import Twins, parting
from edlab.traces.firmware.device import Phase
from edlab.traces.firmware.image import Firmware
from edlab.traces.firmware.simpleserial import GlitchError
from edlab.traces.parallel import Workers
from edlab.traces.store.info import FIRST_AT, OTHER_PATHS

_PROBES = 8
_QUANTILES = 1 << 16
_BATCH_SECONDS = 0.25
_BATCH_SAMPLES = 1 << 23
# Less work than this is done before more processes have started.
_SERIAL_SECONDS = 2
# A replay pays for so many traces at once, each so long, and for so many instructions in all.
_REPLAY_LANES, _REPLAY_LENGTH, _REPLAY_WORK = 16, 50_000, 300_000_000


class EmulatedBoard:
    attempts = 1  # It would only do the same again.

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._signer = signer_of(settings.firmware, settings.phase)
        self.partings: dict[int, Parting] = {}
        self.replayed: dict[Inputs, tuple[bytes, store.Array]] = {}

    def load(self, seed: bytes) -> bytes:
        return self._signer.public_key(seed)

    def sign(self, inputs: Inputs) -> bytes:
        self._start(inputs)
        return self._signer.device.signature()

    def record(self, inputs: Inputs, counters: Counter[str]) -> tuple[bytes, Samples]:
        settings = self._settings
        if ready := self.replayed.pop(inputs, None):
            return ready[0], _noisy(ready[1][None], settings, np.random.default_rng(inputs.chance))
        usual = _usual_path(settings)
        self._start(inputs)
        recording = self._signer.record(settings.excerpt.stop, settings.leakage)
        if found := _parting(usual, recording.addresses, inputs, settings.excerpt):
            counters[OTHER_PATHS] += 1
            self.partings = found | self.partings
        return self._signer.device.signature(), _observed(recording, settings, inputs.chance)

    def survey(self, inputs: Inputs, limit: int | None) -> tuple[bytes, Recording]:
        """A signature, and its phase without noise: all of it, or the first `limit` samples."""
        self._start(inputs)
        recording = self._signer.record(limit or self._signer.length())
        return self._signer.device.signature(), recording

    def recover(self) -> None:
        """Every signature starts from a snapshot."""

    def _start(self, inputs: Inputs) -> None:
        try:
            self._signer.start(inputs.seed, inputs.message, inputs.entropy)
        except GlitchError as error:
            if error.kind == "missed_triggers" and isinstance(self._settings.phase, Watched):
                raise InputError(
                    f"--phase {self._settings.phase}: only some signatures make that call. "
                    "With --phase all, `power.path` says whether a secret decides it"
                ) from None
            raise


@lru_cache(maxsize=1)
def _usual_path(settings: Settings) -> store.Array:
    assert settings.usual
    return EmulatedBoard(settings).survey(settings.usual, settings.excerpt.stop)[1].addresses


def _parting(
    usual: store.Array, own: store.Array, inputs: Inputs, excerpt: Excerpt
) -> dict[int, Parting]:
    index = parting(usual, own)
    return {} if index is None else {int(usual[index - 1]): Parting(excerpt.before(index), inputs)}


def _observed(recording: Recording, settings: Settings, chance: int) -> Samples:
    """The window of a recording, shifted and with noise. Outside the phase there is only noise."""
    random, planes = np.random.default_rng(chance), np.atleast_2d(recording.samples)
    delay = int(random.integers(-settings.jitter, settings.jitter + 1)) if settings.jitter else 0
    return _noisy(settings.excerpt.of(planes[:, max(-delay, 0) :]), settings, random, max(delay, 0))


def _noisy(
    signal: store.Array, settings: Settings, random: np.random.Generator, delay: int = 0
) -> Samples:
    shape = len(signal), settings.excerpt.samples
    draws = random.integers(0, _QUANTILES, shape, np.uint16)
    trace: Samples = _quantiles(settings.noise).take(draws.ravel())
    signal = signal[:, : shape[1] - delay]
    trace.reshape(shape)[:, delay : delay + signal.shape[1]] += signal
    return trace


@lru_cache(maxsize=1)
def _quantiles(noise: float) -> Samples:
    """Of the rounded noise. To look one up is several times as fast as to draw a Gaussian."""
    unit = NormalDist()
    places = [unit.inv_cdf((index + 0.5) / _QUANTILES) for index in range(_QUANTILES)]
    return np.array(np.rint(noise * np.array(places)), np.int16)


def survey(
    firmware: Firmware, phase: Phase | Watched, probes: list[Inputs], limit: int | None = None
) -> Iterator[Recording]:
    board = EmulatedBoard(Settings(firmware, phase))
    for inputs in probes:
        yield loop.persist(board, inputs, partial(board.survey, inputs, limit), Counter())[1]


def _phase(firmware: Firmware, name: str, inputs: Inputs) -> Phase | Watched:
    if isinstance(name, Phase):
        return name
    (recording,) = survey(firmware, Phase.ALL, [inputs])
    start = calls.named(calls_in(recording, firmware), name).start
    address = int(recording.addresses[start])
    return Watched(
        name, address, int(np.count_nonzero(recording.addresses[: start + 1] == address))
    )


def _excerpt(firmware: Firmware, request: Request, recording: Recording) -> Excerpt:
    if request.thin:
        return Excerpt(tuple(calls.thinned(calls_in(recording, firmware), request.thin)))
    samples = request.part_of(len(recording.samples))
    if (request.jitter or 0) >= samples:
        raise InputError(f"--jitter must be less than the trace's {samples:,} samples")
    return Excerpt((range(request.offset, request.offset + samples),))


@contextmanager
def source(firmware: Firmware, request: Request, schedule: Schedule) -> Iterator[Source]:
    probes = schedule.probes(_PROBES)
    phase = _phase(firmware, request.phase_of(firmware), probes[0])
    # The known message is empty, so its signature may make fewer calls.
    marked = Phase.ALL if isinstance(phase, Watched) else phase
    loop.check_known_signature(EmulatedBoard(Settings(firmware, marked)))
    limit = request.samples and min(request.offset + request.samples, MAX_RECORDED)
    runs = zip(probes, survey(firmware, phase, probes, limit), strict=True)
    usual, longest = max(runs, key=lambda run: len(run[1].samples))
    excerpt = _excerpt(firmware, request, longest)
    leakage = Leakage(request.leakage or Leakage.WEIGHT)
    is_apart = request.apart and leakage is Leakage.FULL
    noise = DEFAULT_NOISE if request.noise is None else request.noise
    settings = Settings(
        firmware,
        phase,
        Apart() if is_apart else leakage,
        noise,
        request.jitter or 0,
        excerpt,
        usual,
    )
    scope = {"leakage": leakage, "noise": noise, "jitter": settings.jitter}
    scope |= {"offset": request.offset, "samples": excerpt.samples}
    if request.thin and excerpt.samples < longest.count:
        scope |= {"thinned_from": longest.count, "lacks_its_end": excerpt.stop < longest.count}
    twins = Twins(Signer(firmware, phase), excerpt.stop, settings.leakage)
    # With jitter, a sample is not one instruction's.
    is_sorted = schedule.plan.has_groups and not settings.jitter
    public = sorting.public_samples(twins, schedule, usual) if is_sorted else None
    spans = longest.phases if phase is Phase.ALL else [(str(phase), 0, longest.count)]
    extent = "signing" if phase is Phase.ALL else f"the phase {phase}"
    if excerpt.stop == limit or excerpt.stop < longest.count:
        extent = f"the first {excerpt.stop:,} instructions of {extent}"
    planes = len(COMPONENTS) if is_apart else 1
    yield Source(
        partial(_batches, settings, schedule, request.scheduler),
        scope,
        _visible(spans, excerpt),
        [],
        _sample_map(firmware, longest.addresses, excerpt, planes, public),
        partial(_path_check, settings, twins, schedule, extent),
        planes,
        None if request.scheduler else settings,
    )


def _visible(spans: Sequence[tuple[str, int, int]], excerpt: Excerpt) -> list[store.Phase]:
    cut = ((name, excerpt.before(start), excerpt.before(end)) for name, start, end in spans)
    return [store.Phase(name=name, start=start, end=end) for name, start, end in cut if start < end]


def _sample_map(
    firmware: Firmware,
    addresses: store.Array,
    excerpt: Excerpt,
    planes: int,
    public: store.Array | None,
) -> store.SampleMap:
    distinct, site = np.unique(excerpt.of(addresses), return_inverse=True)
    frames, flow = firmware.binary.frames(distinct.tolist()), firmware.flow(distinct.tolist())
    sites, site = [frames[address][0] for address in distinct.tolist()], np.tile(site, planes)
    if public is None:
        return store.SampleMap(site, sites, flow=flow)
    site += len(sites) * excerpt.of(public).ravel()
    return store.SampleMap(site, 2 * sites, len(sites), flow)


def _capture(settings: Settings, schedule: Schedule, replays: bool, indices: range) -> Batch:
    board = EmulatedBoard(settings)
    lanes = _replayed(settings, schedule, threading.get_ident()) if replays else None
    if lanes and isinstance(settings.leakage, Leakage):
        board.replayed = lanes.record([*map(schedule.inputs, indices)], settings.leakage)
    batch = loop.capture_batch(board, schedule, indices)
    if batch.errors and lanes:
        return _capture(settings, schedule, False, indices)
    return replace(batch, partings=board.partings)


@lru_cache(maxsize=16)
def _replayed(settings: Settings, schedule: Schedule, _thread: int) -> Replayed | None:
    return Replayed.of(settings, schedule)


def _path_check(
    settings: Settings,
    twins: Twins,
    schedule: Schedule,
    extent: str,
    traces: int,
    counters: dict[str, int],
    repeat: str,
) -> Check:
    """The counters name the traces that parted first, also before a capture was resumed."""
    assert settings.usual
    board = EmulatedBoard(settings)
    for index in (index for name, index in counters.items() if name.startswith(FIRST_AT)):
        board.record(schedule.inputs(index), Counter())
    firmware, usual = settings.firmware, settings.usual
    return sorting.path_check(
        twins, firmware, schedule, usual, board.partings, extent, traces, counters, repeat
    )


def _batches(
    settings: Settings, schedule: Schedule, scheduler: str | None, indices: range
) -> Generator[Batch, None, None]:
    """The first trace, timed, decides how the others are shared out. None depends on that."""
    _usual_path(settings)
    started = time.thread_time()
    first = _capture(settings, schedule, False, indices[:1])
    seconds = max(time.thread_time() - started, 1e-4)
    yield first
    room, length = _BATCH_SAMPLES // sum(map(len, first.traces), 1), settings.excerpt.stop
    is_long = length >= _REPLAY_LENGTH and length * len(indices) >= _REPLAY_WORK
    replays = is_long and room >= _REPLAY_LANES and isinstance(settings.leakage, Leakage)
    size = _REPLAY_LANES if replays else max(1, min(int(_BATCH_SECONDS / seconds), room))
    work = partial(_capture, settings, schedule, replays)
    jobs = 1 if seconds * len(indices) < _SERIAL_SECONDS else None
    with Workers(scheduler, jobs=jobs) as workers:
        parts = (indices[start : start + size] for start in range(1, len(indices), size))
        yield from workers.map(work, parts)
