"""Have the native taint watch further calls, which may bring a secret to code that has run before.

Memcheck's scouts miss the code that only the real processor runs, and floating point. They also
miss a public site, since A, R or S taints it in every call.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import product

from edlab.ct.sites import code, forms, runtime, sequences, shadow, thresholds
from edlab.ct.sites.buffer import Store
from edlab.ct.sites.cases import Case
from edlab.ct.sites.evidence import Sighting, SiteKind
from edlab.ct.sites.gates import Doubt
from edlab.ct.sites.harness import checked
from edlab.ct.sites.shadow import Order
from edlab.ct.sites.steps import MAX_WATCHED_STEPS, Call, CallSequence
from edlab.ct.sites.study import SiteStudy
from edlab.ct.sites.twins import public_patterns, with_public
from edlab.ct.sites.wire import Place

# What one run of many lengths may come to, in the blocks and accesses of a trace.
_SCOUTED_EVENTS = 10**8
_FILLS = {"zeros": b"\0", "ones": b"\xff"}
_BEFORE_AN_END = "in a call that then ends the process"


def run(study: SiteStudy, steered: Collection[Place], scouts: Sequence[Case]) -> list[Doubt]:
    """Take on each case that taints a new place. Only a wrong key may abort, which gives doubts.

    `steered` has the places that a length steers, and `scouts` the cases that memcheck watched.
    """
    tracer, doubts = study.tracer, list[Doubt]()
    public = {at for at, site in study.sites.items() if site.sort()[0] is SiteKind.PUBLIC}
    judged = study.sites.keys() - public
    for case in _cases(study, steered, scouts, public):
        if case.sequence is sequences.WRONG_KEY and tracer.probe(case, ()).ending is not None:
            shadow.follow(tracer, case, Order())
            new = (one for one in _sightings(study) if one.place not in study.sites)
            doubts += [Doubt(one.place, None, one, _BEFORE_AN_END) for one in new]
        elif reached := _reached(study, case) - judged:
            judged |= reached
            study.take_on(case.sequence, is_swept=True)
    return [*doubts, *(_at_extreme_publics(study, public) if public else ())]


def _at_extreme_publics(study: SiteStudy, public: set[Place]) -> Iterator[Doubt]:
    """A pointer or a count that follows A, R or S may come to a secret only at its rarest values.

    A run with other results than those foreseen has public values that would look like secrets.
    """
    tracer, case = study.tracer, study.case_set.base
    stores = study.twins.stores(case.sequence)
    for number, (name, fill) in product(forms.ENCODINGS, _FILLS.items()):
        patterns, results = with_public(case, tracer.outcome(case), number, fill * 32)
        outcome = shadow.follow(tracer, case, Order(patterns._replace(stores=stores)))
        if outcome.results(case) != results:
            study.left_out["extreme values of A, R or S that the signer would not take"] += 1
            continue
        for one in _sightings(study):
            if one.place in public:
                yield Doubt(one.place, None, one, f"once {'ARS'[number]} is made all {name}")


def _sightings(study: SiteStudy) -> list[Sighting]:
    return [one for one in study.tracer.sightings() if runtime.is_targets(one.place)]


def _reached(study: SiteStudy, case: Case) -> set[Place]:
    """To find where public values are stored is slow, and most targets have no use for it."""
    tracer = study.tracer
    if not study.sites:
        checked(case, shadow.follow(tracer, case, Order()))
        if not _sightings(study):
            return set()
    stores = set[Store]().union(*map(study.twins.stores, study.pairs))
    patterns = public_patterns(case, tracer.outcome(case), stores)
    checked(case, shadow.follow(tracer, case, Order(patterns)))
    return {one.place for one in _sightings(study)}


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
    more += sequences.in_pairs(case_set.calls) if scouts else []
    most = max(_SCOUTED_EVENTS // study.tracer.events[case_set.base], 2)
    more = [one if len(one.steps) <= most else CallSequence(one.steps[:most]) for one in more]
    more += sequences.WATCHED_INTERLUDES * bool(scouts)
    more += [sequences.WRONG_KEY] * (Call.SIGN_WITH_KEY in case_set.calls)
    return [*map(case_set.case, more), *again]
