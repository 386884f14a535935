"""A signal may arrive in the middle of a call, before that has wiped its secrets.

The native engine picks the moments. See engines/native_signals.c. A handler may also ask who sent
the signal, or count how often it came, so each of its decisions that went one way is inverted.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from edlab.core.process import BreakdownError
from edlab.ct.sites import runtime, sequences, shadow
from edlab.ct.sites.buffer import GATE_CALLERS, Extra, Note
from edlab.ct.sites.cases import Case
from edlab.ct.sites.decisions import Stack, inverted
from edlab.ct.sites.gates import Doubt
from edlab.ct.sites.shadow import Order, Turn
from edlab.ct.sites.study import SiteStudy
from edlab.ct.sites.twins import public_anywhere
from edlab.ct.sites.wire import Place

# Work is counted as in recorder.h.
_MOST_WORK, _MOST_INVERTED = 2 * 10**8, 48
_WHEN = "if a signal arrives in the middle of a call"
_MISSED = "some moments at which a signal may arrive in a call"
_NOT_INVERTED = "some decisions of handlers that interrupt a call"
_EXTRAS = Extra.DELIVERS_SIGNALS | Extra.LISTS_DECISIONS

_Run = tuple[Case, tuple[Turn, ...]]


def doubts(study: SiteStudy, known: set[Place]) -> Iterator[Doubt]:
    """Of the places that are not `known`, in the cases that have been traced or scouted."""
    tracer = study.tracer
    if not tracer.buffer.head.has_seen_handler or tracer.engine.threads > 1:
        return
    shadow.follow(tracer, study.case_set.case(sequences.PLANTED_WINDOW), Order(extras=_EXTRAS))
    if not tracer.sightings():
        raise BreakdownError("showed no sign of the leak in its planted handler")
    deliveries = _Deliveries(study, set(known))
    yield from deliveries.in_each_case()
    yield from deliveries.with_inversions()


@dataclass
class _Deliveries:
    """`sides` has the ways of each decision in a handler, and `firsts` the run that came to it."""

    study: SiteStudy
    known: set[Place]
    sides: dict[Stack, set[Note]] = field(default_factory=lambda: defaultdict(set))
    firsts: dict[Stack, _Run] = field(default_factory=dict)

    def in_each_case(self) -> Iterator[Doubt]:
        study, work = self.study, 0
        cases = dict.fromkeys((*study.cases, *study.scouted))
        plain = (case for case in cases if not any(step.may_end for step in case.sequence.steps))
        for case in sorted(plain, key=lambda case: len(case.sequence.steps)):
            if work > _MOST_WORK:
                study.left_out["signals in the middle of some longer runs"] += 1
                continue
            yield from self._run(case, ())
            head = study.tracer.buffer.head
            work += head.work
            study.interrupted_runs += 1
            study.left_out[_MISSED] += head.missed_signals

    def with_inversions(self) -> Iterator[Doubt]:
        """Each goes on to the decisions that it uncovers."""
        done = set[Stack]()
        while waiting := [at for at in self.sides if len(self.sides[at]) == 1 and at not in done]:
            if len(done) == _MOST_INVERTED:
                self.study.left_out[_NOT_INVERTED] += len(waiting)
                return
            done.add(stack := waiting[0])
            case, before = self.firsts[stack]
            yield from self._run(case, (*before, inverted(stack)))

    def _run(self, case: Case, turns: tuple[Turn, ...]) -> Iterator[Doubt]:
        tracer, order = self.study.tracer, Order(turns=turns, extras=_EXTRAS)
        outcome = shadow.follow(tracer, case, order)
        if any(one.place not in self.known for one in tracer.sightings()):
            order = order._replace(patterns=public_anywhere(tracer, case))  # That is slower.
            outcome = shadow.follow(tracer, case, order)
        if outcome.ending is not None:
            self.study.left_out["signals in the middle of calls that then fail"] += 1
        for side, stack in tracer.stacks(Note.FALSE, Note.TRUE):
            if runtime.is_targets(stack[0]):
                self.firsts.setdefault(context := stack[: 1 + GATE_CALLERS], (case, turns))
                self.sides[context].add(side)
        for one in tracer.sightings():
            if one.place not in self.known:
                self.known.add(one.place)
                when = _WHEN + ", and a decision of its handler's goes another way" * bool(turns)
                yield Doubt(one.place, None, one, when)
