"""Does a guard fire when a short value, such as a checksum, happens to be zero?

Such a value cannot be chosen as the extremes are. So the lab logs the tainted values that come just
before the guard, under many keys, and reckons from their bits how likely each is to be zero or all
ones. That is 2^-32 for a checksum, and nothing for the OR of a whole secret's words. Where it is
rare but will happen, the value is made so in a run. What two compared values differ in is one too.

Checked arithmetic has thousands of such values. So each first gets a trial, which ends soon after
its guard, and only one that leaves the matter open gets a whole run.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, reduce
from itertools import compress, product
from operator import or_
from typing import NamedTuple

from edlab.core.context import Advance
from edlab.core.process import BreakdownError
from edlab.ct.sites import scouting, shadow, short_values
from edlab.ct.sites.buffer import Extra, Note
from edlab.ct.sites.cases import Case
from edlab.ct.sites.evidence import Effect, Guard, Site, SiteKind
from edlab.ct.sites.harness import CaseError
from edlab.ct.sites.shadow import Order
from edlab.ct.sites.short_values import SIGN, Pass, Passes, Value
from edlab.ct.sites.study import SiteStudy
from edlab.ct.sites.tracer import Tracer
from edlab.ct.sites.wire import Place

_KEYS, _CONTROLS, _KEYS_CONTROLLED, _KEYS_FOR_A_HALF = 64, 2, 10, 3
# Past so many events in its logs, only the sequence that first came to a guard is logged.
_MOST_EVENTS = 2 * 10**8
# A search finds what is likelier than the second, and the samples what is likelier than the third.
_RAREST, _SEARCHED, _LIKELIEST = 2**-40, 2**-12, 2**-4
# So many of the nearest values are made all ones too.
_NEAREST = 8
_NEVER_PARTED = 2**32 - 1  # As in recorder.h.
_FIRED = (
    "it went the other way once a short value before it was changed. To judge by its bits, that "
    "comes about for one key in 2^{bits:.0f} or more often"
)


class _Coincidence(NamedTuple):
    """Its controls are the nearest of other keys' values.

    A check for faults fires at any change, and one for overflow at a sum that is made less than
    its term. That term may be very small under one key, so the controls are tried under several.
    """

    before: Pass
    value: Value
    number: int
    chance: float
    controls: list[int]

    def row_in(self, key: int) -> int:
        return self.value.row + self.before.ends[key] - self.before.ends[0]


def doubt_guards(study: SiteStudy, advance: Advance = lambda _: None) -> dict[Case, list[Site]]:
    """A public branch or division that leaves no signature for a rare value is doubted too.

    Returns the guards that a search may well set off, in the cases where it has not tried them.
    """
    tracer, rng = study.tracer, study.case_set.context.random("ct.coincidences")
    sites = {site.test or at: site for at, site in study.sites.items() if _may_fire(tracer, site)}
    seeds = [rng.randbytes(32) for _ in range(_KEYS - 1)]
    firsts = dict.fromkeys(tracer.first_runs[place] for place in sites)
    passes, events, likely = Passes(tracer, list(sites)), 0, defaultdict[Case, list[Site]](list)
    asides = map(study.case_set.case, scouting.signing_nothing(study))
    for case in (leading := dict.fromkeys((*firsts, *study.cases, *asides) if sites else ())):
        advance(1 / len(leading))
        length = tracer.events.get(case) or tracer.events[study.case_set.base]
        if case not in firsts and events + _KEYS * length > _MOST_EVENTS:
            study.left_out["the values before guards in some sequences"] += 1
            continue
        cases = [case, *(replace(case, seed=seed) for seed in seeds)]
        try:
            new = passes.new_in(case)
            events += length * (_KEYS if new else 1)
            for one in _firing(tracer, cases, sites, passes.sampled(new, cases[1:])):
                if one.chance < _SEARCHED:
                    _doubt(sites[one.before.place], _FIRED.format(bits=-math.log2(one.chance)))
                elif (site := sites[one.before.place]) not in likely[case]:
                    likely[case].append(site)
        except BreakdownError as error:
            for site in sites.values():
                _doubt(site, f"as the values before it were tried, the harness {error}")
            if isinstance(error, CaseError):  # No run that was tampered with raises this.
                raise
    study.left_out["the values before guards for some of the many ways to them"] = passes.left_out
    return likely


def _firing(
    tracer: Tracer, cases: Sequence[Case], sites: Mapping[Place, Site], passes: list[Pass]
) -> list[_Coincidence]:
    """Those that set off their guard in a case, and whose controls do so in none.

    Whether a sum carries depends on its other term too, so a half gets a few cases.
    """
    waiting: list[_Coincidence] = []
    for before in passes:
        is_searched = tracer.first_runs[before.place] == cases[0]
        waiting += _coincidences(before, _SEARCHED if is_searched else _LIKELIEST)
    found: list[_Coincidence] = []
    for key, case in enumerate(cases[:_KEYS_CONTROLLED]):
        runs = _Runs(tracer, case, key, sites, [*found, *waiting])
        fired = [runs.fires(one, one.number) for one in waiting]
        found += compress(waiting, fired)
        found = [one for one in found if not any(runs.fires(one, n) for n in one.controls)]
        left = (one for one, has_fired in zip(waiting, fired, strict=True) if not has_fired)
        waiting = [one for one in left if one.value.is_half and key + 1 < _KEYS_FOR_A_HALF]
    return found


def _doubt(site: Site, reason: str) -> None:
    site.guard = site.tainted_after_declassifying = None
    site.obstacle = reason


def _may_fire(tracer: Tracer, site: Site) -> bool:
    kind, place = site.sort()[0], site.test or site.sighting.place
    if not site.tainted or place not in tracer.first_runs:
        return False
    is_open = site.effect is Effect.DIVISION or tracer.untaken_side(place)
    return kind is SiteKind.GUARD or (kind is SiteKind.PUBLIC and bool(is_open))


def _coincidences(before: Pass, likeliest: float) -> Iterator[_Coincidence]:
    values = before.values()
    chances = [(value, number, value.chance_of(number)) for value, number in _numbers(values)]
    chances += [(value, *end) for value in values[:_NEAREST] for end in value.rare_counts()]
    for value, number, chance in chances:
        if _RAREST < chance < likeliest:
            yield _Coincidence(before, value, number, chance, value.others_near(number, _CONTROLS))


def _numbers(values: list[Value]) -> Iterator[tuple[Value, int]]:
    yield from ((value, 0) for value in values)
    filled = (value for at, value in enumerate(values) if at < _NEAREST or value.is_half)
    yield from ((value, reduce(or_, value.samples)) for value in filled)
    words = (value for value in values[:_NEAREST] if max(value.samples) >= SIGN)
    yield from product(words, (SIGN - 1, SIGN))


@dataclass
class _Runs:
    """Those of one case, which is number `key` among the samples."""

    tracer: Tracer
    case: Case
    key: int
    sites: Mapping[Place, Site]
    wanted: Sequence[_Coincidence]

    def __post_init__(self) -> None:
        self._run = cache(self._run_with)

    def fires(self, one: _Coincidence, number: int) -> bool:
        place, row, own = one.before.place, one.row_in(self.key), one.value.samples[self.key]
        is_faithful = self._trials.get((row, own)) == _NEVER_PARTED
        if (parted_at := self._trials[row, number] if is_faithful else 0) == _NEVER_PARTED:
            return False
        turned = self.tracer.place(parted_at)
        if turned in self.sites and self.sites[turned].guard in (Guard.ENDS, Guard.REFUSES):
            return turned == place
        signs, ways = self._run(row, number)
        if self.sites[place].effect is Effect.DIVISION:
            return not signs
        if signs and self.sites[place].guard is not Guard.TESTS:
            return False
        return any(at == place for at, _ in ways - self._run(row, own)[1])

    @cached_property
    def _trials(self) -> dict[tuple[int, int], int]:
        """Where a run parts with each number in each row. See native_trials.c.

        A fork may find a page wiped, or spoil a shared one. A row's own value is the control.
        """
        tracer, lasts = self.tracer, dict[tuple[int, int], int]()
        length = len(short_values.log_of(tracer, self.case))
        for one in sorted(self.wanted, key=lambda one: one.before.ends[self.key]):
            last = min(one.before.ends[self.key] + short_values.REACH, length - 1)
            numbers = one.number, one.value.samples[self.key], *one.controls
            lasts |= {(one.row_in(self.key), number): last for number in numbers}
        trials = tracer.buffer.trials(length, len(lasts))
        trials[:] = sorted((*setting, last, 0) for setting, last in lasts.items())
        order = Order(extras=Extra.TRIES_SHORT, setting=(length, len(trials)))
        if shadow.follow(tracer, self.case, order).steps != tracer.outcome(self.case).steps:
            return {}
        return {(row, number): parted_at for row, number, _, parted_at in trials.tolist()}

    def _run_with(self, row: int, number: int) -> tuple[bool, set[tuple[Place, Note]]]:
        """Whether it signs with that number in that row, and the ways that secrets then go."""
        tracer, extras = self.tracer, Extra.SETS_SHORT | Extra.LISTS_DECISIONS | Extra.TURNS_SITES
        outcome = shadow.follow(tracer, self.case, Order(extras=extras, setting=(row, number)))
        listed = tracer.stacks(Note.SECRET_FALSE, Note.SECRET_TRUE)
        ways = {(stack[0], side) for side, stack in listed}
        return outcome.signs_as(tracer.outcome(self.case)), ways
