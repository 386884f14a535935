"""The tainted values of up to 32 bits that come before a guard, and what they are under many keys.

A guard may also bound a longer value, so the high halves of its own operands count too. The log is
that of native_values.c.
"""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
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
_FIRST_KEYS, _MOST_VALUES, _OPERANDS = 9, 32, 2
# Passes differ by the names of so many values before them.
_WAY, _PASSES_COMPARED, _MOST_WAYS = 8, 4096, 4
_NOT_SHORT = 1 << 31  # As in recorder.h.
_SHIFTS = np.arange(BITS)


@dataclass(frozen=True)
class Value:
    """Its place in the first case's log, and what it is in each case."""

    row: int
    samples: list[int]

    @cached_property
    def _shares_of_ones(self) -> Any:
        return (np.array(self.samples)[:, None] >> _SHIFTS & 1).mean(axis=0)

    def chance_of(self, number: int) -> float:
        """If its bits are independent."""
        ones = self._shares_of_ones
        return float(np.where(number >> _SHIFTS & 1, ones, 1 - ones).prod())

    def others_near(self, number: int, count: int) -> list[int]:
        others = sorted({*self.samples} - {self.samples[0]})
        return heapq.nsmallest(count, others, lambda one: abs(one - number))


@dataclass
class Pass:
    """One time that a run comes to a place: after `count` others, at a row in `ends` for each case.

    It keeps the first case's rows before it, nearest first, that have had their `names` in all.
    """

    place: Place
    count: int
    ends: list[int]
    rows: NDArray[Any]
    names: NDArray[Any]
    samples: NDArray[Any]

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
        is_near = self.rows >= self.ends[0] - REACH
        some = (np.flatnonzero(which)[:_MOST_VALUES] for which in (is_near, ~is_near))
        return [
            Value(int(self.rows[at]), self.samples[:, at].tolist()) for part in some for at in part
        ]


def log_of(tracer: Tracer, case: Case) -> NDArray[Any]:
    checked(case, shadow.follow(tracer, case, Order(extras=Extra.LOGS_SHORT)))
    return tracer.buffer.values()


def passes(tracer: Tracer, cases: Sequence[Case], places: list[Place]) -> list[Pass]:
    """Those that have values which are short in every case, and vary."""
    log = log_of(tracer, cases[0])
    ends, owned = _rows_of(tracer, log[:, 0], places), cache(partial(_rows_in, tracer, log[:, 0]))
    found = [
        one for at in places for one in _passes(log, at, ends[at], owned(code.function_around(at)))
    ]
    for case in cases[1:]:
        ends = _rows_of(tracer, (log := log_of(tracer, case))[:, 0], places)
        for one in found:
            one.add(log, ends[one.place])
        if not (found := [one for one in found if len(one.rows)]):
            break
    return found


def _rows_of(tracer: Tracer, names: NDArray[Any], places: list[Place]) -> dict[Place, NDArray[Any]]:
    """In one walk through the log, since checked arithmetic has a thousand guards."""
    wanted = np.array([2 * tracer.index(place) | _NOT_SHORT for place in places], names.dtype)
    rows = np.flatnonzero(np.isin(names, wanted))
    rows = rows[np.argsort(names[rows], kind="stable")]
    starts, stops = (np.searchsorted(names[rows], wanted, side) for side in ("left", "right"))
    return {at: rows[start:stop] for at, start, stop in zip(places, starts, stops, strict=True)}


def _rows_in(tracer: Tracer, names: NDArray[Any], start: Place) -> NDArray[Any]:
    """Those of a function's short values."""
    function = flow.function_around(symbols.load(start.module), start.offset) or range(0)
    offsets = tracer.buffer.instructions["address"] - np.uint64(tracer.address(start))
    return np.flatnonzero((names < _NOT_SHORT) & (offsets < len(function))[names % _NOT_SHORT // 2])


def _passes(
    log: NDArray[Any], place: Place, ends: NDArray[Any], owned: NDArray[Any]
) -> Iterator[Pass]:
    """Each that other code leads to, as another caller's does.

    A flag may be tested long after it was set, so its function's `owned` rows count further off.
    """
    if not (len(ends) and ends[0]):
        raise BreakdownError("logged nothing there")
    names, ways = log[:, 0], dict[bytes, int]()
    for count, end in enumerate(ends[:_PASSES_COMPARED].tolist()):
        ways.setdefault(names[max(end - _WAY, 0) : end].tobytes(), count)
    for count in list(ways.values())[:_MOST_WAYS]:
        end = int(ends[count])
        start = max(end - REACH, 0)
        is_kept = names[start:end] < _NOT_SHORT
        is_kept[-_OPERANDS:] = True
        earlier = owned[: np.searchsorted(owned, start)][-REACH:]
        rows = np.concatenate([earlier, start + np.flatnonzero(is_kept)])[::-1]
        yield Pass(place, count, [end], rows, names[rows], log[rows, 1][None])
