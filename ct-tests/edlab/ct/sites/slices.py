"""Find public values in limbs that forms.py does not know, or that never stand whole in memory.

Each value that a run reads or computes is named by its instruction and by how often that has run.
One whose low bits equal the same bits of a public number under every key is a slice of that number.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edlab.core.curve import L, P, decode, to_int
from edlab.core.process import BreakdownError
from edlab.ct.sites import shadow
from edlab.ct.sites.buffer import Extra
from edlab.ct.sites.cases import Case, Pair
from edlab.ct.sites.shadow import Order
from edlab.ct.sites.study import SiteStudy
from edlab.ct.sites.tracer import Tracer
from edlab.ct.sites.twins import public_anywhere
from edlab.ct.sites.wire import Place

# A value's fingerprint is so many bits from each of so many runs. Chance matches none in 2^48.
_BITS, _RUNS = 6, 8
_MASK = (1 << _BITS) - 1
_MOST_EVENTS, _MOST_STEPS = 4 * 10**6, 8


def cleared(study: SiteStudy, witness: Pair) -> set[Place]:
    """What the taint reaches in a witness's cases, but not once the slices have lost theirs."""
    tracer = study.tracer
    if tracer.events[witness[0]] > _MOST_EVENTS or len(witness[0].sequence.steps) > _MOST_STEPS:
        return set()
    rng = study.case_set.context.random("ct.slices")
    cases = [*witness, *(replace(witness[0], seed=rng.randbytes(32)) for _ in range(_RUNS - 2))]
    try:
        names = _names_of_slices(tracer, cases)
        before = {place for case in witness for place in _reached(tracer, case, Extra.NONE)}
        return before.difference(*(_reached_without(tracer, case, names) for case in witness))
    except BreakdownError:  # The native taint cannot follow this target, so its leaks stand.
        return set()


def _reached(tracer: Tracer, case: Case, extras: Extra) -> set[Place]:
    shadow.follow(tracer, case, Order(public_anywhere(tracer, case), extras=extras))
    return {one.place for one in tracer.sightings()}


def _reached_without(tracer: Tracer, case: Case, names: NDArray[Any]) -> set[Place]:
    is_slice = np.isin(_log(tracer, case)[0], names)
    tracer.buffer.values()[~is_slice] = 0
    return _reached(tracer, case, Extra.CLEARS_VALUES)


def _log(tracer: Tracer, case: Case) -> tuple[NDArray[Any], NDArray[Any]]:
    """The name and the low bits of each value, in the order of the run."""
    _reached(tracer, case, Extra.LOGS_VALUES)
    instructions, values = tracer.buffer.values().astype(np.int64).T
    order, counts = np.argsort(instructions, kind="stable"), np.bincount(instructions)
    passes = np.empty_like(order)
    passes[order] = np.arange(len(order)) - np.repeat(np.cumsum(counts) - counts, counts)
    return instructions << 32 | passes, values & _MASK


def _names_of_slices(tracer: Tracer, cases: Sequence[Case]) -> NDArray[Any]:
    names, prints = _log(tracer, cases[0])
    for case in cases[1:]:
        others, bits = _log(tracer, case)
        names, here, there = np.intersect1d(names, others, assume_unique=True, return_indices=True)
        prints = prints[here] << _BITS | bits[there]
    return names[np.isin(prints, list(_fingerprints(tracer, cases)))]


def _fingerprints(tracer: Tracer, cases: Sequence[Case]) -> Iterator[int]:
    """A slice that hardly varies would match a carry as well."""
    numbers = [
        [number for publics in tracer.outcome(case).publics(case) for number in _numbers(*publics)]
        for case in cases
    ]
    for alike in zip(*numbers, strict=False):
        for shift in range(256):
            slices = [number >> shift & _MASK for number in alike]
            if len(set(slices)) > 2:
                yield sum(bits << _BITS * at for at, bits in enumerate(reversed(slices)))


def _numbers(public_key: bytes, signature: bytes) -> Iterator[int]:
    """Each is given in Montgomery's form too. u is the coordinate on Curve25519."""
    for point in filter(None, map(decode, filter(None, (public_key, signature[:32])))):
        x, y = point.affine()
        u = (1 + y) * pow(1 - y, P - 2, P)
        for value in (x, y, -x, x * y, y + x, y - x, u):
            yield from (value % P, (value << 256) % P)
    response = to_int(signature[32:])
    yield from (response, -response % L, (response << 256) % L)
