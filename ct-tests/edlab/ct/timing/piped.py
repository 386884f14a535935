"""The stopwatch for a target that speaks the protocol: its own if it has one, or else the lab's."""

import time

import numpy as np

from edlab.core.curve import KeyPair
from edlab.ct.replies import HarnessError
from edlab.ct.timing.design import Calls
from edlab.ct.timing.statistics import Floats
from edlab.ct.timing.stopwatch import Stopwatch, Unit
from edlab.report.model import Status
from edlab.target.protocol import TIME_SIGN, Outcome, Reply
from edlab.target.session import Session

_MOST_IN_A_REQUEST = 256
# A target's clock is believed if its times come to this share of the lab's wait, at the least...
_LEAST_SHARE = 0.2
# ...in one of so many requests. Being descheduled, or compiling, lowers the share in any one.
_TRIES = 16
_MOST_SHARE = 1.1


class PipedStopwatch(Stopwatch):
    """Times are in nanoseconds. Each request names its key, so `loads_key` changes nothing."""

    unit = Unit("ns", nanoseconds=1.0)
    plants_delays = False

    def __init__(self, session: Session, key: KeyPair) -> None:
        super().__init__(session.target.file.timeout)
        self._session = session
        self._is_inside = TIME_SIGN in session.operations and self._has_a_true_clock(key)
        self.method = "by the target's own clock" if self._is_inside else "through its pipes"
        if TIME_SIGN in session.operations and not self._is_inside:
            self.method += ", since its own clock disagreed with the lab's"

    def _measure(self, calls: Calls, *, loads_key: bool) -> tuple[Floats, list[bytes]]:
        pairs = [(call["seed"].tobytes(), call["message"].tobytes()) for call in calls]
        timed: list[tuple[int, bytes]] = []
        if self._is_inside:
            most = self._session.target.file.timeout / 10 / self.seconds_per_call
            step = int(np.clip(most, 1, _MOST_IN_A_REQUEST))
            for start in range(0, len(pairs), step):
                timed += self._from_inside(pairs[start : start + step])
        else:
            timed = [self._from_outside(*pair) for pair in pairs]
        return np.array([ns for ns, _ in timed], np.float64), [made for _, made in timed]

    def _from_outside(self, seed: bytes, message: bytes) -> tuple[int, bytes]:
        reply = _checked(self._session.sign(seed, message))
        return self._session.waited_ns, reply.fields[1]

    def _from_inside(self, pairs: list[tuple[bytes, bytes]]) -> list[tuple[int, bytes]]:
        asked = (field for pair in pairs for field in pair)
        fields = _checked(self._session.request(TIME_SIGN, *asked)).fields
        if len(fields) != 2 * len(pairs):
            raise HarnessError(f"The target timed {len(fields) // 2} of {len(pairs)} signatures.")
        return list(zip(map(int.from_bytes, fields[::2]), fields[1::2], strict=True))

    def _has_a_true_clock(self, key: KeyPair) -> bool:
        """A wrong unit, or a clock around the wrong call, would hide a leak or misstate a bound."""
        calls, deadline = 1, time.monotonic() + self._session.target.file.timeout
        for _ in range(_TRIES):
            claimed = sum(ns for ns, _ in self._from_inside([(key.seed, key.public_key)] * calls))
            waited = self._session.waited_ns
            if claimed >= _LEAST_SHARE * waited and calls > 1:
                return claimed <= _MOST_SHARE * waited
            calls = int(np.clip(calls * 1e8 / waited, 2, _MOST_IN_A_REQUEST))
            if time.monotonic() > deadline:
                break
        return False


def _checked(reply: Reply) -> Reply:
    if reply.outcome is Outcome.UNSUPPORTED:
        raise HarnessError("The target does not sign.", Status.SKIPPED)
    if reply.broke_down:
        raise HarnessError(f"While it was timed, the target {reply.detail}.")
    if not reply.accepted:
        raise HarnessError(f"The target failed to sign. {reply.detail}".strip())
    return reply
