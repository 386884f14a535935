"""The tainted values of up to 32 bits that come before a guard, and what they are under many keys.

A guard may also hold a longer value against a constant, or test a sum for a carry. So the high
halves of its own operands and terms count too. The log is that of native_values.c and
native_comparisons.c.
"""

import heapq
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edlab.binary import flow, symbols
from edlab.core.process import BreakdownError
from edlab.ct.sites import code, shadow
from edlab.ct.sites.buffer import Extra
from edlab.ct.sites.cases import Case
from edlab.ct.sites.harness import checked
from edlab.ct.sites.shadow import Order
from edlab.ct.sites.tracer import Tracer
from edlab.ct.sites.wire import Place

BITS, REACH = 32, 512
SIGN = 1 << BITS - 1  # A signed word overflows next to this.
_FIRST_KEYS, _MOST_VALUES, _OPERANDS, _LEAST_BOUND = 9, 32, 3, 1 << 24
_TERMS, _MOST_HALVES, _LEAST_RANGE = 10, 64, 1 << 10
_JUMPS_ON_CARRY = re.compile(r"j(b|ae|o|no) .*")
_KEEPS_A_CARRY = re.compile(r"((set|cmov)(b|ae|o|no)|adc|sbb) .*")
_MAKES_A_FLAG = re.compile(r"(set|cmov|adc|sbb).*|s[ha]r .*, 0x(1f|20|3f)")
# Passes differ by the names of so many values before them.
_WAY, _PASSES_COMPARED, _MOST_WAYS = 8, 4096, 12
_NOT_SHORT = 1 << 31  # As in recorder.h.
# A value strays no further from its samples than so many times the range of their outer quarter.
_SPANS = 2
_FEWEST_BITS, _MOST_BITS, _BELL, _DEVIATIONS = 24, 2**15, 3.7, 7
_SHIFTS = np.arange(BITS)


@dataclass(frozen=True)
class Value:
    """Its place in the first case's log, what it is in each case, and if it is a high half."""

    row: int
    samples: list[int]
    is_half: bool = False

    @cached_property
    def _shares_of_ones(self) -> Any:
        return (np.array(self.samples)[:, None] >> _SHIFTS & 1).mean(axis=0)

    def chance_of(self, number: int) -> float:
        """If its bits are independent. They are not in a narrow range across a power of two."""
        if any(self._is_far(number, sign) for sign in (0, SIGN)):
            return 0
        ones = self._shares_of_ones
        return float(np.where(number >> _SHIFTS & 1, ones, 1 - ones).prod())

    def _is_far(self, number: int, sign: int) -> bool:
        """With `sign`, the words are taken as signed."""
        order, number = sorted(one ^ sign for one in self.samples), number ^ sign
        low, high, quarter = order[0], order[-1], len(order) // 4
        below, above = order[quarter] - low, high - order[-1 - quarter]
        return not low - _SPANS * below <= number <= high + _SPANS * above

    def rare_counts(self) -> Iterator[tuple[int, float]]:
        """Both ends that it may come to, with their chances, if it looks like a count of set bits.

        That has half its mean as its variance, and ranges wider than a digit with its deviation.
        So does the count of ones less that of zeros, which lies about zero in steps of two.
        """
        signed = np.array(self.samples, np.uint32).view(np.int32).astype(int)
        mean, deviation = signed.mean(), signed.std()
        if abs(mean) < deviation / 2 and not np.ptp(signed % 2):
            step, bits = 2, deviation**2
        else:
            step, bits = 1, 2 * mean * (mean / 4 < deviation**2 < mean)
        if _FEWEST_BITS <= bits <= _MOST_BITS and np.ptp(signed) > _BELL * deviation:
            reach = min(_DEVIATIONS * deviation, step * (bits / 2 - 2))
            chance = NormalDist().cdf(-reach / deviation)
            for end in (mean - reach, mean + reach):
                yield int(signed[0] + step * round((end - signed[0]) / step)) % 2**BITS, chance

    def others_near(self, number: int, count: int) -> list[int]:
        others = sorted({*self.samples} - {self.samples[0]})
        return heapq.nsmallest(count, others, lambda one: abs(one - number))


