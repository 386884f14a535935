"""Is a branch that always went one way a guard: one whose other side can give no signature?

Forcing the branch cannot show that alone. It leaves the data wrong, so a slow path that checks its
input would abort too. So the other side is read from the control-flow graph, and the forced run
only confirms it. One that returns or throws is left to refusals.py.
"""

import re
from functools import cache

from edlab.binary import flow
from edlab.binary.flow import Flow, Instruction
from edlab.ct.sites import code, runtime
from edlab.ct.sites.evidence import Effect, Guard, Site, SiteKind, Sites
from edlab.ct.sites.refusals import Refusals
from edlab.ct.sites.study import SiteStudy
from edlab.ct.sites.tracer import Tracer
from edlab.ct.sites.twins import Twins
from edlab.ct.sites.wire import Place

_NEVER_RETURN = re.compile(
    r"abort|_?exit|_Exit|quick_exit|v?errx?|__assert(_fail|_perror_fail)?|__(stack_)?chk_fail"
)
# These do not return either, but the program goes on elsewhere.
_UNWIND = re.compile(r"\w*longjmp\w*|__cxa_(re)?throw|_Unwind_\w+|_ZSt\d+__throw\w+|\w+context")
_IS_CAUGHT = re.compile(r"longjmp|etcontext|__cxa_(re)?throw|rust_panic_cleanup|gorecover")
_COMPARISONS = ("memcmp", "bcmp", "__memcmpeq")
_MOST_INSTRUCTIONS, _MOST_CALLS, _MOST_DECISIONS, _LONGEST_TEST = 400, 4, 8, 24
# What may stand between a passed test and the usual code: no arithmetic, which could be a repair.
_TIDYING = re.compile(
    r"(nop|endbr|pop|leave|vzeroupper|ldp).*|(add|lea) r?sp,.*|xor (\w+), \3|mov\w* \w+, [^\[]+"
)
_STORE = re.compile(r"(?!cmp|test|bt |nop)\w+ [^,]*\[.*|(st[rpmu]|rep|syscall|svc).*")


def find(study: SiteStudy) -> None:
    """Mark the guards among the tainted branches, and calls of the runtime, that never varied."""
    tracer, refusals = study.tracer, Refusals(study.tracer, study.cases)
    for place, site in study.sites.items():
        if site.guard or site.differs_in or site.twin_differs_in or not site.tainted:
            continue
        if not site.sighting.inner and site.effects == {Effect.BRANCH}:
            site.guard = _guard_at(refusals, place, site)
        elif site.sighting.inner and (test := _test_of_equality(tracer, place)):
            # It stops early only at a difference, so that must give no signature.
            guard, site.test = _guard_at(refusals, test, site), test
            site.guard = None if guard is Guard.TESTS else guard
        elif site.effects == {Effect.BRANCH} and len(site.instructions) == 1:
            (site.test,) = site.instructions  # In a helper that traps, as those of -ftrapv do.
            side = tracer.untaken_side(site.test)
            if side and Graph(tracer).never_returns(side):
                site.guard = _guard_at(refusals, site.test, site)


def doubt_corrections(tracer: Tracer, twins: Twins, sites: Sites) -> None:
    """A value that equals a public one in every run is not yet that, if a branch can change it."""
    turned_by_carries = cache(twins.turned_by_carries)
    for place, site in sites.items():
        if site.tainted and site.sort()[0] is SiteKind.PUBLIC and tracer.untaken_side(place):
            forced = tracer.force(place)
            is_altered = forced and forced.was_altered
            if is_altered or place in turned_by_carries(tracer.first_runs[place]):
                site.tainted_after_declassifying = None
                site.obstacle = "no input took its other side, which may be a rare correction"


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
    tracer = refusals.tracer
    if (side := tracer.untaken_side(place)) is None:
        return None
    graph = Graph(tracer)
    if graph.never_returns(side) and _is_seen_to_end(tracer, place):
        return Guard.ENDS
    if site.tainted_after_declassifying is False:
        return None
    if graph.only_tests(side, _MOST_DECISIONS) and not graph.never_returns(side):
        return Guard.TESTS  # Forced, it may pass the next test.
    return refusals.guard_at(place)


