"""Does a branch's other side lead to no signature, though it returns or throws?

The control-flow graph cannot show what a caller makes of an error. A run with the branch inverted
can, but its data does not fit the branch, so a slow path that checks its input would refuse too.
That run is therefore made under the native taint, and no secret may steer anything new in it. Each
other decision on its way, such as whether to log, is inverted in turn, up to a call that ends the
process. A panic makes hundreds more, only to word its message and to find who catches it.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from edlab.core.process import BreakdownError
from edlab.ct.sites import code, runtime, shadow
from edlab.ct.sites.buffer import CALLERS, GATE_CALLERS, Extra, Note, Trouble
from edlab.ct.sites.cases import Case
from edlab.ct.sites.evidence import Guard
from edlab.ct.sites.graph import Graph, is_caught
from edlab.ct.sites.shadow import Order, Turn
from edlab.ct.sites.tracer import Tracer
from edlab.ct.sites.wire import Place, RunResult

_MOST_RUNS = 48
# Rust's names: its code for a panic, for locks and for the catch, and all its standard library.
_PANICS = re.compile(r"(3std|4core)9panicking(?!3try|12catch_unwind)|rust_panic|rust_eh_")
_LOCKS = re.compile(r"3std3sys4sync")
_CATCHES = re.compile(r"3std9panicking(3try|12catch_unwind)7cleanup")
_OF_RUST = re.compile(r"3std|4core|5alloc|rust_|rustc|panic_unwind")
_OPEN = (Note.FALSE, Note.TRUE, Note.SWITCH)
_SECRET = (Note.SECRET_FALSE, Note.SECRET_TRUE)

_Stack = tuple[Place, ...]
_Way = tuple[Note, _Stack]


class _Run(NamedTuple):
    """`ways` has each side that a decision took, in order, with its place and all its callers.

    `secret` has all that secrets steered, with the nearest callers alone. `is_caught` is whether it
    made a long jump, threw or caught a panic.
    """

    outcome: RunResult
    ways: list[_Way]
    secret: set[tuple[object, _Stack]]
    is_caught: bool


@dataclass
class Refusals:
    tracer: Tracer
    cases: Sequence[Case]

    def guard_at(self, place: Place) -> Guard | None:
        """Each caller must refuse. One that lies beyond the nearest cannot be turned by itself."""
        if self.tracer.engine.is_emulated:
            return None
        try:
            turns = self._turns_at(place)
            if len({turn for _, turn in turns}) < len(turns):
                return None
            guards = {self._guard(case, turn) for case, turn in turns}
        except BreakdownError:
            return None
        return None if None in guards else max(filter(None, guards), default=None)

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.tracer)

    @cached_property
    def _usual(self) -> dict[Case, _Run]:
        return {case: self._run(case, ()) for case in self.cases}

    def _turns_at(self, place: Place) -> list[tuple[Case, Turn]]:
        """One for each way from the seam to a branch, with the first case that takes it."""
        found: dict[_Stack, tuple[Case, Turn]] = {}
        for case, run in self._usual.items():
            for stack in sorted(stack for _, stack in run.ways if stack[0] == place):
                own = tuple(filter(runtime.is_targets, stack))
                found.setdefault(own, (case, Turn(_nearest(stack))))
        return list(found.values())

    def _guard(self, case: Case, first: Turn) -> Guard | None:
        usual, plans, endings = self._usual[case], [[first]], []
        known = {_nearest(stack) for _, stack in usual.ways}
        for turns in plans:
            run = self._run(case, turns)
            if run.outcome.signs_as(usual.outcome) or run.secret - usual.secret:
                return None
            ways = self._outside_a_panic(run) if run.is_caught else self._before_the_end(run, turns)
            plans += ([*turns, turn] for turn in _turns(ways, known))
            known.update(_nearest(stack) for _, stack in run.ways)
            endings.append(run.outcome.ending)
            if len(plans) > _MOST_RUNS:
                return None
        if endings[0] is None:
            return Guard.REFUSES
        return Guard.ENDS if runtime.is_deliberate(endings[0]) else None

    def _before_the_end(self, run: _Run, turns: Sequence[Turn]) -> list[_Way]:
        if run.outcome.ending is None or not runtime.is_deliberate(run.outcome.ending):
            return run.ways
        if len(turns) == 1 and not self.graph.is_seen_to_end(turns[0].stack[0]):
            return run.ways
        never_returns = self.graph.never_returns
        return list(takewhile(lambda way: not any(map(never_returns, way[1][1:])), run.ways))

    def _outside_a_panic(self, run: _Run) -> list[_Way]:
        modules = self.tracer.engine.paths
        return [way for way in run.ways if not _is_the_panics(way[1], modules)]

    def _run(self, case: Case, turns: Sequence[Turn]) -> _Run:
        tracer, extras = self.tracer, Extra.LISTS_DECISIONS | Extra.TURNS_SITES
        outcome = shadow.follow(tracer, case, Order(turns=turns, extras=extras))
        if tracer.buffer.head.trouble & Trouble.ABANDONED:
            raise BreakdownError("did not come to an end")
        listed = list(tracer.stacks(*_OPEN, *_SECRET))
        ways = [(side, stack) for side, stack in listed if not runtime.is_library(stack[0].module)]
        secret: set[tuple[object, _Stack]] = {
            *((side, _nearest(stack)) for side, stack in ways if side in _SECRET),
            *((one.effect, _nearest((one.place, *one.callers))) for one in tracer.sightings()),
        }
        return _Run(outcome, ways, secret, is_caught(at for _, stack in listed for at in stack))


def _nearest(stack: _Stack) -> _Stack:
    return stack[: 1 + GATE_CALLERS]


@lru_cache(maxsize=1 << 16)
def _is_the_panics(stack: _Stack, modules: tuple[Path, ...]) -> bool:
    """What a function of the target's drops on the way is not, though the panic leads there.

    The test of what the catch gives is, since that is never null. So is the inside of a lock that
    is let go: inverted, it finds itself damaged and panics again.
    """
    if _LOCKS.search(code.function_name(stack[0])):
        return True
    call = runtime.is_targets(stack[0]) and code.call_tested_by(stack[0])
    tested = call and runtime.callee(call, modules)
    if isinstance(tested, Place) and _CATCHES.search(code.function_name(tested)):
        return True
    for name in map(code.function_name, filter(runtime.is_targets, stack)):
        if _PANICS.search(name):
            return True
        if not _OF_RUST.search(name):
            return False
    return len(stack) > CALLERS


def _turns(taken: list[_Way], known: set[_Stack]) -> Iterator[Turn]:
    """For the new decisions that went one way. C++'s runtime makes hundreds for an exception."""
    ways = {(side, _nearest(stack)) for side, stack in taken}
    for side, stack in sorted(ways):
        if stack in known or not runtime.is_targets(stack[0]) or runtime.is_of_cpp(stack[0].module):
            continue
        if side is Note.SWITCH:
            yield from (Turn(stack, 1, start) for start in code.switch_cases(stack[0]))
        elif not {(Note.FALSE, stack), (Note.TRUE, stack)} <= ways:
            yield Turn(stack, 1)
