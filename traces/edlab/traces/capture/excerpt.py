"""Which of a phase's instructions an emulated trace keeps."""

from dataclasses import dataclass

import numpy as np

from edlab.traces.store import Array


@dataclass(frozen=True)
class Excerpt:
    """Stretches of instructions, in order. A trace is their samples, one after another."""

    parts: tuple[range, ...]

    @property
    def samples(self) -> int:
        return sum(map(len, self.parts))

    @property
    def stop(self) -> int:
        return self.parts[-1].stop

    def of(self, values: Array) -> Array:
        """It is shorter than `samples` if the run was."""
        return np.concatenate([values[..., part.start : part.stop] for part in self.parts], -1)

    def before(self, index: int) -> int:
        """How many samples come before an instruction."""
        return sum(len(part[: max(0, index - part.start)]) for part in self.parts)
