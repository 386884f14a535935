"""The time that one classification may take, shared out so that every check gets some."""

import math
import time
from dataclasses import dataclass
from functools import cached_property

DEFAULT_SECONDS = 900
# The share of the whole by which each stage must end. What one leaves over goes to the next.
_ENDS = {
    "rule": 0.44,
    "witnesses": 0.50,
    "batch": 0.60,
    "signer": 0.68,
    "values": 0.86,
    "state": 0.91,
    "memory": 0.94,
    "limits": 1.0,
}


@dataclass
class Budget:
    seconds: float = math.inf

    @cached_property
    def _start(self) -> float:
        return time.monotonic()

    def deadline(self, stage: str) -> float:
        """A time on the monotonic clock. The first call starts the budget."""
        return self._start + _ENDS[stage] * self.seconds
