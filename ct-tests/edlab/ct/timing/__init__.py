"""ct.timing: does the time that a target really takes on this machine follow its secrets?"""

import math
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from edlab.core.context import Context
from edlab.core.curve import KeyPair
from edlab.core.errors import InputError
from edlab.ct import replies
from edlab.ct.timing import design, evidence
from edlab.ct.timing.experiment import Measured, measure
from edlab.ct.timing.piped import PipedStopwatch
from edlab.ct.timing.stopwatch import NativeStopwatch, Stopwatch
from edlab.ct.timing.verdict import judge
from edlab.report.checks import TIMING
from edlab.report.model import Check
from edlab.target.session import Session
from edlab.target.target import Target

DEFAULT_BUDGET = 30.0
_SIGNING_SHARE = 0.6
_WARM_UP_SHARE = 0.1


def check(
    target: Target, context: Context, *, budget: float | None = None, explained: bool = False
) -> Check:
    """Measure for `budget` seconds, or less if a leak is clear.

    `explained` says that taint and trace passed and found sites that depend on public values. Time
    that varies with the input but follows no secret is then put down to those.
    """
    seconds = DEFAULT_BUDGET if budget is None else budget
    if not 0 < seconds < math.inf:
        raise InputError(f"the timing budget must be a positive number of seconds, not {seconds:g}")

    def work() -> Check:
        with stopwatch_for(target) as stopwatch:
            outcomes = _experiments(stopwatch, context, seconds)
        options = ["--tool", "timing", *["--budget", f"{seconds:g}"] * (budget is not None)]
        repeat = context.repeat("ct", target.argument, *options)
        result = judge(outcomes, repeat, method=stopwatch.method, explained=explained)
        result.data["budget"] = seconds
        if target.is_native:
            result.data["cycles_per_tick"] = stopwatch.unit.per_tick
        if context.output:
            name = "timings-" + re.sub(r"[^\w.-]", "-", target.name, flags=re.ASCII)[:100] + ".npz"
            evidence.save(context.output / name, outcomes)
            result.data["raw_timings"] = name
        return result

    return replies.guarded(TIMING, work)


@contextmanager
def stopwatch_for(target: Target) -> Iterator[Stopwatch]:
    if target.is_native:
        with replies.start(target, "timing") as harness:
            yield NativeStopwatch(harness)
    else:
        with Session(target) as session:
            yield PipedStopwatch(session, KeyPair.from_seed(bytes(range(32))))


def _experiments(stopwatch: Stopwatch, context: Context, seconds: float) -> list[Measured]:
    rng = context.random("timing inputs")
    order = np.random.default_rng(context.derive("timing order"))
    key = KeyPair.from_seed(rng.randbytes(32))
    with context.progress("Timing signatures", seconds) as advance:

        def run(chosen: design.Design, share: float) -> Measured:
            started = time.monotonic()
            if not stopwatch.plants_delays:  # A runtime compiles as it goes.
                measure(stopwatch, chosen, order, seconds * share * _WARM_UP_SHARE, advance)
                share *= 1 - _WARM_UP_SHARE
            outcome = measure(stopwatch, chosen, order, seconds * share, advance)
            advance(max(0, seconds * share - (time.monotonic() - started)))
            return outcome

        def planting(cycles: float) -> float | None:
            return cycles if stopwatch.plants_delays else None

        cycles, hedged = stopwatch.warm_up(key, loads_key=False)
        first = run(design.signing(key, rng, planting(cycles), hedged=hedged), _SIGNING_SHARE)
        cycles, _ = stopwatch.warm_up(key, loads_key=True)
        return [first, run(design.keying(rng, planting(cycles)), 1 - _SIGNING_SHARE)]
