"""Have the native taint watch further calls, which may bring a secret to code that has run before.

Memcheck's scouts miss the code that only the real processor runs, and floating point. They also
miss a public site, since A, R or S taints it in every call.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import product

from edlab.ct.sites import (
    code,
    failures,
    forms,
    handlers,
    interruptions,
    runtime,
    self_tests,
    sequences,
    shadow,
    thresholds,
)
from edlab.ct.sites.buffer import Store
from edlab.ct.sites.cases import Case
from edlab.ct.sites.evidence import Sighting, SiteKind
from edlab.ct.sites.gates import Doubt
from edlab.ct.sites.harness import checked
from edlab.ct.sites.shadow import Order
from edlab.ct.sites.steps import MAX_WATCHED_STEPS, Call, CallSequence
from edlab.ct.sites.study import SiteStudy
from edlab.ct.sites.twins import public_anywhere, public_patterns, with_public
from edlab.ct.sites.wire import Place

# What one run of many lengths may come to, in the blocks and accesses of a trace.
_SCOUTED_EVENTS = 10**8
_FILLS = {"zeros": b"\0", "ones": b"\xff"}


def run(
    study: SiteStudy, steered: Collection[Place], scouts: Sequence[Case], *, is_alone: bool = False
) -> list[Doubt]:
    """Take on each case that taints a new place. One that may end the process gives doubts.

    `steered` has the places that a length steers, and `scouts` the cases for memcheck. Those are
    repeated if a length steers a function near a public site, or if the native taint `is_alone`.
    """
    tracer, doubts = study.tracer, list[Doubt]()
    public = {at for at, site in study.sites.items() if site.sort()[0] is SiteKind.PUBLIC}
    judged = study.sites.keys() & tracer.first_runs.keys() - public
    again = [one for one in scouts if len(one.sequence.steps) <= MAX_WATCHED_STEPS]
    if not is_alone:
        again = [one for one in again if not sequences.has_sized_batch(one.sequence)]
        again *= _steers_near(study, steered, public)
    for case in (*_cases(study, steered, has_scouts=bool(scouts)), *again):
        may_end = any(step.may_end for step in case.sequence.steps)
        if may_end and tracer.probe(case, ()).ending is not None:
            usual = study.case_set.case(sequences.going_on(case.sequence))
            shadow.follow(tracer, case, Order(public_anywhere(tracer, usual)))
            new = (one for one in _sightings(study) if one.place not in judged)
            if case.sequence.runs_handlers:
                study.ending[case] = tracer.outcome(usual)
            when = f"in these calls, which then end the process: {case.sequence}"
            doubts += [Doubt(one.place, None, one, when) for one in new]
        elif reached := _reached(study, case) - judged:
            judged |= reached
            study.take_on(case.sequence, is_swept=True)
    if scouts:
        doubts += interruptions.doubts(study, judged | {one.place for one in doubts})
    if public:
        doubts += (*_at_extreme_publics(study, public), *_on_own_signature(study))
    return doubts


def signing_nothing(study: SiteStudy) -> list[CallSequence]:
    """The plainest way to each such call, and to each event's handlers, that has been scouted."""
    usual = sequences.WATCHED_INTERLUDES[0]
    is_scouted = any(case.sequence is usual for case in study.scouted)
    return [*[usual] * is_scouted, *handlers.plainest(study.scouted)]


def _on_own_signature(study: SiteStudy) -> Iterator[Doubt]:
    """One that the load never verifies is no self-test. It may be the seed of another key."""
    tracer, case = study.tracer, study.case_set.base
    if case.self_test is None or self_tests.is_verified(tracer, case):
        return
    shadow.follow(tracer, case, Order(public_anywhere(tracer, case)))
    usual = {one.place for one in _sightings(study)}
    patterns = public_anywhere(tracer, replace(case, self_test=None), tracer.outcome(case))
    checked(case, shadow.follow(tracer, case, Order(patterns)))
    when = "if the signature that a load makes for itself, and does not verify, is kept as one"
    yield from (
        Doubt(one.place, None, one, when) for one in _sightings(study) if one.place not in usual
    )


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
    """The harness has the blame for what a handler calls last, since that leaves no frame."""
    found = study.tracer.sightings()
    return [one for one in found if one.inner or runtime.is_targets(one.place)]


def _reached(study: SiteStudy, case: Case) -> set[Place]:
    """To find where public values are stored is slow, and most targets have no use for it."""
    tracer = study.tracer
    if not study.sites:
        study.scouted[case] = checked(case, shadow.follow(tracer, case, Order()))
        if not _sightings(study):
            return set()
    stores = set[Store]().union(*map(study.twins.stores, study.pairs))
    patterns = public_patterns(case, tracer.outcome(case), stores)
    study.scouted[case] = checked(case, shadow.follow(tracer, case, Order(patterns)))
    return {one.place for one in _sightings(study)}


def _steers_near(study: SiteStudy, steered: Collection[Place], public: set[Place]) -> bool:
    stacks = ((at, *study.sites[at].sighting.callers[:1]) for at in public)
    near = {code.function_around(at) for stack in stacks for at in stack}
    return not near.isdisjoint(map(code.function_around, steered))


def _cases(study: SiteStudy, steered: Collection[Place], *, has_scouts: bool) -> list[Case]:
    case_set, more = study.case_set, list[CallSequence]()
    if has_scouts:
        edges = sequences.at_edges(thresholds.lengths(steered))
        most = max(_SCOUTED_EVENTS // study.tracer.events[case_set.base], 2)
        for one in (sequences.SPREAD, *edges, *sequences.in_pairs(case_set.calls)):
            more.append(one if len(one.steps) <= most else CallSequence(one.steps[:most]))
        failing = list(failures.to_watch(study))
        more += (*sequences.WATCHED_INTERLUDES, *handlers.to_watch(study, failures.starts(failing)))
        more += failing
    if Call.SIGN_WITH_KEY in case_set.calls:
        more.append(sequences.WRONG_KEY)
        if has_scouts and handlers.goes_on(study, sequences.WRONG_KEY):
            more.append(sequences.AFTER_A_WRONG_KEY)
    return list(map(case_set.case, more))
