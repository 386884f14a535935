"""Find the encoded points that a target computes from its secrets, other than A and R.

A blinded key or a child key is such a point. It may well be public, though no twin run can hold it
fixed. Random bytes encode a point once in 16 tries, so those that do under every key are one.
"""

from collections.abc import Sequence

import numpy as np

from edlab.core.curve import IDENTITY, D, L, P, decode, to_bytes, to_int
from edlab.ct.sites import shadow
from edlab.ct.sites.buffer import Extra, Pattern, Patterns, Trouble
from edlab.ct.sites.cases import Case
from edlab.ct.sites.shadow import Order
from edlab.ct.sites.tracer import Tracer
from edlab.ct.sites.twins import public_anywhere
from edlab.ct.sites.wire import Place

_SIZE, _MOST_POINTS = 32, 8
# Limbs leave many bytes empty, and an encoding hardly any.
_MOST_ZEROS = 3


def with_points(tracer: Tracer, cases: Sequence[Case], leaks: set[Place]) -> dict[Case, Patterns]:
    """Each case's public values, and the points in memory as the taint first comes to a leak."""
    shadow.follow(tracer, cases[0], Order(public_anywhere(tracer, cases[0])))
    first = next((one for one in tracer.sightings() if one.place in leaks), None)
    dumps = [_secrets_at(tracer, case, first.inner or first.place) for case in cases if first]
    shared = sorted(set.intersection(*map(set, dumps))) if dumps else []
    found = [
        address
        for is_point in (_are_edwards, _are_ristretto, _are_montgomery)
        for address in shared
        if is_point([dump[address] for dump in dumps])
    ]
    # With a scalar behind it, a point may be a signature that the target made for itself.
    behind = [address + _SIZE for address in found if address + _SIZE in shared]
    found += [
        at
        for at in behind
        if all(_may_be_public(*one, at) for one in zip(cases, dumps, strict=False))
    ]
    return {
        case: _adding(public_anywhere(tracer, case), [dump[at] for at in found[:_MOST_POINTS]])
        for case, dump in zip(cases, dumps, strict=False)
    }


def _may_be_public(case: Case, dump: dict[int, bytes], address: int) -> bool:
    """A second S for the R of a true signature gives the key away."""
    commitment, response = dump[address - _SIZE], dump[address]
    true = (keys.sign(*rest) for keys, *rest in map(case.signing, case.sequence.watched))
    is_second = any(one[:_SIZE] == commitment and one[_SIZE:] != response for one in true)
    return to_int(response) < L and not is_second


def _secrets_at(tracer: Tracer, case: Case, place: Place) -> dict[int, bytes]:
    """Each run of tainted bytes that could be an encoding, by its address."""
    order = Order(public_anywhere(tracer, case), extras=Extra.DUMPS_TAINT, focus=place)
    shadow.follow(tracer, case, order)
    if not tracer.buffer.head.trouble & Trouble.ABANDONED:
        return {}
    rows = tracer.buffer.values()
    addresses, values = rows[np.argsort(rows[:, 0])].T
    starts = np.flatnonzero(addresses[_SIZE - 1 :] - addresses[: 1 - _SIZE] == _SIZE - 1)
    data = values.astype(np.uint8).tobytes()
    runs = ((int(addresses[at]), data[at : at + _SIZE]) for at in starts)
    return {address: run for address, run in runs if run.count(0) <= _MOST_ZEROS}


def _are_edwards(encodings: list[bytes]) -> bool:
    """In the subgroup of the base point, which is the dearer test."""
    return all(map(decode, encodings)) and all(
        (point := decode(one)) and L * point == IDENTITY for one in encodings
    )


def _are_montgomery(encodings: list[bytes]) -> bool:
    """As X25519's public keys are."""
    numbers = list(map(to_int, encodings))
    ys = ((u - 1) * pow(u + 1, P - 2, P) % P for u in numbers)
    return all(u < P for u in numbers) and _are_edwards(list(map(to_bytes, ys)))


def _are_ristretto(encodings: list[bytes]) -> bool:
    """By the tests of RFC 9496, section 4.3.1, that need no square root."""
    numbers = list(map(to_int, encodings))
    squares = (-D * (1 - s * s) ** 2 - (1 + s * s) ** 2 for s in numbers)
    is_plain = all(s < P and s % 2 == 0 for s in numbers)
    return is_plain and all(pow(one, P // 2, P) == 1 for one in squares)


def _adding(patterns: Patterns, values: list[bytes]) -> Patterns:
    steps = [[*step, *map(Pattern, values, values)] for step in patterns.steps]
    return Patterns(steps, anywhere=range(len(steps[0])))
