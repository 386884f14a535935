"""Have the native taint watch further calls, which may bring a secret to code that has run before.

Memcheck's scouts miss the code that only the real processor runs, and floating point. They also
miss a public site, since A, R or S taints it in every call.
"""

from collections.abc import Collection, Sequence

from edlab.ct.sites import code, runtime, sequences, shadow, thresholds
from edlab.ct.sites.buffer import Source, Store
from edlab.ct.sites.cases import Case
from edlab.ct.sites.evidence import SiteKind
from edlab.ct.sites.gates import Doubt
from edlab.ct.sites.harness import checked
from edlab.ct.sites.sequences import MAX_WATCHED_STEPS, Call
from edlab.ct.sites.shadow import Order
from edlab.ct.sites.study import SiteStudy
from edlab.ct.sites.twins import public_patterns
from edlab.ct.sites.wire import Place


def run(study: SiteStudy, steered: Collection[Place], scouts: Sequence[Case]) -> list[Doubt]:
    """Take on each case that taints a new place. Only a wrong key may abort, which gives doubts.

    `steered` has the places that a length steers, and `scouts` the cases that memcheck watched.
    """
    tracer, doubts = study.tracer, list[Doubt]()
    public = {at for at, site in study.sites.items() if site.sort()[0] is SiteKind.PUBLIC}
    stores = set[Store]().union(*map(study.twins.stores, study.pairs))
    judged = study.sites.keys() - public
    for case in _cases(study, steered, scouts, public):
        is_whole = case.sequence is not sequences.WRONG_KEY or tracer.probe(case, ()).ending is None
        patterns = public_patterns(case, tracer.outcome(case), stores) if is_whole else None
        outcome = shadow.follow(tracer, case, Order(patterns))
        found = [one for one in tracer.sightings() if runtime.is_targets(one.place)]
        if not is_whole:
            new = (one for one in found if one.place not in study.sites)
            doubts += [Doubt(one.place, Source.SECRETS, one) for one in new]
            continue
        checked(case, outcome)
        if reached := {one.place for one in found} - judged:
            judged |= reached
            study.take_on(case.sequence, is_swept=True)
    return doubts


def _cases(
    study: SiteStudy, steered: Collection[Place], scouts: Sequence[Case], public: set[Place]
) -> list[Case]:
    """Memcheck's are all repeated if a length steers a function near a public site."""
    case_set = study.case_set
    stacks = ((at, *study.sites[at].sighting.callers[:1]) for at in public)
    near = {code.function_around(at) for stack in stacks for at in stack}
    is_near = not near.isdisjoint(map(code.function_around, steered))
    again = [one for one in scouts if is_near and len(one.sequence.steps) <= MAX_WATCHED_STEPS]
    more = [sequences.SPREAD, *sequences.at_edges(thresholds.lengths(steered))] if scouts else []
    more += [sequences.WATCHED_INTERLUDES] * bool(scouts)
    more += [sequences.WRONG_KEY] * (Call.SIGN_WITH_KEY in case_set.calls)
    return [*map(case_set.case, more), *again]
