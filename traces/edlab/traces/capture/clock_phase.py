"""The Nano samples once a cycle, at a point of the cycle that changes whenever its clocks start.

Some points clip, and traces from two of them do not belong in one set. The scope cannot tell or
choose the point, but it can draw another. A set therefore keeps the start of one signature's mean
trace, and a capture that resumes draws until it sees that again.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from edlab.core.errors import LabError
from edlab.traces.capture import loop
from edlab.traces.capture.loop import Board
from edlab.traces.capture.plans import Inputs
from edlab.traces.hardware.rig import CLIPPED, Rig

KEY = "clock_phase"

_DRAWS = 24
_REPEATS = 6
_SAMPLES = 200
# In squared ADC codes: what drift may add to the distance that noise explains.
_DRIFT = 0.5
_UNCHECKED = (
    "The set does not record the phase of the Nano's clock, so the new traces may have another."
)


def settle(
    rig: Rig, board: Board, inputs: Inputs, earlier: Mapping[str, Any]
) -> tuple[dict[str, Any], list[str]]:
    """What the set should record, and notes. If every phase clips, the traces will say so."""
    wanted = earlier.get(KEY)
    for draw in range(_DRAWS):
        if draw:
            rig.draw_clock_phase()
            board.recover()
        warnings: Counter[str] = Counter()
        runs = np.array([loop.acquire(board, inputs, warnings)[1] for _ in range(_REPEATS)])
        mean, noise = runs[:, :_SAMPLES].mean(axis=0), runs[:, :_SAMPLES].var(axis=0, ddof=1).mean()
        if wanted is None and not warnings[CLIPPED]:
            break
        # Under one phase, two such means differ by 2·noise / repeats in the mean square.
        if wanted and np.mean((mean - np.resize(wanted, len(mean))) ** 2) <= (
            4 * noise / _REPEATS + _DRIFT
        ):
            return {KEY: wanted}, []
    if wanted:
        raise LabError(
            f"in {_DRAWS} tries the Nano's clock did not come back to the phase of the earlier "
            "traces, or the set-up has changed. They are unharmed: try again, or start a new set"
        )
    return ({}, [_UNCHECKED]) if earlier else ({KEY: mean.round(2).tolist()}, [])
