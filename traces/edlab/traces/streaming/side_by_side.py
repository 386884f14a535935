"""Add emulated traces to a t-test's sums hundreds at a time, where all take one path."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edlab.core.curve import keys_of
from edlab.traces.capture.plans import Inputs, Plan, Schedule
from edlab.traces.capture.replayed import Replayed
from edlab.traces.emulator.lockstep import MOST_LANES, TAINT_LANES
from edlab.traces.firmware.device import RefusedError
from edlab.traces.firmware.simpleserial import GlitchError
from edlab.traces.store import Array
from edlab.traces.streaming.sums import Sums

# So many traces rarely have more than MOST_LANES of one class.
TRACES_AT_ONCE = 460


class SideBySide(Replayed):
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
