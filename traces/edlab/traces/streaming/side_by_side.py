"""Add emulated traces to a t-test's sums hundreds at a time, where all take one path.

The replay is trusted only as far as it is checked. Its traces of a few signatures must equal
Unicorn's in every sample, and Unicorn finishes each replayed signature, which must then be right.
Whatever fails either check is left to Unicorn alone.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from edlab.core.curve import keys_of
from edlab.core.errors import BuildError
from edlab.traces.capture.emulated import Settings
from edlab.traces.capture.plans import Inputs, Plan, Schedule
from edlab.traces.emulator.lockstep import MOST_LANES, TAINT_LANES, Replay
from edlab.traces.emulator.lowering import UnknownInstructionError
from edlab.traces.emulator.machine import Apart
from edlab.traces.emulator.signer import Signer
from edlab.traces.firmware.device import RefusedError
from edlab.traces.firmware.simpleserial import GlitchError
from edlab.traces.store import Array
from edlab.traces.streaming.sums import Sums

# So many traces rarely have more than MOST_LANES of one class.
TRACES_AT_ONCE = 460

_COMPARED = 3


class SideBySide:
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
        if not isinstance(settings.leakage, Apart) or settings.jitter or settings.firmware.windows:
            return None
        try:
            made = cls(settings)
            return made if all(map(made._agrees, schedule.probes(_COMPARED))) else None
        except (UnknownInstructionError, BuildError, GlitchError, RefusedError):
            return None

    def add(self, sums: Sums, inputs: Sequence[Inputs], labels: Array) -> bool:
        """Adds all, or none if one leaves the path or signs wrongly."""
        parts = [
            (int(label), members[start : start + MOST_LANES])
            for label in np.unique(labels)
            for members in [np.flatnonzero(labels == label)]
            for start in range(0, len(members), MOST_LANES)
        ]
        try:
            starts, keys = zip(*((self._start(i), keys_of(i.seed)) for i in inputs), strict=True)
            states = np.stack(starts)
            for _, members in parts:
                if (ends := self._replay.ends(states[members])) is None:
                    return False
                for index, end in zip(members, ends, strict=True):
                    own, message, made = keys[index], inputs[index].message, self._finish(end)
                    if not own.has_signed(message, made):
                        return False
                    sums.is_hedged |= own.recover_nonce(message, made) != own.nonce(message)
        except (GlitchError, RefusedError):
            return False
        for label, members in parts:
            seed = inputs[members[0]].chance
            rows = sums.accumulator.rows_to_add_to(label, len(members))
            self._replay.add_powers(states[members], self._settings.noise, seed, *rows)
        sums.side_by_side += len(inputs)
        sums.varying_words = sorted({*sums.varying_words, *self._varying(states)})
        return True

    def untainted(self, sums: Sums, schedule: Schedule) -> Array | None:
        """The samples that follow only public values, by the flow of data along the path.

        Twins miss those that seldom vary. Here, every word is secret that differed as any two of
        the test's traces began, so there is no answer unless all of them were replayed.
        """
        strangers = replace(schedule, plan=Plan.RANDOM_KEY).probes(TAINT_LANES)
        try:
            states = np.stack([self._start(one) for one in strangers])
            if sums.side_by_side != sums.count or (ends := self._replay.ends(states)) is None:
                return None
            public = [
                list(one.message + keys_of(one.seed).public_key + self._finish(end))
                for one, end in zip(strangers, ends, strict=True)
            ]
        except (GlitchError, RefusedError):
            return None
        is_secret = np.zeros(len(self._usual), np.bool_)
        is_secret[sums.varying_words + self._varying(states)] = True
        return self._replay.untainted(states, np.array(public, np.uint8), is_secret)

    def _varying(self, states: Array) -> list[int]:
        return [int(word) for word in np.flatnonzero((states != self._usual).any(axis=0))]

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
