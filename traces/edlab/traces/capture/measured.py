"""A real board: flash it, check it, measure the phase, and fit that into the scope."""

import time
from collections import Counter
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np

from edlab.core.errors import InputError, LabError
from edlab.traces import store
from edlab.traces.capture import clock_phase, emulated, loop
from edlab.traces.capture.loop import Batch, Samples, Source
from edlab.traces.capture.plans import Inputs, Schedule
from edlab.traces.capture.request import Request
from edlab.traces.emulator.cycles import cortex_m0_cycles
from edlab.traces.firmware.device import Device, Identity, Phase
from edlab.traces.firmware.image import Firmware
from edlab.traces.firmware.simpleserial import GlitchError
from edlab.traces.hardware import window
from edlab.traces.hardware.rig import CLIPPED, Rig
from edlab.traces.hardware.scopes import SCOPES
from edlab.traces.hardware.window import Window

_PROBES = 3
_FIRST_SECONDS = 60
_SLACK_SECONDS = 0.5
_CHECKSUM_CYCLES_A_BYTE = 100
_PROBE_SAMPLES = 5000
_GAINS = range(25, -6, -3)
# The trigger is sampled by another clock than the one that drives it.
_TRIGGER_TOLERANCE = 2
_ESTIMATE_MARGIN = 1.02
_ADVICE = {
    "missed_triggers": "Check that the trigger pin reaches TIO4, and that --chip is right.",
    "timeouts": "Check the board's power and clock, and its serial lines on TIO1 and TIO2.",
    loop.WRONG_SIGNATURES: "If --board emulated signs rightly, check the board's power and clock.",
}


def advice(kind: str) -> str:
    check = _ADVICE.get(kind, "Check the cables.")
    return f"{check} Any traces so far are saved, and --resume goes on."


class MeasuredBoard:
    """With `reloads`, a key is loaded even if it is there, so both groups have one history."""

    attempts = 5

    def __init__(self, rig: Rig, identity: Identity, phase: Phase, *, reloads: bool) -> None:
        self._rig, self._identity, self._phase, self._reloads = rig, identity, phase, reloads
        self._device = Device(rig)
        self._pieces, self._samples = 1, 0
        self._keys: dict[bytes, bytes] = {}

    def load(self, seed: bytes) -> bytes:
        if not self._keys:
            self._device.choose(self._phase)
        if self._reloads or seed not in self._keys:
            self._keys = {seed: self._device.load(seed)}
        return self._keys[seed]

    def sign(self, inputs: Inputs, piece: int | None = None) -> bytes:
        if self._identity.has_reseed:
            self._device.reseed(inputs.entropy)
        return self._device.sign(inputs.message, None if piece is None else self._rig.armed(piece))

    def record(self, inputs: Inputs, counters: Counter[str]) -> tuple[bytes, Samples]:
        signatures, pieces, lengths = set(), [], []
        for piece in range(self._pieces):
            signatures.add(self.sign(inputs, piece))
            pieces.append(self._rig.last_trace(counters))
            lengths.append(self._rig.trigger_length() if self._pieces > 1 else 0)
        if len(signatures) > 1 or max(lengths) - min(lengths) > _TRIGGER_TOLERANCE:
            raise GlitchError("unequal_runs", "the runs that make up one trace differed")
        return signatures.pop(), np.concatenate(pieces)[: self._samples]

    def recover(self) -> None:
        self._keys = {}
        self._rig.reset()

    def watch(self, chosen: Window) -> None:
        self._pieces, self._samples = chosen.pieces, chosen.samples
        self._rig.set_window(chosen)


@contextmanager
def source(
    firmware: Firmware, request: Request, schedule: Schedule, earlier: Mapping[str, Any]
) -> Iterator[Source]:
    """`earlier` has the settings of a set that is being resumed, which are not measured anew."""
    model, phase = SCOPES[request.board], request.phase_of(firmware)
    if not isinstance(phase, Phase):
        raise InputError(
            f"--phase {phase}: a real board's trigger goes around {', '.join(Phase)}. For a "
            "function, have it call edlab_phase, or give --offset and --samples"
        )
    _check_match(firmware, request)
    probes = schedule.probes(_PROBES)
    with Rig(model, firmware.chip, request.serial) as rig:
        identity = _install(rig, firmware)
        board = MeasuredBoard(rig, identity, phase, reloads=request.plan.varies_key)
        _check_and_time(rig, board, probes[0])
        board.watch(Window(0, _PROBE_SAMPLES))
        if model.has_fpga:
            length, repeats = _measure(rig, board, probes)
        else:
            length, repeats = _estimate(firmware, phase, probes), False
        length = earlier.get("phase_samples", length)
        part = request.part_of(length)
        chosen = window.choose(model, request.offset, part, request.fit, repeats=repeats)
        board.watch(chosen)
        board.recover()  # A change of the ADC's clock may have interrupted the target's.
        gain = earlier.get("gain_db") if request.gain is None else request.gain
        clock, notes = (
            ({}, []) if model.has_fpga else clock_phase.settle(rig, board, probes[0], earlier)
        )
        scope = {
            "model": model.title,
            "bits": model.bits,
            "clock_hertz": firmware.chip.hertz,
            "samples_per_cycle": model.per_cycle / chosen.step,
            "phase_samples": length,
            "offset": chosen.offset,
            "samples": chosen.samples,
            "fit": chosen.fit,
            "pieces": chosen.pieces,
            "gain_db": _set_gain(rig, board, gain, probes[0]) if model.has_fpga else None,
            **clock,
        }
        yield Source(
            partial(_batches, board, schedule),
            scope,
            [] if phase is Phase.ALL else [store.Phase(name=phase, start=0, end=chosen.samples)],
            list(filter(None, [chosen.describe(), *notes])),
        )


