"""What times a target's calls, and the lab's end of `harness/timing.c`."""

import struct
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from edlab.core.curve import KeyPair
from edlab.ct.replies import HarnessError, Replies, require_valid
from edlab.ct.timing.design import CALL, Calls
from edlab.ct.timing.statistics import Floats

MOST_CALLS = 16384

_RATE_CYCLES = 100_000
_WARM_UP_CALLS = 8
_PATIENCE = 20


@dataclass(frozen=True)
class Unit:
    """What times are counted in. `per_tick` is how many of it a step of the timer takes."""

    name: str
    nanoseconds: float | None = None
    per_tick: float = 1.0


class Stopwatch(ABC):
    """`method` ends a sentence that says how the times were taken."""

    unit: Unit
    method: str
    plants_delays: bool

    def __init__(self, timeout: float) -> None:
        self.seconds_per_call = timeout / _PATIENCE

    @abstractmethod
    def _measure(self, calls: Calls, *, loads_key: bool) -> tuple[Floats, list[bytes]]: ...

    def time(self, calls: Calls, *, loads_key: bool) -> tuple[Floats, list[bytes]]:
        """The time that each call took, and its signature."""
        started = time.monotonic()
        measured = self._measure(calls, loads_key=loads_key)
        self.seconds_per_call = (time.monotonic() - started) / len(calls)
        return measured

    def warm_up(self, key: KeyPair, *, loads_key: bool) -> tuple[float, bool]:
        """About how long a call takes, and whether the nonces differ from RFC 8032's."""
        calls = np.zeros(_WARM_UP_CALLS, CALL)
        calls["seed"] = np.frombuffer(key.seed, np.uint8)
        message = calls["message"][0].tobytes()
        self.time(calls[:1], loads_key=loads_key)
        times, signatures = self.time(calls, loads_key=loads_key)
        require_valid(key, message, signatures[-1])
        return float(times.min()), set(signatures) != {key.sign(message)}


class NativeStopwatch(Stopwatch):
    """Times are in cycles. A cycle is one step in a chain of dependent additions."""

    method = "in the lab's harness"
    plants_delays = True

    def __init__(self, harness: Replies) -> None:
        super().__init__(harness.file.timeout)
        self._harness = harness
        ticks, ns_per_tick = struct.unpack("=qd", *harness.ask(b"", "rate"))
        if ticks <= 0:
            raise HarnessError("This machine's timer does not advance.")
        per_tick = _RATE_CYCLES / ticks
        self.unit = Unit("cycles", ns_per_tick / per_tick, per_tick)

    def _measure(self, calls: Calls, *, loads_key: bool) -> tuple[Floats, list[bytes]]:
        ticks, signatures = self._harness.ask(
            struct.pack("=II", len(calls), loads_key) + calls.tobytes(),
            "ticks",
            "signatures",
            extra_seconds=_PATIENCE * self.seconds_per_call * len(calls),
        )
        each = [signatures[start : start + 64] for start in range(0, len(signatures), 64)]
        return np.frombuffer(ticks, np.int64).astype(np.float64) * self.unit.per_tick, each
