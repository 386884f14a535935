"""Is a branch that always went one way a guard: one whose other side can give no signature?

Forcing the branch cannot show that alone. It leaves the data wrong, so a slow path that checks its
input would abort too. So the other side is read from the control-flow graph, and the forced run
only confirms it. One that returns or throws is left to refusals.py.
"""

from functools import cache, partial

from edlab.core.process import BreakdownError
from edlab.ct.sites import code, forms, runtime, shadow
from edlab.ct.sites.evidence import Effect, Guard, Site, SiteKind
from edlab.ct.sites.refusals import Refusals
from edlab.ct.sites.study import SiteStudy
from edlab.ct.sites.tracer import Tracer
from edlab.ct.sites.wire import Place

_COMPARISONS = ("memcmp", "bcmp", "__memcmpeq")
_MOST_DOUBTED = 64
_NOT_TRIED = f"the lab stopped looking for guards once {_MOST_DOUBTED} sites were unresolved"


def find(study: SiteStudy) -> None:
    """Mark the guards among the tainted branches, and calls of the runtime, that never varied.

    Where the taint has spread to thousands of places, the first few that are none decide the check.
    """
    tracer, refusals = study.tracer, Refusals(study.tracer, study.cases)
    doubted = 0
    for place, site in study.sites.items():
        if site.guard or site.differs_in or site.twin_differs_in or not site.tainted:
            continue
        if doubted >= _MOST_DOUBTED and not study.sites.may_be_accepted:
            site.obstacle = site.obstacle or _NOT_TRIED
        elif not site.sighting.inner and site.effects == {Effect.BRANCH}:
            site.guard = _guard_at(refusals, place, site)
        elif site.sighting.inner and (test := _test_of_equality(tracer, place)):
            # It stops early only at a difference, so that must give no signature.
            guard, site.test = _guard_at(refusals, test, site), test
            site.guard = None if guard is Guard.TESTS else guard
        elif site.effects == {Effect.BRANCH} and len(site.instructions) == 1:
            (site.test,) = site.instructions  # In a helper that traps, as those of -ftrapv do.
            side = tracer.untaken_side(site.test)
            if side and refusals.graph.never_returns(side):
                site.guard = _guard_at(refusals, site.test, site)
        doubted += site.sort()[0] is SiteKind.UNRESOLVED


def doubt_corrections(study: SiteStudy) -> None:
    """A value that equals a public one in every run is not yet that, if a branch can change it."""
    tracer, turned_by_carries = study.tracer, cache(study.twins.turned_by_carries)
    of_encodings = cache(partial(_of_encoded_points, study))
    for place, site in study.sites.items():
        if site.tainted and site.sort()[0] is SiteKind.PUBLIC and tracer.untaken_side(place):
            forced = tracer.force(place)
            is_altered = forced and forced.was_altered and place not in of_encodings()
            if is_altered or place in turned_by_carries(tracer.first_runs[place]):
                site.tainted_after_declassifying = None
                site.obstacle = "no input took its other side, which may be a rare correction"


def _of_encoded_points(study: SiteStudy) -> set[Place]:
    """What only the encodings of A and R taint. Beside its sign, y has no room to be unreduced."""
    tracer, cases, points = study.tracer, study.cases, (forms.KEY, forms.COMMITMENT)
    if tracer.engine.is_emulated:
        return set()
    stores = {
        case: [one for one in study.twins.stores(case.sequence) if one.number in points]
        for case in cases
    }
    try:
        return shadow.run(tracer, cases).places - shadow.run(tracer, cases, stores).places
    except BreakdownError:
        return set()


def _test_of_equality(tracer: Tracer, call: Place) -> Place | None:
    """The branch on what `memcmp` returns, if it has always found its operands equal."""
    if runtime.callee(call, tracer.engine.paths) not in _COMPARISONS:
        return None
    test = code.test_of_result(call)
    if not test or test.mnemonic not in ("je", "jne"):
        return None
    place, unequal = Place(call.module, test.address), test.successors[test.mnemonic == "jne"]
    return place if tracer.untaken_side(place) == Place(call.module, unequal) else None


def _guard_at(refusals: Refusals, place: Place, site: Site) -> Guard | None:
    tracer, graph = refusals.tracer, refusals.graph
    if (side := tracer.untaken_side(place)) is None:
        return None
    if graph.never_returns(side) and graph.is_seen_to_end(place):
        return Guard.ENDS
    if site.tainted_after_declassifying is False:
        return None
    if graph.only_tests(side) and not graph.never_returns(side):
        return Guard.TESTS  # Forced, it may pass the next test.
    return refusals.guard_at(place)
