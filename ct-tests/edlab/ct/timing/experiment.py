"""Run a design until its time is up or its leak is clear, and compare its classes."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from edlab.core.context import Advance
from edlab.ct.timing import dudect, statistics
from edlab.ct.timing.design import Design, Role
from edlab.ct.timing.statistics import (
    SUSPICIOUS,
    THRESHOLD,
    WINDOW,
    Interval,
    Mask,
    Samples,
    ScoreSums,
)
from edlab.ct.timing.stopwatch import MOST_CALLS, Stopwatch, Unit

MOST_SAMPLES = 20_000_000

_FIRST_LOOK = 4096
_LOOK_GROWTH = 1.4
_BATCH_SECONDS = 0.2
_SAVED_BY_A_SHORT_NONCE = 8 / 256
_CELLS_AT_ONCE = 1 << 24
_ADDED_DELAYS = [digit * 10**power for power in range(10) for digit in (2, 3, 5, 7, 10, 15)]


@dataclass(frozen=True)
class Look:
    """The value of t after so many samples: for each group but the first, and the best split."""

    samples: int
    groups: dict[str, float]
    split: int | None
    split_t: float


@dataclass(frozen=True)
class Comparison:
    """One class against the reference. Without enough inputs it has no `t` and no `shift`."""

    name: str
    role: Role
    samples: int
    delay: int = 0
    t: float | None = None
    shift: Interval | None = None
    dudect_t: float | None = None
    examples: Sequence[int] = ()

    @property
    def differs(self) -> bool:
        return self.t is not None and abs(self.t) > THRESHOLD


@dataclass(frozen=True)
class Measured:
    design: Design
    samples: Samples
    looks: Sequence[Look]
    comparisons: Sequence[Comparison]
    dispersion: float
    unit: Unit

    def having(self, role: Role) -> list[Comparison]:
        return [comparison for comparison in self.comparisons if comparison.role is role]

    @property
    def leak(self) -> Comparison | None:
        """The secret class that differs by most, if any does."""
        leaks = (comparison for comparison in self.having(Role.SECRET) if comparison.differs)
        return max(leaks, key=lambda leak: abs(leak.shift.value) if leak.shift else 0, default=None)

    @property
    def suspect(self) -> Comparison | None:
        """A secret class that may differ, although it has not passed the threshold."""
        return next((c for c in self.having(Role.SECRET) if abs(c.t or 0) > SUSPICIOUS), None)

    @property
    def control_differs(self) -> bool:
        return any(comparison.differs for comparison in self.having(Role.CONTROL))

    @property
    def follows_input(self) -> bool:
        """Whether the time depends on the input at all, through a secret or not."""
        fixed = self.having(Role.FIXED)
        alarm = any(each.differs or (each.dudect_t or 0) > dudect.ALARM for each in fixed)
        return alarm or self.dispersion > THRESHOLD

    @property
    def smallest_found(self) -> int | None:
        found = (c.delay for c in self.having(Role.PLANTED) if (c.t or 0) > THRESHOLD)
        return min(found, default=None)

    @property
    def bound(self) -> int | None:
        """No secret class differs by more: the smallest delay found, or a wider interval's end."""
        shifts = [comparison.shift for comparison in self.having(Role.SECRET)]
        if self.smallest_found is None or None in shifts:
            return None
        ends = (max(-shift.low, shift.high) for shift in filter(None, shifts))
        return math.ceil(max(self.smallest_found, *ends))

    @property
    def is_blunt(self) -> bool:
        """Whether the bound would let through a signer that skips its nonce's leading zeros."""
        longest = _SAVED_BY_A_SHORT_NONCE * float(np.median(self.samples.times))
        return not self.design.loads_key and (self.bound or 0) > longest


