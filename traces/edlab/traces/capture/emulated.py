"""The emulated board: one sample for each instruction, in bits, with Gaussian noise."""

import time
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np

from edlab.binary import symbols
from edlab.core.errors import InputError
from edlab.traces import store
from edlab.traces.capture import loop, sorting
from edlab.traces.capture.loop import Batch, Parting, Samples, Source
from edlab.traces.capture.plans import Inputs, Schedule
from edlab.traces.capture.request import DEFAULT_NOISE, Request
from edlab.traces.emulator.machine import COMPONENTS, MAX_RECORDED, Apart, Leakage, Model, Recording
from edlab.traces.emulator.signer import Signer, signer_of
from edlab.traces.emulator.twins import Twins, parting
from edlab.traces.firmware.device import Phase
from edlab.traces.firmware.image import Firmware
from edlab.traces.parallel import Workers
from edlab.traces.store.info import OTHER_PATHS

_PROBES = 8
_BATCH_SECONDS = 0.25
_BATCH_SAMPLES = 1 << 23
# Less work than this is done before more processes have started.
_SERIAL_SECONDS = 2


@dataclass(frozen=True)
class Settings:
    """`usual` is the signature whose instructions the sample map describes."""

    firmware: Firmware
    phase: Phase
    leakage: Model = Leakage.WEIGHT
    noise: float = 0
    jitter: int = 0
    offset: int = 0
    samples: int = 0
    usual: Inputs | None = None


class EmulatedBoard:
    attempts = 1  # It would only do the same again.

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._signer = signer_of(settings.firmware, settings.phase)
        self.partings: dict[int, Parting] = {}

    def load(self, seed: bytes) -> bytes:
        return self._signer.public_key(seed)

    def sign(self, inputs: Inputs) -> bytes:
        self._start(inputs)
        return self._signer.device.signature()

    def record(self, inputs: Inputs, counters: Counter[str]) -> tuple[bytes, Samples]:
        settings = self._settings
        usual = _usual_path(settings)
        self._start(inputs)
        recording = self._signer.record(settings.offset + settings.samples, settings.leakage)
        if found := _parting(usual, recording.addresses, inputs, settings.offset):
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
        self._signer.start(inputs.seed, inputs.message, inputs.entropy)


@lru_cache(maxsize=1)
def _usual_path(settings: Settings) -> store.Array:
    assert settings.usual
    limit = settings.offset + settings.samples
    return EmulatedBoard(settings).survey(settings.usual, limit)[1].addresses


def _parting(
    usual: store.Array, own: store.Array, inputs: Inputs, offset: int
) -> dict[int, Parting]:
    index = parting(usual, own)
    return {} if index is None else {int(usual[index - 1]): Parting(index - offset, inputs)}


def _observed(recording: Recording, settings: Settings, chance: int) -> Samples:
    """The window of a recording, shifted and with noise. Outside the phase there is only noise."""
    random, planes = np.random.default_rng(chance), np.atleast_2d(recording.samples)
    delay = int(random.integers(-settings.jitter, settings.jitter + 1))
    trace = random.standard_normal((len(planes), settings.samples), np.float32)
    trace *= settings.noise
    shifted = trace[:, max(delay, 0) :]
    signal = planes[:, settings.offset + max(-delay, 0) :][:, : shifted.shape[1]]
    shifted[:, : signal.shape[1]] += signal
    return np.asarray(np.rint(trace), np.int16).ravel()


def survey(
    firmware: Firmware, phase: Phase, probes: list[Inputs], limit: int | None = None
) -> Iterator[Recording]:
    board = EmulatedBoard(Settings(firmware, phase))
    for inputs in probes:
        yield loop.persist(board, inputs, partial(board.survey, inputs, limit), Counter())[1]


