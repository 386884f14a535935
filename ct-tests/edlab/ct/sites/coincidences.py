"""Does a guard fire when a short value, such as a checksum, happens to be zero?

Such a value cannot be chosen as the extremes are. So the lab logs the tainted values that come just
before the guard, under many keys, and reckons from their bits how likely each is to be zero, all
ones, or equal to what it is compared with. That is 2^-32 for a checksum, and nothing for the OR of
a whole secret's words. Where it is rare but will happen, the value is made so in a run.

Checked arithmetic has thousands of such values. So each first gets a trial, which ends soon after
its guard, and only one that leaves the matter open gets a whole run.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, reduce
from operator import or_
from typing import NamedTuple

from edlab.core.process import BreakdownError
from edlab.ct.sites import code, shadow, short_values
from edlab.ct.sites.buffer import Extra, Note
from edlab.ct.sites.cases import Case
from edlab.ct.sites.evidence import Effect, Guard, Site, SiteKind
from edlab.ct.sites.harness import checked
from edlab.ct.sites.shadow import Order
from edlab.ct.sites.short_values import Pass, Value
from edlab.ct.sites.study import SiteStudy
from edlab.ct.sites.tracer import Tracer
from edlab.ct.sites.wire import Place

_KEYS, _CONTROLS = 64, 2
# The search finds what is likelier.
_RAREST, _LIKELIEST = 2**-40, 2**-12
# So many of the nearest values are made all ones too, and equal to what the guard compares with.
_NEAREST, _COMPARED = 8, 3
_NEVER_PARTED = 2**32 - 1  # As in recorder.h.
_FIRED = (
    "it went the other way once a short value before it was made what it will be for about one "
    "key in 2^{bits:.0f}"
)


class _Coincidence(NamedTuple):
    """Its controls are the nearest of other keys' values.

    A check for faults fires at any change, and one for overflow at a sum that is made too small.
    """

    before: Pass
    value: Value
    number: int
    controls: list[int]


def doubt_guards(study: SiteStudy) -> None:
    """A public branch or division that leaves no signature for a rare value is doubted too."""
    tracer, rng = study.tracer, study.case_set.context.random("ct.coincidences")
    sites = {site.test or at: site for at, site in study.sites.items() if _may_fire(tracer, site)}
    final = {at for at, site in sites.items() if site.guard in (Guard.ENDS, Guard.REFUSES)}
    seeds = [rng.randbytes(32) for _ in range(_KEYS - 1)]
    for case in dict.fromkeys(tracer.first_runs[place] for place in sites):
        places = [place for place in sites if tracer.first_runs[place] == case]
        cases = [case, *(replace(case, seed=seed) for seed in seeds)]
        try:
            found = [
                one
                for at in short_values.passes(tracer, cases, places)
                for one in _coincidences(at)
            ]
            runs, fired = _Runs(tracer, case, final, _trials(tracer, case, found)), set[Place]()
            for one in found:
                if (place := one.before.place) not in fired and runs.fires(one, sites[place]):
                    bits = -math.log2(one.value.chance_of(one.number))
                    _doubt(sites[place], _FIRED.format(bits=bits))
                    fired.add(place)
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


def _coincidences(before: Pass) -> Iterator[_Coincidence]:
    for value, number in _numbers(before.place, before.values()):
        if _RAREST < value.chance_of(number) < _LIKELIEST:
            yield _Coincidence(before, value, number, value.others_near(number, _CONTROLS))


def _numbers(place: Place, values: list[Value]) -> Iterator[tuple[Value, int]]:
    yield from ((value, 0) for value in values)
    yield from ((value, reduce(or_, value.samples)) for value in values[:_NEAREST])
    if (one := code.instruction_at(place)) and one.mnemonic in ("je", "jne"):
        last = values[:_COMPARED]
        numbers = {*(value.samples[0] for value in last), *code.constants_before(place)}
        for number in sorted(number % 2**short_values.BITS for number in numbers):
            yield from ((value, number) for value in last if number != value.samples[0])


def _trials(
    tracer: Tracer, case: Case, found: Sequence[_Coincidence]
) -> dict[tuple[int, int], int]:
    """Where a run parts with each number in each row. See native_trials.c."""
    lasts: dict[tuple[int, int], int] = {}
    for one in sorted(found, key=lambda one: one.before.end):
        for number in (one.number, *one.controls):
            lasts[one.value.row, number] = one.before.end + short_values.REACH
    if not lasts:
        return {}
    length = len(short_values.log_of(tracer, case))
    trials = tracer.buffer.trials(length, len(lasts))
    trials[:] = sorted((*setting, min(last, length - 1), 0) for setting, last in lasts.items())
    order = Order(extras=Extra.TRIES_SHORT, setting=(length, len(trials)))
    checked(case, shadow.follow(tracer, case, order))
    return {(row, number): parted_at for row, number, _, parted_at in trials.tolist()}


@dataclass
class _Runs:
    """`final` has the guards whose other sides give no signature."""

    tracer: Tracer
    case: Case
    final: Collection[Place]
    trials: dict[tuple[int, int], int]

    def __post_init__(self) -> None:
        self._run = cache(self._run_with)

    def fires(self, one: _Coincidence, site: Site) -> bool:
        return self._fires_with(one, site, one.number) and not any(
            self._fires_with(one, site, control) for control in one.controls
        )

    def _fires_with(self, one: _Coincidence, site: Site, number: int) -> bool:
        place, value = one.before.place, one.value
        if (parted_at := self.trials[value.row, number]) == _NEVER_PARTED:
            return False
        if parted_at and (turned := self.tracer.place(parted_at)) in self.final:
            return turned == place
        signs, ways = self._run(value.row, number)
        if site.effect is Effect.DIVISION:
            return not signs
        if signs and site.guard is not Guard.TESTS:
            return False
        return any(at == place for at, _ in ways - self._run(value.row, value.samples[0])[1])

    def _run_with(self, row: int, number: int) -> tuple[bool, set[tuple[Place, Note]]]:
        """Whether it signs with that number in that row, and the ways that secrets then go."""
        tracer, extras = self.tracer, Extra.SETS_SHORT | Extra.LISTS_DECISIONS | Extra.TURNS_SITES
        outcome = shadow.follow(tracer, self.case, Order(extras=extras, setting=(row, number)))
        listed = tracer.stacks(Note.SECRET_FALSE, Note.SECRET_TRUE)
        ways = {(stack[0], side) for side, stack in listed}
        return outcome.signs_as(tracer.outcome(self.case)), ways
