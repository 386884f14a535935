"""Does a guard fire when a short value, such as a checksum, happens to be zero?

Such a value cannot be chosen as the extremes are. So the lab logs the tainted values that come just
before the guard, under many keys, and reckons from their bits how likely each is to be zero, all
ones, or equal to what it is compared with. That is 2^-32 for a checksum, and nothing for the OR of
a whole secret's words. Where it is rare but will happen, the value is made so in a run. A guard may
also bound a longer value, so the high halves of its own operands count too.
"""

import heapq
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial, reduce
from operator import or_
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edlab.binary import flow, symbols
from edlab.core.process import BreakdownError
from edlab.ct.sites import code, shadow
from edlab.ct.sites.buffer import Extra, Note
from edlab.ct.sites.cases import Case
from edlab.ct.sites.evidence import Effect, Guard, Site, SiteKind
from edlab.ct.sites.harness import checked
from edlab.ct.sites.shadow import Order
from edlab.ct.sites.study import SiteStudy
from edlab.ct.sites.tracer import Tracer
from edlab.ct.sites.wire import Place

_FIRST_KEYS, _KEYS, _CONTROLS = 8, 64, 2
# The search finds what is likelier.
_RAREST, _LIKELIEST = 2**-40, 2**-12
_REACH, _MOST_VALUES, _COMPARED, _BITS, _FEWEST_VARYING = 512, 32, 3, 32, 2
# Passes differ by the names of so many values before them. The nearest are made all ones too.
_WAY, _PASSES_COMPARED, _MOST_WAYS, _NEAREST = 8, 4096, 4, 8
_OPERANDS = 2
_NOT_SHORT = 1 << 31  # As in native_values.c.
_FIRED = (
    "it went the other way once a short value before it was made what it will be for about one "
    "key in 2^{bits:.0f}"
)


# A place, and how often the run had come to it.
_Pass = tuple[Place, int]
_Run = Callable[[int, int], tuple[bool, set[tuple[Place, Note]]]]


class _Value(NamedTuple):
    """Its place in the first case's log, its name there, and what it is in each case."""

    row: int
    name: int
    samples: list[int]

    @property
    def varying_bits(self) -> int:
        return reduce(or_, (one ^ self.samples[0] for one in self.samples)).bit_count()

    def chance_of(self, number: int) -> float:
        """If its bits are independent."""
        agreeing = (
            sum(not (one ^ number) >> bit & 1 for one in self.samples) for bit in range(_BITS)
        )
        return math.prod(count / len(self.samples) for count in agreeing)

    def others_near(self, number: int) -> list[int]:
        others = sorted({*self.samples} - {self.samples[0]})
        return heapq.nsmallest(_CONTROLS, others, lambda one: abs(one - number))


def doubt_guards(study: SiteStudy) -> None:
    """A public branch or division that leaves no signature for a rare value is doubted too."""
    tracer, rng = study.tracer, study.case_set.context.random("ct.coincidences")
    sites = {site.test or at: site for at, site in study.sites.items() if _may_fire(tracer, site)}
    seeds = [rng.randbytes(32) for _ in range(_KEYS - 1)]
    for case in dict.fromkeys(tracer.first_runs[place] for place in sites):
        places = [place for place in sites if tracer.first_runs[place] == case]
        cases = [case, *(replace(case, seed=seed) for seed in seeds)]
        try:
            run = cache(partial(_run_with, tracer, case))
            for (place, _), values in _values(tracer, cases, places).items():
                if chance := _chance_to_fire(run, place, sites[place], values):
                    _doubt(sites[place], _FIRED.format(bits=-math.log2(chance)))
        except BreakdownError as error:
            for place in places:
                _doubt(sites[place], f"as the values before it were tried, the harness {error}")


def _doubt(site: Site, reason: str) -> None:
    site.guard = site.tainted_after_declassifying = None
    site.obstacle = reason


def _may_fire(tracer: Tracer, site: Site) -> bool:
    kind, place = site.sort()[0], site.test or site.sighting.place
    if not site.tainted or place not in tracer.first_runs:
        return False
    is_open = site.effect is Effect.DIVISION or tracer.untaken_side(place)
    return kind is SiteKind.GUARD or (kind is SiteKind.PUBLIC and bool(is_open))


def _values(
    tracer: Tracer, cases: Sequence[Case], places: list[Place]
) -> dict[_Pass, list[_Value]]:
    """Those before each pass that are short in every case and vary, the nearest first."""
    found: dict[_Pass, dict[int, _Value]] = {}
    for number, case in enumerate(cases):
        checked(case, shadow.follow(tracer, case, Order(extras=Extra.LOGS_SHORT)))
        log = tracer.buffer.values()
        ends = _rows_of(tracer, log[:, 0], places)
        if not number:
            owned = cache(partial(_short_rows_in, tracer, log[:, 0]))
            for place in places:
                own = owned(code.function_around(place))
                found |= _first_values(log[:, 0], place, ends[place], own)
        for (place, count), values in found.items():
            end = int(ends[place][count]) if count < len(ends[place]) else 0
            for back, value in list(values.items()):
                name, sample = log[end - back].tolist() if back <= end else (0, 0)
                value.samples.append(sample)
                is_dull = number == _FIRST_KEYS and value.varying_bits < _FEWEST_VARYING
                if name != value.name or is_dull:
                    del values[back]
        if not any(found.values()):
            break
    return {one: _some(values) for one, values in found.items()}