@dataclass
class Pass:
    """One time that a run comes to a place: after `count` others, at a row in `ends` for each case.

    It keeps the first case's rows before it, nearest first, that have had their `names` in all.
    `own` has the rows of each function that the last few values came through, and those at which
    any flag was made.
    """

    place: Place
    count: int
    ends: list[int]
    rows: NDArray[Any]
    names: NDArray[Any]
    samples: NDArray[Any]
    own: list[NDArray[Any]]

    def add(self, log: NDArray[Any], ends: NDArray[Any]) -> None:
        """After the first keys, those that vary in one bit at most are dropped too."""
        self.ends.append(int(ends[self.count]) if self.count < len(ends) else 0)
        rows = self.rows + (self.ends[-1] - self.ends[0])
        names, sample = log[rows.clip(0)].T
        samples, is_kept = np.vstack([self.samples, sample]), (rows >= 0) & (names == self.names)
        if len(samples) == _FIRST_KEYS:
            varying = np.bitwise_or.reduce(samples ^ sample)
            is_kept &= varying & (varying - 1) != 0
        self.rows, self.names = self.rows[is_kept], self.names[is_kept]
        self.samples = samples[:, is_kept]

    def values(self) -> list[Value]:
        """The nearest first. Neither long values nor a helper's crowd out the function's own."""
        is_half = self.names >= _NOT_SHORT
        near = np.flatnonzero((self.rows >= self.ends[0] - REACH) & ~is_half)[:_MOST_VALUES]
        some = {*near, *np.flatnonzero(is_half)[:_MOST_HALVES]}
        is_wide = np.ptp(self.samples, axis=0) >= _LEAST_RANGE
        for rows in self.own:
            far = np.setdiff1d(np.flatnonzero(np.isin(self.rows, rows) & is_wide), near)
            some.update(far[:_MOST_VALUES])
        return [
            Value(int(self.rows[at]), self.samples[:, at].tolist(), bool(is_half[at]))
            for at in sorted(some)
        ]


def log_of(tracer: Tracer, case: Case) -> NDArray[Any]:
    checked(case, shadow.follow(tracer, case, Order(extras=Extra.LOGS_SHORT)))
    return tracer.buffer.values()


