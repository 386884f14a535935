"""Find public values in limbs that forms.py does not know, or that never stand whole in memory.

Each value that a run reads or computes is named by its instruction and by how often that has run.
One that equals the same bits of a public number under every key is a slice of that number.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edlab.core.curve import L, P, base_times, decode, to_int
from edlab.core.process import BreakdownError
from edlab.ct.sites import points, shadow
from edlab.ct.sites.buffer import Extra, Patterns
from edlab.ct.sites.cases import Case, Pair
from edlab.ct.sites.shadow import Order, Values
from edlab.ct.sites.study import SiteStudy
from edlab.ct.sites.tracer import Tracer
from edlab.ct.sites.twins import public_anywhere
from edlab.ct.sites.wire import Place

# A value's fingerprint is its low bits in each run. Chance matches one in 2^48.
_BITS, _RUNS = 6, 8
_MASK, _MODULUS, _WIDEST = (1 << _BITS) - 1, (1 << 26) - 5, 64
_MOST_EVENTS, _MOST_STEPS = 4 * 10**6, 8
# From u on Curve25519 to x on Wei25519, the form that accelerators for other curves take.
_WEIERSTRASS_SHIFT = 486662 * pow(3, -1, P)


def cleared(study: SiteStudy, witness: Pair, leaks: set[Place]) -> tuple[set[Place], set[Place]]:
    """The leaks that the taint reaches only through slices, and those only through other points."""
    tracer = study.tracer
    if tracer.events[witness[0]] > _MOST_EVENTS or len(witness[0].sequence.steps) > _MOST_STEPS:
        return set(), set()
    rng = study.case_set.context.random("ct.slices")
    cases = [*witness, *(replace(witness[0], seed=rng.randbytes(32)) for _ in range(_RUNS - 2))]
    try:
        names = _names_of_slices(tracer, cases)
        before = {at for case in witness for at in _reached(tracer, case)}
        sliced = before.difference(*(_reached_without(tracer, case, names) for case in witness))
        patterns = points.with_points(tracer, cases, leaks & (before - sliced))
        left = (_reached(tracer, case, patterns=patterns.get(case)) for case in witness)
        of_points = before.difference(*left)
    except BreakdownError:  # The native taint cannot follow this target, so its leaks stand.
        return set(), set()
    # What no taint reaches may follow the way that a tainted branch went, as in Euclid's algorithm.
    tainted = {at for at in before & study.sites.keys() if study.sites[at].witness}
    if tainted and tainted <= sliced | of_points:
        (sliced or of_points).update(leaks - before)
    return leaks & sliced, leaks & of_points


def _reached(
    tracer: Tracer, case: Case, extras: Extra = Extra.NONE, patterns: Patterns | None = None
) -> set[Place]:
    shadow.follow(tracer, case, Order(patterns or public_anywhere(tracer, case), extras=extras))
    return {one.place for one in tracer.sightings()}


def _reached_without(tracer: Tracer, case: Case, names: NDArray[Any]) -> set[Place]:
    is_slice = np.isin(_log(tracer, case).names, names)
    tracer.buffer.values()[~is_slice] = 0
    return _reached(tracer, case, Extra.CLEARS_VALUES)


def _log(tracer: Tracer, case: Case) -> Values:
    return shadow.logged_values(tracer, case, public_anywhere(tracer, case))


def _names_of_slices(tracer: Tracer, cases: Sequence[Case]) -> NDArray[Any]:
    """Low bits alone prove nothing: S and S + L share those of their top limbs."""
    names, columns = shadow.in_step(_log(tracer, case) for case in cases)
    prints, shifted = _fingerprint(columns), list(_shifted(tracer, cases))
    near = np.flatnonzero(np.isin(prints, list(map(_fingerprint, shifted))))
    matched = set(prints[near].tolist())
    slices = {
        tuple(_digest(number % 2**width) for number in numbers)
        for numbers in shifted
        if _fingerprint(numbers) in matched
        for width in range(_BITS, _WIDEST + 1)
    }
    return names[[at for at in near if tuple(column[at] for column in columns) in slices]]


def _digest(value: int) -> int:
    """As in native_values.c."""
    return value % _MODULUS << _BITS | value & _MASK


def _fingerprint(runs: Sequence[Any]) -> Any:
    return sum((values & _MASK) << _BITS * at for at, values in enumerate(runs))


def _shifted(tracer: Tracer, cases: Sequence[Case]) -> Iterator[list[int]]:
    """Each public number from each bit on, in every run. One that hardly varies is like a carry."""
    numbers = [
        [number for publics in tracer.outcome(case).publics(case) for number in _numbers(*publics)]
        for case in cases
    ]
    for alike, shift in product(zip(*numbers, strict=False), range(256)):
        shifted = [number >> shift for number in alike]
        if len({number & _MASK for number in shifted}) > 2:
            yield shifted


def _numbers(public_key: bytes, signature: bytes) -> Iterator[int]:
    """Each is given in Montgomery's form too. u is the coordinate on Curve25519.

    A check for faults may compute the two other terms of SB = R + hA straight from the secrets,
    and one for small orders 8A and 8R.
    """
    response = to_int(signature[32:])
    points = list(filter(None, map(decode, filter(None, (public_key, signature[:32])))))
    cleared = [8 * point for point in points]
    if points[1:]:
        points += [total := base_times(response), total - points[1]]
    points += cleared
    for point in points:
        x, y = point.affine()
        u = (1 + y) * pow(1 - y, P - 2, P)
        for value in (x, y, -x, x * y, y + x, y - x, u, u + _WEIERSTRASS_SHIFT):
            yield from (value % P, (value << 256) % P)
    yield from (response, -response % L, (response << 256) % L)
