"""Does a guard fire when a short value, such as a checksum, happens to be zero?

Such a value cannot be chosen as the extremes are. So the lab logs the tainted values that come just
before the guard, under many keys, and reckons from their bits how likely each is to be zero, or to
equal what it is compared with. That is 2^-32 for a checksum, and nothing for the OR of a whole
secret's words. Where it is rare but will happen, the value is made so in a run.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, reduce
from operator import or_
from typing import NamedTuple

import numpy as np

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
_NOT_SHORT = 1 << 31  # As in native_values.c.
_FIRED = (
    "it went the other way once a short value before it was made what it will be for about one "
    "key in 2^{bits:.0f}"
)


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


def doubt_guards(study: SiteStudy) -> None:
    """A public branch or division that leaves no signature for a rare value is doubted too."""
    tracer, rng = study.tracer, study.case_set.context.random("ct.coincidences")
    sites = {site.test or at: site for at, site in study.sites.items() if _may_fire(tracer, site)}
    seeds = [rng.randbytes(32) for _ in range(_KEYS - 1)]
    for case in dict.fromkeys(tracer.first_runs[place] for place in sites):
        places = [place for place in sites if tracer.first_runs[place] == case]
        cases = [case, *(replace(case, seed=seed) for seed in seeds)]
        try:
            for place, values in _values(tracer, cases, places).items():
                if chance := _chance_to_fire(tracer, case, place, sites[place], values):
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
) -> dict[Place, list[_Value]]:
    """The last before each place that are short in every case and vary, the nearest first."""
    found: dict[Place, dict[int, _Value]] = {}
    for number, case in enumerate(cases):
        checked(case, shadow.follow(tracer, case, Order(extras=Extra.LOGS_SHORT)))
        log = tracer.buffer.values()
        for place in places:
            end = int(np.argmax(log[:, 0] == 2 * tracer.index(place) | _NOT_SHORT))
            rows = {back: log[end - back].tolist() for back in range(1, min(end, _REACH) + 1)}
            if not (number or end):
                raise BreakdownError("logged nothing there")
            if not number:
                found[place] = {
                    back: _Value(end - back, name, [])
                    for back, (name, _) in rows.items()
                    if name < _NOT_SHORT
                }
            for back, value in list(found[place].items()):
                name, sample = rows.get(back, (0, 0))
                value.samples.append(sample)
                is_dull = number == _FIRST_KEYS and value.varying_bits < _FEWEST_VARYING
                if name != value.name or is_dull:
                    del found[place][back]
        if not any(found.values()):
            break
    return {place: list(values.values())[:_MOST_VALUES] for place, values in found.items()}


def _chance_to_fire(
    tracer: Tracer, case: Case, place: Place, site: Site, values: list[_Value]
) -> float:
    """Other keys' values are the control: a check for faults fires at any change."""

    @cache
    def run(row: int, number: int) -> tuple[bool, set[Note]]:
        extras = Extra.SETS_SHORT | Extra.LISTS_DECISIONS | Extra.TURNS_SITES
        outcome = shadow.follow(tracer, case, Order(extras=extras, setting=(row, number)))
        listed = tracer.stacks(Note.SECRET_FALSE, Note.SECRET_TRUE)
        return outcome.signs_as(tracer.outcome(case)), {s for s, at in listed if at[0] == place}

    def fires(value: _Value, number: int) -> bool:
        signs, sides = run(value.row, number)
        if site.effect is Effect.DIVISION:
            return not signs
        is_turned = bool(sides - run(value.row, value.samples[0])[1])
        return is_turned and (site.guard is Guard.TESTS or not signs)

    for value, number in _coincidences(place, values):
        chance = value.chance_of(number)
        if _RAREST < chance < _LIKELIEST and fires(value, number):
            others = [one for one in dict.fromkeys(value.samples) if one != value.samples[0]]
            if not any(fires(value, other) for other in others[:_CONTROLS]):
                return chance
    return 0


def _coincidences(place: Place, values: list[_Value]) -> Iterator[tuple[_Value, int]]:
    yield from ((value, 0) for value in values)
    if (one := code.instruction_at(place)) and one.mnemonic in ("je", "jne"):
        last = values[:_COMPARED]
        numbers = {*(value.samples[0] for value in last), *code.constants_before(place)}
        for number in sorted(number % 2**_BITS for number in numbers):
            yield from ((value, number) for value in last if number != value.samples[0])