@dataclass
class Passes:
    """One is taken for each way that other code leads to a place, as another caller's does.

    `left_out` counts the ways past the first few, and the runs with too many passes to compare.
    """

    tracer: Tracer
    places: list[Place]
    left_out: int = 0
    _ways: dict[Place, set[bytes]] = field(default_factory=lambda: defaultdict(set))

    def new_in(self, case: Case) -> list[Pass]:
        """Those whose ways no earlier case took."""
        tracer, log = self.tracer, log_of(self.tracer, case)
        ends, found = _rows_of(tracer, log[:, 0], self.places), []
        owned, flags = cache(partial(_rows_in, tracer, log[:, 0])), _flag_rows(tracer, log[:, 0])
        terms = _is_just_before(_are_of(_KEEPS_A_CARRY, tracer, log[:, 0]))
        for place in self.places:
            if tracer.first_runs[place] == case and not (len(ends[place]) and ends[place][0]):
                raise BreakdownError("logged nothing there")
            for count in self._new_ways(log[:, 0], place, ends[place]):
                end = int(ends[place][count])
                last = log[max(end - _WAY, 0) : end, 0].tolist()
                through = [place, *(tracer.place(one // 2) for one in last if one < _NOT_SHORT)]
                own = [*map(owned, dict.fromkeys(map(code.function_around, through))), flags]
                rows = _rows_before(log[:, 0], terms, place, end, own)
                names, sample = log[rows].T
                found.append(Pass(place, count, [end], rows, names, sample[None], own))
        return found

    def sampled(self, found: list[Pass], cases: Sequence[Case]) -> list[Pass]:
        """Those with values that are short in these further cases too, and vary."""
        for case in cases:
            if not (found := [one for one in found if len(one.rows)]):
                break
            log = log_of(self.tracer, case)
            ends = _rows_of(self.tracer, log[:, 0], self.places)
            for one in found:
                one.add(log, ends[one.place])
        return [one for one in found if len(one.rows)]

    def _new_ways(self, names: NDArray[Any], place: Place, ends: NDArray[Any]) -> Iterator[int]:
        known = self._ways[place]
        self.left_out += len(ends) > _PASSES_COMPARED
        for count, end in enumerate(ends[:_PASSES_COMPARED].tolist()):
            if (way := names[max(end - _WAY, 0) : end].tobytes()) not in known:
                known.add(way)
                if len(known) <= _MOST_WAYS:
                    yield count
                else:
                    self.left_out += 1


def _rows_of(tracer: Tracer, names: NDArray[Any], places: list[Place]) -> dict[Place, NDArray[Any]]:
    """In one walk through the log, since checked arithmetic has a thousand guards."""
    wanted = np.array([2 * tracer.index(place) | _NOT_SHORT for place in places], names.dtype)
    rows = np.flatnonzero(np.isin(names, wanted))
    rows = rows[np.argsort(names[rows], kind="stable")]
    starts, stops = (np.searchsorted(names[rows], wanted, side) for side in ("left", "right"))
    return {at: rows[start:stop] for at, start, stop in zip(places, starts, stops, strict=True)}


def _rows_in(tracer: Tracer, names: NDArray[Any], start: Place) -> NDArray[Any]:
    """Those of a function's short values, and the few before each, where a helper made it."""
    function = flow.function_around(symbols.load(start.module), start.offset) or range(0)
    offsets = tracer.buffer.instructions["address"] - np.uint64(tracer.address(start))
    is_short = names < _NOT_SHORT
    is_own = is_short & (offsets < len(function))[names % _NOT_SHORT // 2]
    return np.flatnonzero(is_short & (is_own | _is_just_before(is_own)))


def _flag_rows(tracer: Tracer, names: NDArray[Any]) -> NDArray[Any]:
    """The short values just before the first and the last flag that each instruction makes.

    A load may leave such a flag in the key, for signing to test.
    """
    rows = np.flatnonzero(_are_of(_MAKES_A_FLAG, tracer, names))
    is_chosen = np.zeros(len(names), bool)
    for order in (rows, rows[::-1]):
        is_chosen[order[np.unique(names[order], return_index=True)[1]]] = True
    return np.flatnonzero((names < _NOT_SHORT) & (is_chosen | _is_just_before(is_chosen)))


def _are_of(pattern: re.Pattern[str], tracer: Tracer, names: NDArray[Any]) -> NDArray[Any]:
    indices = names % _NOT_SHORT // 2
    matching = [at for at in np.unique(indices).tolist() if _is(pattern, tracer.place(at))]
    return np.isin(indices, matching)


def _is_just_before(rows: NDArray[Any]) -> NDArray[Any]:
    counts = np.cumsum(rows)
    return np.asarray(counts[np.minimum(np.arange(len(rows)) + _TERMS, len(rows) - 1)] > counts)


def _is(pattern: re.Pattern[str], place: Place) -> bool:
    one = code.instruction_at(place)
    return bool(one and pattern.fullmatch(f"{one.mnemonic} {one.operands}"))


def _rows_before(
    names: NDArray[Any], terms: NDArray[Any], place: Place, end: int, owned: list[NDArray[Any]]
) -> NDArray[Any]:
    """A flag may be tested long after it was set, so the `owned` rows count far off too."""
    start = max(end - REACH, 0)
    is_kept = (names[start:end] < _NOT_SHORT) | terms[start:end]
    is_kept[-_OPERANDS:] |= max(code.constants_before(place), default=0) >= _LEAST_BOUND
    is_kept[-_TERMS:] |= _is(_JUMPS_ON_CARRY, place)
    earlier = (rows[: np.searchsorted(rows, start)][-REACH:] for rows in owned)
    return np.unique(np.concatenate([*earlier, start + np.flatnonzero(is_kept)]))[::-1]