def _is_seen_to_end(tracer: Tracer, place: Place) -> bool:
    """A function that never returns may still hand over to one that goes on."""
    forced = tracer.force(place)
    if not forced or forced.ending is None or not runtime.is_deliberate(forced.ending):
        return False
    return not any(_IS_CAUGHT.search(code.function_name(at)) for at in set(forced.path))


class Graph:
    """The code that has not run yet, as the control-flow graph shows it."""

    def __init__(self, tracer: Tracer) -> None:
        self._usual, self._modules = tracer.first_runs, tracer.engine.paths
        self.never_returns = cache(self._never_returns)

    def _never_returns(self, start: Place, depth: int = _MOST_CALLS) -> bool:
        """Whether no path from here returns or joins code that has run, and some path stops."""
        waiting, seen, stops = [start], set(), False
        while waiting:
            if (at := waiting.pop()) in seen:
                continue
            seen.add(at)
            one = code.instruction_at(at)
            if not one or at in self._usual or len(seen) > _MOST_INSTRUCTIONS:
                return False
            if one.flow is Flow.CALL and _UNWIND.fullmatch(self._name_called(at)):
                return False
            if one.flow is Flow.TRAP or self._leaves_for_good(at, one, depth):
                stops = True
            elif not one.successors:
                return False
            else:
                waiting += [at._replace(offset=offset) for offset in one.successors]
        return stops

    def only_tests(self, start: Place, decisions: int) -> bool:
        """Whether it comes to a decision without a store or a call, as in `assert(a || b)`.

        One side must lead towards the end of the process, and the other there too or straight on.
        """
        at = start
        for _ in range(_LONGEST_TEST if decisions else 0):
            one = code.instruction_at(at)
            if not one or at in self._usual or _STORE.fullmatch(_text(one)):
                break
            sides = [at._replace(offset=offset) for offset in one.successors]
            if one.flow is Flow.BRANCH:
                others = [
                    side
                    for side in sides
                    if not (self.never_returns(side) or self.only_tests(side, decisions - 1))
                ]
                return len(others) < len(sides) and all(map(self._goes_straight_on, others))
            if one.flow not in (Flow.ON, Flow.JUMP) or not sides:
                break
            (at,) = sides
        return False

    def _goes_straight_on(self, at: Place) -> bool:
        for _ in range(_LONGEST_TEST):
            one = code.instruction_at(at)
            if at in self._usual or (one and one.flow is Flow.RETURN):
                return True
            if not (one and one.successors):
                break
            if one.flow is not Flow.JUMP and not _TIDYING.fullmatch(_text(one)):
                break
            at = at._replace(offset=one.successors[0])
        return False

    def _name_called(self, at: Place) -> str:
        to = runtime.callee(at, self._modules)
        return code.function_name(to) if isinstance(to, Place) else to or ""

    def _leaves_for_good(self, at: Place, one: Instruction, depth: int) -> bool:
        """A compiler ends a function with a call only if it knows that the call does not return."""
        if one.flow not in (Flow.CALL, Flow.JUMP):
            return False
        to, binary = runtime.callee(at, self._modules), code.binary_of(at)
        if isinstance(to, str) and _NEVER_RETURN.fullmatch(to):
            return True
        if one.flow is Flow.JUMP:
            return False
        function = binary and flow.function_around(binary, at.offset)
        if function and one.end == function.stop:
            return True
        return isinstance(to, Place) and depth > 0 and self.never_returns(to, depth - 1)


def _text(one: Instruction) -> str:
    return f"{one.mnemonic} {one.operands}"
