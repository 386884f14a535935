"""Measure ct.timing itself, on a constant-time target and on this machine: `make ct-calibrate`.

It runs the check's own plans and decisions. The counts of measurements are those of a whole
experiment, all twelve classes together.
"""

import argparse
import math
import sys
from collections import Counter
from collections.abc import Iterator

import numpy as np

from edlab.core.context import Context
from edlab.core.curve import KeyPair
from edlab.core.errors import LabError
from edlab.ct import replies
from edlab.ct.timing import design
from edlab.ct.timing.experiment import Measured, measure
from edlab.ct.timing.statistics import THRESHOLD
from edlab.ct.timing.stopwatch import NativeStopwatch, Stopwatch
from edlab.target import catalog, identity

SAME_CLASS_SAMPLES = {"sign": 20_000, "key": 10_000}
MOST_FALSE_ALARMS = 0.01
# A planted delay in cycles, and the measurements within which it must be found.
REACH = {100: 200_000, 10: 1_000_000}
LEAST_FOUND = 0.9


def run(stopwatch: Stopwatch, seed: int, samples: dict[str, int], tries: int) -> Iterator[Measured]:
    """With as many tries as a pool has inputs, nothing is chosen: all the classes are the same."""
    rng, order = Context(seed).random("calibration"), np.random.default_rng(seed)
    key = KeyPair.from_seed(rng.randbytes(32))
    for name, most in samples.items():
        _, hedged = stopwatch.warm_up(key, loads_key=name == "key")
        # A call of no cycles gets the smallest delays, whatever the target.
        if name == "key":
            chosen = design.keying(rng, 0, tries)
        else:
            chosen = design.signing(key, rng, 0, hedged=hedged, tries=tries)
        yield measure(stopwatch, chosen, order, math.inf, most=most)


def errors(outcomes: list[Measured]) -> Counter[str]:
    return Counter(
        leak=any(outcome.leak for outcome in outcomes),
        doubt=any(each.control_differs or each.suspect or each.follows_input for each in outcomes),
    )


def found_after(outcome: Measured, delay: int) -> float:
    """The measurements from which on the delay stayed above the threshold."""
    (name,) = (group.name for group in outcome.design.groups if group.delay == delay)
    since = math.inf
    for look in outcome.looks:
        since = min(since, look.samples) if look.groups[name] > THRESHOLD else math.inf
    return since


def false_alarms(stopwatch: Stopwatch, seeds: range) -> bool:
    wrong: Counter[str] = Counter()
    for done, seed in enumerate(seeds, 1):
        wrong += errors(list(run(stopwatch, seed, SAME_CLASS_SAMPLES, design.POOL)))
        if done % 25 == 0:
            print(f"same-class run {done} of {len(seeds)}", file=sys.stderr)
    print(
        f"Same-class runs of {sum(SAME_CLASS_SAMPLES.values()):,} measurements: of {len(seeds)}, "
        f"{wrong['leak']} reported a leak and {wrong['doubt']} a lesser doubt."
    )
    return wrong.total() < MOST_FALSE_ALARMS * len(seeds)


def reach(stopwatch: Stopwatch, seeds: range) -> bool:
    wrong: Counter[str] = Counter()
    needed: dict[int, list[float]] = {delay: [] for delay in REACH}
    for done, seed in enumerate(seeds, 1):
        (outcome,) = run(stopwatch, seed, {"sign": max(REACH.values())}, design.TRIES)
        wrong += errors([outcome])
        for delay, counts in needed.items():
            counts.append(found_after(outcome, delay))
        print(f"long run {done} of {len(seeds)}", file=sys.stderr)
    print(
        f"Runs of {max(REACH.values()):,} measurements: of {len(seeds)}, "
        f"{wrong['leak']} reported a leak and {wrong['doubt']} a lesser doubt."
    )
    found = {delay: sum(count <= REACH[delay] for count in needed[delay]) for delay in REACH}
    for delay, counts in needed.items():
        print(
            f"{delay} cycles planted: found within {REACH[delay]:,} measurements in "
            f"{found[delay]} of {len(seeds)} (median {np.median(counts):,.0f}, "
            f"worst {max(counts):,.0f})."
        )
    return min(found.values()) >= LEAST_FOUND * len(seeds)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target")
    parser.add_argument("--same-class-runs", type=int, default=300, metavar="N")
    parser.add_argument("--long-runs", type=int, default=10, metavar="N")
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    options = parser.parse_args()
    if min(options.same_class_runs, options.long_runs) < 1 or options.seed < 0:
        parser.error("the numbers of runs must be positive, and the seed not negative")
    first = options.seed + options.same_class_runs
    try:
        with replies.start(catalog.resolve(options.target), "timing") as harness:
            stopwatch = NativeStopwatch(harness)
            print(f"{options.target} on {identity.cpu_name()}, seed {options.seed}")
            quiet = false_alarms(stopwatch, range(options.seed, first))
            sharp = reach(stopwatch, range(first, first + options.long_runs))
    except (LabError, replies.HarnessError) as error:
        print(error, file=sys.stderr)
        return getattr(error, "exit_code", LabError.exit_code)
    print("Every goal is met." if quiet and sharp else "A goal is missed.")
    return 0 if quiet and sharp else 1


if __name__ == "__main__":
    sys.exit(main())