@contextmanager
def source(firmware: Firmware, request: Request, schedule: Schedule) -> Iterator[Source]:
    phase = request.phase_of(firmware)
    loop.check_known_signature(EmulatedBoard(Settings(firmware, phase)))
    limit = request.samples and min(request.offset + request.samples, MAX_RECORDED)
    probes = schedule.probes(_PROBES)
    runs = zip(probes, survey(firmware, phase, probes, limit), strict=True)
    usual, longest = max(runs, key=lambda run: len(run[1].samples))
    samples = request.part_of(len(longest.samples))
    if (request.jitter or 0) >= samples:
        raise InputError(f"--jitter must be less than the trace's {samples:,} samples")
    leakage = Leakage(request.leakage or Leakage.WEIGHT)
    is_apart = request.apart and leakage is Leakage.FULL
    noise = DEFAULT_NOISE if request.noise is None else request.noise
    window = {"jitter": request.jitter or 0, "offset": request.offset, "samples": samples}
    settings = Settings(
        firmware, phase, Apart() if is_apart else leakage, noise, usual=usual, **window
    )
    twins = Twins(Signer(firmware, phase), request.offset + samples, settings.leakage)
    # With jitter, a sample is not one instruction's.
    is_sorted = schedule.plan.has_groups and not settings.jitter
    public = sorting.public_samples(twins, schedule, usual) if is_sorted else None
    partings: dict[int, Parting] = {}
    whole: list[tuple[Phase, int, int]] = [(phase, 0, longest.count)]
    planes = len(COMPONENTS) if is_apart else 1
    yield Source(
        partial(_batches, settings, schedule, request.scheduler, partings),
        {"leakage": leakage, "noise": noise, **window},
        _visible(longest.phases if phase is Phase.ALL else whole, request.offset, samples),
        [],
        _sample_map(firmware, longest.addresses[request.offset :][:samples], planes, public),
        partial(sorting.path_check, twins, firmware, schedule, usual, partings),
        planes,
    )


def _visible(spans: list[tuple[Phase, int, int]], offset: int, samples: int) -> list[store.Phase]:
    cut = ((name, max(start - offset, 0), min(end - offset, samples)) for name, start, end in spans)
    return [store.Phase(name=name, start=start, end=end) for name, start, end in cut if start < end]


def _sample_map(
    firmware: Firmware, addresses: store.Array, planes: int, public: store.Array | None
) -> store.SampleMap:
    """`public` may start before the window, and ends with it."""
    distinct, site = np.unique(addresses, return_inverse=True)
    frames = symbols.load(firmware.elf).frames(distinct.tolist())
    sites, site = [frames[address][0] for address in distinct.tolist()], np.tile(site, planes)
    if public is None:
        return store.SampleMap(site, sites)
    site += len(sites) * public[..., -len(addresses) :].ravel()
    return store.SampleMap(site, 2 * sites, public_from=len(sites))


def _capture(settings: Settings, schedule: Schedule, indices: range) -> Batch:
    board = EmulatedBoard(settings)
    return replace(loop.capture_batch(board, schedule, indices), partings=board.partings)


def _batches(
    settings: Settings,
    schedule: Schedule,
    scheduler: str | None,
    partings: dict[int, Parting],
    indices: range,
) -> Generator[Batch, None, None]:
    """`partings` gains those of each batch."""
    with closing(_shared_out(settings, schedule, scheduler, indices)) as batches:
        for batch in batches:
            partings |= batch.partings | partings
            yield batch


def _shared_out(
    settings: Settings, schedule: Schedule, scheduler: str | None, indices: range
) -> Generator[Batch, None, None]:
    """The first trace, timed, decides how the others are shared out. None depends on that."""
    work = partial(_capture, settings, schedule)
    _usual_path(settings)
    started = time.thread_time()
    first = work(indices[:1])
    seconds = max(time.thread_time() - started, 1e-4)
    yield first
    size = max(
        1, min(int(_BATCH_SECONDS / seconds), _BATCH_SAMPLES // sum(map(len, first.traces), 1))
    )
    jobs = 1 if seconds * len(indices) < _SERIAL_SECONDS else None
    with Workers(scheduler, jobs=jobs) as workers:
        parts = (indices[start : start + size] for start in range(1, len(indices), size))
        yield from workers.map(work, parts)