def measure(
    stopwatch: Stopwatch,
    design: Design,
    rng: np.random.Generator,
    seconds: float,
    advance: Advance = lambda _: None,
    most: int = MOST_SAMPLES,
    clock: Callable[[], float] = time.monotonic,
) -> Measured:
    """`advance` is told the seconds spent. A leak ends the run once a second look confirms it."""
    batches: list[Samples] = []
    looks: list[Look] = []
    tally = ScoreSums(len(design.pairs))
    total, next_look = 0, _FIRST_LOOK
    while True:
        started = clock()
        affordable = min(seconds, _BATCH_SECONDS) / stopwatch.seconds_per_call
        wanted = min(affordable, MOST_CALLS, next_look - total + WINDOW - 1, most - total)
        inputs = design.draw(rng, WINDOW * max(1, int(wanted // WINDOW)))
        batches.append(_time(stopwatch, design, inputs))
        tally.add(batches[-1])
        total += len(inputs)
        seconds -= (spent := clock() - started)
        advance(spent)
        is_over = seconds <= 0 or total >= most
        if is_over or total >= next_look:
            looks.append(_look(design, tally, total))
            next_look = int(total * _LOOK_GROWTH)
            if is_over or sum(_alarms(design, look) for look in looks[-2:]) == 2:
                return _conclude(design, Samples.join(batches), looks, stopwatch.unit)


def analyse(design: Design, samples: Samples, unit: Unit) -> Measured:
    """Compare the classes of samples that were all taken beforehand."""
    tally = ScoreSums(len(design.pairs))
    tally.add(samples)
    return _conclude(design, samples, [_look(design, tally, len(samples))], unit)


def _time(stopwatch: Stopwatch, design: Design, inputs: NDArray[np.int32]) -> Samples:
    times, signatures = stopwatch.time(design.calls[inputs], loads_key=design.loads_key)
    return Samples.detrend(design.sort(inputs, signatures), times)


def _look(design: Design, tally: ScoreSums, total: int) -> Look:
    values = tally.t(design.masks[1:], design.masks[0])
    groups = {group.name: float(t) for group, t in zip(design.groups[1:], values, strict=True)}
    _, sides = design.splits
    parts = np.array_split(sides, 1 + sides.size // _CELLS_AT_ONCE)
    by_split = np.concatenate([tally.t(part, design.known & ~part) for part in parts])
    if np.isnan(by_split).all():
        return Look(total, groups, None, math.nan)
    best = int(np.nanargmax(np.abs(by_split)))
    return Look(total, groups, best, float(by_split[best]))


def _alarms(design: Design, look: Look) -> bool:
    secret = [look.groups[group.name] for group in design.groups if group.role is Role.SECRET]
    return any(abs(t) > THRESHOLD for t in (*secret, look.split_t))


def _compare(
    samples: Samples, name: str, role: Role, delay: int, t: float, ours: Mask, other: Mask
) -> Comparison:
    first, second = (samples.of(side).times.astype(np.float64) for side in (ours, other))
    if math.isnan(t):
        return Comparison(name, role, len(first), delay)
    shift = statistics.shift(samples, ours, other)
    examples = [int(ours.argmax()), int(other.argmax())]
    t = max(-len(samples), min(t, len(samples)))  # Without any noise, t is infinite.
    dudect_t = dudect.largest(first, second)
    return Comparison(name, role, len(first), delay, t, shift, dudect_t, examples)


def _added_delay(design: Design, samples: Samples, unit: Unit) -> list[Comparison]:
    """The least delay that is found when it is added to the control's times, if any is."""
    reference, control = design.masks[:2]
    if (step := samples.timer_step()) is None:
        return []
    plain, slowed = samples.of(reference), samples.of(control)
    for delay in _ADDED_DELAYS:
        both = Samples.join([plain, slowed.delayed(delay, step)])
        tally = ScoreSums(len(design.pairs))
        tally.add(both)
        if (t := float(tally.t(control, reference))) > THRESHOLD:
            name = f"{delay:,} {unit.name} added"
            return [_compare(both, name, Role.PLANTED, delay, t, control, reference)]
    return []


def _conclude(design: Design, samples: Samples, looks: Sequence[Look], unit: Unit) -> Measured:
    last, compare = looks[-1], partial(_compare, samples)
    comparisons = [
        compare(group.name, group.role, group.delay, last.groups[group.name], mask, design.masks[0])
        for group, mask in zip(design.groups[1:], design.masks[1:], strict=True)
    ]
    if all(group.role is not Role.PLANTED for group in design.groups):
        comparisons += _added_delay(design, samples, unit)
    # The best of a thousand splits is always somewhat large: it is shown only as an alarm.
    if last.split is not None and abs(last.split_t) > THRESHOLD:
        name, side = (each[last.split] for each in design.splits)
        ours = np.asarray(side)
        other = design.known & ~ours
        comparisons.append(compare(str(name), Role.SECRET, 0, last.split_t, ours, other))
    dispersion = statistics.dispersion(samples.of(design.uniform))
    return Measured(design, samples, looks, comparisons, dispersion, unit)
