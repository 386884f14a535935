"""The engines, which run the harness and feed the recorder. All else in tracing is shared."""

from collections.abc import Sequence
from pathlib import Path

from edlab.ct.sites.buffer import TraceBuffer
from edlab.ct.sites.harness import Harness, HarnessProcess, source
from edlab.ct.sites.wire import FIRST_VECTOR_REGISTER, Probe


class Engine(Harness):
    """A machine whose runs obey the orders in `buffer`, and leave their traces there."""

    name: str
    is_emulated: bool
    buffer: TraceBuffer

    def can_read(self, probe: Probe) -> bool:
        """Whether a probe gets the true values of its operands."""
        return not self.is_emulated or all(
            operand.base < FIRST_VECTOR_REGISTER for operand in probe.operands
        )


class ProcessEngine(HarnessProcess, Engine):
    """An engine inside the harness's own process, of which each run is a fork."""

    def close(self) -> None:
        super().close()
        self.buffer.close()


def sources(names: Sequence[str]) -> list[Path]:
    """An engine's own files, and the recorder."""
    return [
        *(source(f"engines/{name}") for name in names),
        source("recorder.c"),
        source("patterns.c"),
    ]
