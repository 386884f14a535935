"""Twin runs: what a signer does with another key, if its public results are made the same.

A twin signs the same message under its own key and randomness. As soon as its A, R or S lies in
RAM, whole or as two Boolean shares side by side, the lab puts the other run's in its place. All
that is computed from those alone is then equal in the two runs, and all that still differs has
touched a secret. A twin counts only if it ends with the other run's very signature, which shows
that the swaps came at the right time.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from edlab.core import curve
from edlab.traces.capture.plans import Inputs
from edlab.traces.emulator.machine import MAX_RECORDED, Model, Stop
from edlab.traces.emulator.signer import Signer
from edlab.traces.firmware.device import RefusedError
from edlab.traces.firmware.simpleserial import GlitchError
from edlab.traces.store import Array

_LONGEST_STEP = 1 << 14
_MOST_SWAPS = 32
# Instructions to wait before a swap. A value may be whole once before its last byte is rewritten.
_DELAYS = (0, 8, 32, 128)

_Swaps = dict[bytes, bytes]


@dataclass(frozen=True)
class Twin:
    """`before` and `within` are where its values are swapped: before the trigger, and after it."""

    inputs: Inputs
    swaps: _Swaps
    before: tuple[int, ...]
    within: tuple[int, ...]


@dataclass(frozen=True)
class Run:
    samples: Array
    addresses: Array


class Twins:
    """Runs of the first `limit` instructions of a signer's phase."""

    def __init__(self, signer: Signer, limit: int, model: Model) -> None:
        self._signer, self._machine = signer, signer.machine
        self._limit, self._model = limit, model
        self._delays = list(_DELAYS)

    def twin(self, stranger: Inputs, original: Inputs) -> Twin | None:
        """With the stranger's key and randomness. None if no timing of the swaps works."""
        inputs = replace(stranger, message=original.message)
        swaps, wanted = self._swaps(inputs, original)
        for delay in self._delays:
            self._request(inputs, swaps)
            before, within = (self._search(swaps, n, delay) for n in (None, self._limit))
            if not (before or within) or self._ends_with(wanted, swaps, delay):
                self._delays.sort(key=delay.__ne__)
                return Twin(inputs, swaps, before, within)
        return None

    def run(self, inputs: Inputs, twin: Twin, *, swapped: bool = False) -> Run:
        """The bus is forgotten at a swap, so each run that is compared pauses where a twin does."""
        swaps = twin.swaps if swapped else {}
        self._request(inputs, swaps)
        self._record(twin.before, None, swaps)
        parts = self._record(twin.within, self._limit, swaps)
        samples = np.concatenate([part.samples for part in parts], axis=-1)
        return Run(samples, np.concatenate([part.addresses for part in parts]))

    def _ends_with(self, wanted: bytes, swaps: _Swaps, delay: int) -> bool:
        """The rest of the phase, and then the rest of the call."""
        for _ in range(2):
            self._search(swaps, None, delay)
        try:
            return self._signer.device.signature() == wanted
        except (GlitchError, RefusedError):
            return False

    def _swaps(self, twin: Inputs, original: Inputs) -> tuple[_Swaps, bytes]:
        ours, theirs = curve.keys_of(twin.seed), curve.keys_of(original.seed)
        own, wanted = self._signature(twin), self._signature(original)
        h = curve.challenge(wanted, theirs.public_key, original.message)
        s = (ours.recover_nonce(twin.message, own) + h * ours.scalar) % curve.L
        pairs = {
            ours.public_key: theirs.public_key,
            own[:32]: wanted[:32],
            curve.to_bytes(s): wanted[32:],
        }
        return {old: new for old, new in pairs.items() if old != new}, wanted

    def _signature(self, inputs: Inputs) -> bytes:
        self._signer.request(inputs.seed, inputs.message, inputs.entropy)
        return self._signer.device.signature()

    def _request(self, inputs: Inputs, swaps: _Swaps) -> None:
        self._signer.request(inputs.seed, inputs.message, inputs.entropy)
        self._swap(swaps)

    def _swap(self, swaps: _Swaps) -> None:
        for old, new in swaps.items():
            self._machine.replace_in_ram(old, new)

    def _search(self, swaps: _Swaps, limit: int | None, delay: int) -> tuple[int, ...]:
        """Run to the trigger's next edge. A step that finds a value is taken again, shorter."""
        machine, found, done, step = self._machine, list[int](), 0, _LONGEST_STEP
        end = limit or MAX_RECORDED
        while done < end:
            start = machine.save()
            part = machine.record(min(step, end - done), keep=False)
            if len(found) < _MOST_SWAPS and any(map(machine.holds, swaps)):
                if step > 1:
                    machine.restore(start)
                    step //= 4
                    continue
                if part.stop is Stop.FULL and (wait := min(delay, end - done - part.count)) > 0:
                    done += part.count
                    part = machine.record(wait, keep=False)
                self._swap(swaps)
                found.append(done + part.count)
                step = _LONGEST_STEP
            done += part.count
            if part.stop is not Stop.FULL:
                break
        return tuple(found)

    def _record(self, cuts: Sequence[int], limit: int | None, swaps: _Swaps) -> list[Run]:
        parts, done = [], 0
        for end in (*cuts, limit):
            if end is None:
                self._machine.run(stop_at_edge=True)
            elif end > done:
                part = self._machine.record(end - done, self._model, keep=limit is not None)
                parts.append(Run(part.samples, part.addresses))
                done += part.count
                self._swap(swaps)
                if part.stop is not Stop.FULL:
                    break
        return parts


def parting(first: Array, second: Array) -> int | None:
    """The index of the first instruction at which two runs differ."""
    shared = min(len(first), len(second))
    (differing,) = (first[:shared] != second[:shared]).nonzero()
    return int(differing[0]) if len(differing) else shared if len(first) != len(second) else None
