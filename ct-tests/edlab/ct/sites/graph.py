"""What lies down a way that no run has taken, as the control-flow graph shows it."""

import re
from collections.abc import Iterable
from functools import cache

from edlab.binary import flow
from edlab.binary.flow import Flow, Instruction
from edlab.ct.sites import code, runtime
from edlab.ct.sites.tracer import Tracer
from edlab.ct.sites.wire import Place

_NEVER_RETURN = re.compile(
    r"abort|_?exit|_Exit|quick_exit|v?errx?|__assert(_fail|_perror_fail)?|__(stack_)?chk_fail"
)
# These do not return either, but the program goes on elsewhere.
_UNWIND = re.compile(r"\w*longjmp\w*|__cxa_(re)?throw|_Unwind_\w+|_ZSt\d+__throw\w+|\w+context")
_IS_CAUGHT = re.compile(r"longjmp|etcontext|__cxa_(re)?throw|rust_panic_cleanup|gorecover")
_MOST_INSTRUCTIONS, _MOST_CALLS, _MOST_DECISIONS, _LONGEST_TEST = 400, 4, 8, 24
# What may stand between a passed test and the usual code: no arithmetic, which could be a repair.
_TIDYING = re.compile(
    r"(nop|endbr|pop|leave|vzeroupper|ldp).*|(add|lea) r?sp,.*|xor (\w+), \3|mov\w* \w+, [^\[]+"
)
_STORE = re.compile(r"(?!cmp|test|bt |nop)\w+ [^,]*\[.*|(st[rpmu]|rep|syscall|svc).*")


def is_caught(path: Iterable[Place]) -> bool:
    """Whether a run through these places went on elsewhere, after a call that never returns."""
    return any(_IS_CAUGHT.search(code.function_name(at)) for at in set(path))


class Graph:
    def __init__(self, tracer: Tracer) -> None:
        self._tracer, self._usual, self._modules = tracer, tracer.first_runs, tracer.engine.paths
        self._ends: dict[tuple[Place, Place], bool] = {}
        self.never_returns = cache(self._never_returns)

    def is_seen_to_end(self, branch: Place) -> bool:
        """A function that never returns may still hand over to one that goes on.

        One forced run stands for all the branches of a function that go straight to the same call.
        """
        side = self._tracer.untaken_side(branch)
        way = code.function_around(branch), (side and self._called_at_once(side)) or branch
        if way not in self._ends:
            forced = self._tracer.force(branch, is_patient=True)
            self._ends[way] = bool(
                forced
                and forced.ending is not None
                and runtime.is_deliberate(forced.ending)
                and not is_caught(forced.path)
            )
        return self._ends[way]

    def _called_at_once(self, at: Place) -> Place | None:
        """A function of the target's that never returns."""
        for _ in range(_LONGEST_TEST):
            if not (one := code.instruction_at(at)) or one.flow is not Flow.ON:
                break
            at = at._replace(offset=one.end)
        is_final = one and one.flow is Flow.CALL and self._leaves_for_good(at, one, _MOST_CALLS)
        to = runtime.callee(at, self._modules) if is_final else None
        return to if isinstance(to, Place) else None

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

    def only_tests(self, start: Place, decisions: int = _MOST_DECISIONS) -> bool:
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
