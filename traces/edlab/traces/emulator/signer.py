"""Firmware on a machine, with every signature starting from a snapshot.

What a signature leaks therefore depends on its own inputs alone, and not on those before it.
"""

import threading
from functools import lru_cache

import numpy as np

from edlab.target.protocol import Signed
from edlab.traces import calls
from edlab.traces.emulator.machine import (
    MAX_RECORDED,
    Leakage,
    Machine,
    Model,
    Recording,
    Snapshot,
    Stop,
    Watched,
)
from edlab.traces.firmware.device import Device, Phase
from edlab.traces.firmware.image import Firmware

_KEYS_KEPT = 16
_threads = threading.local()


class Signer:
    def __init__(self, firmware: Firmware, phase: Phase | Watched) -> None:
        self.machine = Machine(firmware, watched=phase if isinstance(phase, Watched) else None)
        self.device = Device(self.machine)
        self.machine.boot()
        self.identity = self.device.identify()
        self.device.choose(Phase.ALL if isinstance(phase, Watched) else phase)
        self._booted = self.machine.save()
        self._with_key = lru_cache(_KEYS_KEPT)(self._load)

    def public_key(self, seed: bytes) -> bytes:
        return self._with_key(seed)[0]

    def request(self, seed: bytes, message: bytes, entropy: bytes) -> None:
        """Ask for a signature, and run none of it."""
        self.machine.restore(self._with_key(seed)[1])
        if self.identity.has_reseed:
            self.device.reseed(entropy)
        self.device.start_signing(message)

    def start(self, seed: bytes, message: bytes, entropy: bytes) -> None:
        """Ask for a signature, and run until the trigger rises."""
        self.request(seed, message, entropy)
        self.machine.expect(self.machine.run(stop_at_edge=True), Stop.EDGE)

    def start_verifying(self, signed: Signed) -> None:
        """Ask for a verdict, and run until the trigger rises."""
        self.machine.restore(self._booted)
        self.device.start_verifying(signed.public_key, signed.signature, signed.message)
        self.machine.expect(self.machine.run(stop_at_edge=True), Stop.EDGE)

    def record(self, limit: int, leakage: Model = Leakage.WEIGHT) -> Recording:
        """After `start`: at most `limit` samples, until the trigger falls."""
        recording = self.machine.record(limit, leakage)
        self.machine.expect(recording.stop, Stop.EDGE, Stop.FULL)
        return recording

    def length(self) -> int:
        """After `start`: the number of samples until the trigger falls. It runs none of them."""
        start = self.machine.save()
        recording = self.machine.record(MAX_RECORDED, keep=False)
        self.machine.expect(recording.stop, Stop.EDGE)
        self.machine.restore(start)
        return recording.count

    def _load(self, seed: bytes) -> tuple[bytes, Snapshot]:
        self.machine.restore(self._booted)
        return self.device.load(seed), self.machine.save()


def calls_in(recording: Recording, firmware: Firmware) -> calls.Call:
    return calls.of(recording.addresses, firmware.flow(np.unique(recording.addresses).tolist()))


def signer_of(firmware: Firmware, phase: Phase | Watched) -> Signer:
    """This thread's, which keeps its translated code from one batch to the next."""
    key = (firmware.chip, firmware.image, firmware.windows, phase)
    if getattr(_threads, "key", None) != key:
        _threads.signer, _threads.key = Signer(firmware, phase), key
    signer: Signer = _threads.signer
    return signer
