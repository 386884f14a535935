"""Many signatures at once, on the second emulator, where all take the usual one's path.

The replay is trusted only as far as it is checked. Its traces of a few signatures must equal
Unicorn's in every sample, and Unicorn finishes each replayed signature, which must then be right.
Whatever fails either check is left to Unicorn alone.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np

from edlab.core.curve import keys_of
from edlab.core.errors import BuildError
from edlab.traces.capture.plans import Inputs, Schedule
from edlab.traces.capture.settings import Settings
from edlab.traces.emulator.lockstep import Replay
from edlab.traces.emulator.lowering import UnknownInstructionError
from edlab.traces.emulator.machine import Apart, Leakage
from edlab.traces.emulator.signer import Signer
from edlab.traces.firmware.device import RefusedError
from edlab.traces.firmware.simpleserial import GlitchError
from edlab.traces.store import Array

_COMPARED = 3


class Replayed:
    def __init__(self, settings: Settings) -> None:
        assert settings.usual
        self._settings = settings
        self._signer = signer = Signer(settings.firmware, settings.phase)
        self._usual = self._start(settings.usual)
        self._steps = signer.machine.record(settings.excerpt.stop, keep=False).count
        self._start(settings.usual)
        recording = signer.record(self._steps)
        self._end = signer.machine.save()
        self._is_kept = np.zeros(self._steps, np.bool_)
        self._is_kept[settings.excerpt.of(np.arange(self._steps))] = True
        self._replay = Replay(signer.machine, recording, self._is_kept)

    @classmethod
    def of(cls, settings: Settings, schedule: Schedule) -> Self | None:
        """None if the path cannot be replayed here, or not exactly."""
        if settings.jitter or settings.firmware.windows:
            return None
        try:
            made = cls(settings)
            return made if all(map(made._agrees, schedule.probes(_COMPARED))) else None
        except (UnknownInstructionError, BuildError, GlitchError, RefusedError):
            return None

    def record(
        self, inputs: Sequence[Inputs], leakage: Leakage
    ) -> dict[Inputs, tuple[bytes, Array]]:
        """Each signature, unchecked, and its noiseless samples. Nothing if one leaves the path."""
        try:
            found = self._replay.traces(np.stack([self._start(one) for one in inputs]), leakage)
            rows = zip(inputs, *found, strict=True) if found else ()
            return {one: (self._finish(end), trace) for one, end, trace in rows}
        except (GlitchError, RefusedError):
            return {}

    def _start(self, inputs: Inputs) -> Array:
        if self._signer.public_key(inputs.seed) != keys_of(inputs.seed).public_key:
            raise GlitchError("wrong_signatures", "the firmware derived a wrong public key")
        self._signer.start(inputs.seed, inputs.message, inputs.entropy)
        return self._signer.machine.state()

    def _finish(self, state: Array) -> bytes:
        self._signer.machine.restore(self._end)
        self._signer.machine.set_state(state)
        return self._signer.device.signature()

    def _agrees(self, inputs: Inputs) -> bool:
        replayed = self._replay.trace(self._start(inputs))
        recorded = self._signer.record(self._steps, Apart()).samples
        if replayed is None or recorded.shape[1] != self._steps:
            return False
        return np.array_equal(replayed, recorded[:, self._is_kept])