def _rows_of(tracer: Tracer, names: NDArray[Any], places: list[Place]) -> dict[Place, NDArray[Any]]:
    """In one pass over the log, since checked arithmetic has a thousand guards."""
    wanted = np.array([2 * tracer.index(place) | _NOT_SHORT for place in places], names.dtype)
    rows = np.flatnonzero(np.isin(names, wanted))
    rows = rows[np.argsort(names[rows], kind="stable")]
    starts, stops = (np.searchsorted(names[rows], wanted, side) for side in ("left", "right"))
    return {at: rows[start:stop] for at, start, stop in zip(places, starts, stops, strict=True)}


def _short_rows_in(tracer: Tracer, names: NDArray[Any], start: Place) -> NDArray[Any]:
    function = flow.function_around(symbols.load(start.module), start.offset) or range(0)
    offsets = tracer.buffer.instructions["address"] - np.uint64(tracer.address(start))
    return np.flatnonzero((names < _NOT_SHORT) & (offsets < len(function))[names % _NOT_SHORT // 2])


def _first_values(
    names: NDArray[Any], place: Place, ends: NDArray[Any], owned: NDArray[Any]
) -> dict[_Pass, dict[int, _Value]]:
    """By their distance from each pass that other code leads to, as another caller's does.

    A flag may be tested long after it was set, so its function's `owned` rows count further off.
    """
    if not (len(ends) and ends[0]):
        raise BreakdownError("logged nothing there")
    ways: dict[bytes, int] = {}
    for count, end in enumerate(ends[:_PASSES_COMPARED].tolist()):
        ways.setdefault(names[max(end - _WAY, 0) : end].tobytes(), count)
    found = {}
    for count in list(ways.values())[:_MOST_WAYS]:
        end = int(ends[count])
        start = max(end - _REACH, 0)
        is_kept = names[start:end] < _NOT_SHORT
        is_kept[-_OPERANDS:] = True
        near = start + np.flatnonzero(is_kept)
        rows = [*owned[owned < start][-_REACH:].tolist(), *near.tolist()]
        found[place, count] = {end - row: _Value(row, int(names[row]), []) for row in rows[::-1]}
    return found


def _some(values: dict[int, _Value]) -> list[_Value]:
    near = [value for back, value in values.items() if back <= _REACH]
    return near[:_MOST_VALUES] + list(values.values())[len(near) :][:_MOST_VALUES]


def _run_with(
    tracer: Tracer, case: Case, row: int, number: int
) -> tuple[bool, set[tuple[Place, Note]]]:
    """Whether it signs with that number in that row, and the ways that secrets then go."""
    extras = Extra.SETS_SHORT | Extra.LISTS_DECISIONS | Extra.TURNS_SITES
    outcome = shadow.follow(tracer, case, Order(extras=extras, setting=(row, number)))
    listed = tracer.stacks(Note.SECRET_FALSE, Note.SECRET_TRUE)
    return outcome.signs_as(tracer.outcome(case)), {(stack[0], side) for side, stack in listed}


def _chance_to_fire(run: _Run, place: Place, site: Site, values: list[_Value]) -> float:
    """The nearest of other keys' values are the control.

    A check for faults fires at any change, and one for overflow at a sum that is made too small.
    """

    def fires(value: _Value, number: int) -> bool:
        signs, ways = run(value.row, number)
        if site.effect is Effect.DIVISION:
            return not signs
        if signs and site.guard is not Guard.TESTS:
            return False
        return any(at == place for at, _ in ways - run(value.row, value.samples[0])[1])

    for value, number in _coincidences(place, values):
        chance = value.chance_of(number)
        if _RAREST < chance < _LIKELIEST and fires(value, number):
            if not any(fires(value, other) for other in value.others_near(number)):
                return chance
    return 0


def _coincidences(place: Place, values: list[_Value]) -> Iterator[tuple[_Value, int]]:
    yield from ((value, 0) for value in values)
    yield from ((value, reduce(or_, value.samples)) for value in values[:_NEAREST])
    if (one := code.instruction_at(place)) and one.mnemonic in ("je", "jne"):
        last = values[:_COMPARED]
        numbers = {*(value.samples[0] for value in last), *code.constants_before(place)}
        for number in sorted(number % 2**_BITS for number in numbers):
            yield from ((value, number) for value in last if number != value.samples[0])