def _check_match(firmware: Firmware, request: Request) -> None:
    model = SCOPES[request.board]
    if firmware.server:
        raise InputError(f"{firmware.argument} is shipped firmware, which only the emulator runs")
    if not model.has_fpga and firmware.chip.name != model.chip:
        raise InputError(f"the {model.title} is supported with its own {model.chip} only")
    if not model.has_fpga and request.gain is not None:
        raise InputError(f"the {model.title} has no gain to set")


def _install(rig: Rig, firmware: Firmware) -> Identity:
    """Flash the firmware, unless the board already runs it."""
    rig.seconds = 1 + len(firmware.image) * _CHECKSUM_CYCLES_A_BYTE / firmware.chip.hertz
    identity = _identify(rig, 1)
    if identity is None or identity.checksum != firmware.checksum:
        assured = firmware.chip.assured_flash
        try:
            rig.flash(firmware)
        except LabError as error:
            if assured and len(firmware.image) > assured:
                size = (
                    f"The image has {len(firmware.image):,} bytes; the chip may hold {assured:,}."
                )
                raise LabError(f"{error} {size}") from error
            raise
        identity = _identify(rig, MeasuredBoard.attempts)
    if identity is None:
        raise LabError(f"the board is silent after flashing. {_ADVICE['timeouts']}")
    if identity.checksum != firmware.checksum:
        raise LabError("the board runs other firmware than was flashed: switch it off and on")
    if not identity.has_clock:
        raise LabError("the scope's clock does not reach the chip: set the clock jumper to HS2")
    return identity


def _identify(rig: Rig, attempts: int) -> Identity | None:
    for _ in range(attempts):
        rig.reset()
        with suppress(GlitchError):
            return Device(rig).identify()
    return None


def _check_and_time(rig: Rig, board: MeasuredBoard, inputs: Inputs) -> None:
    """Check a known signature. Each later reply may take twice as long as a signature did."""
    rig.seconds = _FIRST_SECONDS
    loop.check_known_signature(board)
    started = time.monotonic()
    loop.persist(board, inputs, lambda: (board.sign(inputs), None), Counter())
    rig.seconds = 2 * (time.monotonic() - started) + _SLACK_SECONDS


def _measure(rig: Rig, board: MeasuredBoard, probes: list[Inputs]) -> tuple[int, bool]:
    """The phase's greatest length in samples, and whether equal inputs give equal runs."""
    signatures, lengths = [], []
    for inputs in [probes[0], *probes]:
        signatures.append(loop.acquire(board, inputs, Counter())[0])
        lengths.append(rig.trigger_length())
    if min(lengths) <= 0:
        raise LabError(f"the scope did not time the trigger. {_ADVICE['missed_triggers']}")
    same_length = abs(lengths[0] - lengths[1]) <= _TRIGGER_TOLERANCE
    return max(lengths), same_length and signatures[0] == signatures[1]


def _estimate(firmware: Firmware, phase: Phase, probes: list[Inputs]) -> int:
    """The phase's length in cycles, for a scope that cannot time its trigger."""
    recordings = emulated.survey(firmware, phase, probes)
    return int(_ESTIMATE_MARGIN * max(cortex_m0_cycles(firmware, one) for one in recordings))


def _set_gain(rig: Rig, board: MeasuredBoard, wanted: float | None, inputs: Inputs) -> float:
    """The wanted gain, or else the greatest at which a trace does not clip."""
    for gain in _GAINS if wanted is None else [wanted]:
        rig.set_gain(gain)
        warnings: Counter[str] = Counter()
        loop.acquire(board, inputs, warnings)
        if not warnings[CLIPPED]:
            break
    return gain


def _batches(
    board: MeasuredBoard, schedule: Schedule, indices: range
) -> Generator[Batch, None, None]:
    for index in indices:
        yield loop.capture_batch(board, schedule, range(index, index + 1))
