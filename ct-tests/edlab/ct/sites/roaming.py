"""Find code to which another length or a later call could bring a secret, with no decision taken.

An index into a ring, or a count of bytes, may come to a secret that lies beside the usual data. No
sweep can try each. So the native taint is started from each read that roams: one of what an earlier
call left in a block of memory that holds a secret too, at a place that changes with the length or
from call to call. What the same call has written counts within 64 bytes of a secret. It is also
started from what a pointer leads to, if that is picked from a table which has a pointer to a secret
too, and from a read that moves along a linked list towards a secret.
"""

import re
from collections.abc import Iterator, Sequence

from edlab.binary.flow import Flow
from edlab.core.process import BreakdownError
from edlab.ct.sites import code, runtime, sequences, shadow
from edlab.ct.sites.buffer import (
    IS_STEERED,
    MAY_ROAM,
    PICKS_POINTER,
    ROAMS_NEAR_SECRET,
    Extra,
    Source,
)
from edlab.ct.sites.cases import Case
from edlab.ct.sites.evidence import Effect, Sighting, SiteKind
from edlab.ct.sites.gates import Doubt, Gate
from edlab.ct.sites.shadow import Order, Turn
from edlab.ct.sites.study import SiteStudy
from edlab.ct.sites.tracer import Tracer
from edlab.ct.sites.twins import public_with_challenges
from edlab.ct.sites.wire import Place

# The C library copies with these. Its other reads are of its own tables, such as the allocator's.
_COPIES = re.compile(r"v?mov(dq[au]\d*|[au]ps)|rep movs.")
_SOURCES = (Source.POSITION, Source.MESSAGE, Source.SECRETS)
_MOST_FORCED = 8


def find(study: SiteStudy, counted: Sequence[Gate] = ()) -> tuple[list[Doubt], set[Place]]:
    """With the places that a length, a counter or the clock steers, and their callers.

    What moves on only once in many calls does so in each, once the `counted` gates are forced.
    """
    tracer, case_set = study.tracer, study.case_set
    doubts, places = [], set[Place]()
    public = {at for at, site in study.sites.items() if site.sort()[0] is SiteKind.PUBLIC}
    sources = _SOURCES if study.sites else _SOURCES[:-1]
    steady = case_set.case(sequences.steady([]))
    runs = [(case_set.case(sequences.growing(call)), Order()) for call in case_set.calls]
    runs += [(steady, Order())]
    runs += [(steady, Order(turns=[Turn(gate.stack)])) for gate in counted[:_MOST_FORCED]]
    study.left_out["the search for reads that roam behind some gates"] = len(counted[_MOST_FORCED:])
    for case, order in runs:
        steered = {one: _sightings(tracer, case, order._replace(source=one)) for one in sources}
        places.update(
            at for one in steered[Source.POSITION] for at in (one.place, *one.callers[:1])
        )
        for source in (Source.POSITION, Source.MESSAGE):
            picks = (one.place for one in steered[source] if _picks_function(one))
            doubts += [Doubt(place, source) for place in picks if place not in study.sites]
        for one in _reached_by_roamers(tracer, case, order._replace(flags=_flags(tracer, steered))):
            if one.place in public or one.place not in study.sites:
                doubts.append(Doubt(one.place, Source.ROAMING, one))
    return doubts, places


def _sightings(tracer: Tracer, case: Case, order: Order) -> list[Sighting]:
    """A gate that cannot be seen through is doubted in gates.py."""
    try:
        shadow.follow(tracer, case, order)
    except BreakdownError:
        if not (order.turns and tracer.buffer.head.trouble):
            raise
    return [one for one in tracer.sightings() if runtime.is_targets(one.place)]


def _picks_function(one: Sighting) -> bool:
    """Its table may hold others. Those of a switch can be listed, and get detours."""
    jump = code.instruction_at(one.place)
    if one.inner or one.effect is not Effect.BRANCH or not jump:
        return False
    return jump.flow is Flow.CALL or (jump.flow is Flow.JUMP and not code.switch_cases(one.place))


def _reached_by_roamers(tracer: Tracer, case: Case, order: Order) -> list[Sighting]:
    """A hash's buffer roams. Had a secret come into the challenge so, no signature would hold."""
    order = order._replace(patterns=public_with_challenges(tracer, case))
    _sightings(tracer, case, order._replace(extras=Extra.FINDS_ROAMERS))
    near, picks, steered = map(
        tracer.buffer.with_flag, (ROAMS_NEAR_SECRET, PICKS_POINTER, IS_STEERED)
    )
    if not (near or picks):
        return []
    flags = {MAY_ROAM: near, PICKS_POINTER: picks, IS_STEERED: steered}
    return _sightings(tracer, case, order._replace(source=Source.ROAMING, flags=flags))


def _flags(tracer: Tracer, steered: dict[Source, list[Sighting]]) -> dict[int, list[int]]:
    """A table that data indexes is read all over, whatever the call."""
    position, message, secrets = (set(_addresses(steered.get(source, []))) for source in _SOURCES)
    indices = {tracer.place(at): at for at in range(1, len(tracer.buffer.instructions))}
    own = {at for at in indices if runtime.is_targets(at)}
    others = code.instructions(at for at in indices if runtime.is_library(at.module))
    copies = {
        Place(module, one.address)
        for module, one in others
        if module.name == runtime.ENGINE or _COPIES.fullmatch(one.mnemonic)
    }
    return {
        MAY_ROAM: [indices[at] for at in (own | copies) - message - secrets],
        IS_STEERED: [indices[at] for at in own & (position | message) if not _is_in_copy(at)],
    }


def _is_in_copy(place: Place) -> bool:
    """A target's own `memcpy` is steered for some of its callers, and copies all else too."""
    return bool(re.search(r"mem(cpy|move)", code.function_name(place)))


def _addresses(sightings: list[Sighting]) -> Iterator[Place]:
    return (one.inner or one.place for one in sightings if one.effect is Effect.ADDRESS)
