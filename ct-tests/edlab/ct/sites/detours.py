"""Invert each decision that no input changed, whatever it follows, and see what secrets reach then.

A length, a failed allocation, a process's id or a rare public value may steer a branch, and a
conditional move may choose a pointer. The sources cannot all be listed, as they are for gates.
"""

import signal
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise, product
from pathlib import Path

from edlab.binary.flow import Flow
from edlab.core.context import Advance
from edlab.core.process import BreakdownError
from edlab.ct.sites import aftermath, code, forms, runtime, sequences, shadow
from edlab.ct.sites.buffer import GATE_CALLERS, MAX_GATES, Extra, Note, Source, Trouble
from edlab.ct.sites.cases import Case
from edlab.ct.sites.decisions import Decisions, Stack
from edlab.ct.sites.evidence import Effect, Guard, Sighting
from edlab.ct.sites.gates import Doubt
from edlab.ct.sites.graph import Graph
from edlab.ct.sites.harness import checked
from edlab.ct.sites.shadow import Order, Turn
from edlab.ct.sites.steps import Call
from edlab.ct.sites.study import SiteStudy
from edlab.ct.sites.twins import public_anywhere
from edlab.ct.sites.wire import Place, RunResult

# Work is counted as in recorder.h. However slow the signer, the first few detours are taken.
_MOST_WORK, _WORK_OF_A_RUN, _SPARE_WORK, _FEWEST = 10**8, 5 * 10**4, 10**6, 24
_DEEPEST, _IN_REPORTS, _MOST_HANGS = 16, 6, 2


@dataclass
class Detours:
    """`tried` counts the inversions, and `left` those that there was no work left for.

    Of the first, `cut_short` could not be followed to their end.
    """

    study: SiteStudy
    tried: int = 0
    cut_short: int = 0
    left: int = 0
    doubts: dict[Place, Doubt] = field(default_factory=dict)
    _tainted: dict[tuple[Case, tuple[Turn, ...]], set[Stack]] = field(default_factory=dict)
    _harmless: dict[tuple[Path, Case | None], tuple[Turn, ...]] = field(default_factory=dict)
    _work: int = 0
    _hangs: int = 0

    @cached_property
    def _decisions(self) -> Decisions:
        return Decisions(self.study)

    @cached_property
    def _graph(self) -> Graph:
        return Graph(self.study.tracer)

    def take(self, advance: Advance = lambda _: None) -> None:
        """In key generation and signing. `advance` is told of shares of the most work."""
        self._decisions.find()
        if not self._signs_when_fenced():
            self.study.left_out["what follows a system call that a forced run may not make"] = 1
        self._spend(advance)

    def take_asides(self, advance: Advance = lambda _: None) -> None:
        """In the calls that sign nothing, and at exit. They come second, with work of their own."""
        self._decisions.find_asides()
        self._spend(advance)
        later = aftermath.Aftermath(self.study, self._decisions, self._try, self._reached)
        for ((_, aside), turns), is_cold in product(self._harmless.items(), (False, True)):
            if aside is None and self._hangs < _MOST_HANGS and not self.study.untraceable:
                for doubt in later.doubts(turns, is_cold=is_cold):
                    self.doubts.setdefault(doubt.place, doubt)
            elif aside is None:
                self.study.left_out[aftermath.LEFT_OUT] += 1

    def _signs_when_fenced(self) -> bool:
        """The control for native_fence.c, with nothing inverted."""
        tracer, case = self.study.tracer, self.study.case_set.case(sequences.TWICE)
        try:
            return _is_valid(case, shadow.follow(tracer, case, Order(extras=Extra.IS_FENCED)))
        except BreakdownError:
            return False

    def _spend(self, advance: Advance) -> None:
        told, self._work, fewest = 0, 0, self.tried + _FEWEST
        while self._decisions and (self._work < _MOST_WORK or self.tried < fewest):
            if self._hangs >= _MOST_HANGS:
                break
            advance(((done := min(self._work, _MOST_WORK)) - told) / _MOST_WORK)
            told = done
            case, turns = self._decisions.pop()
            self.tried += 1
            outcome = self._try(case, turns)
            self.cut_short += outcome is None
            has_returned = outcome and outcome.ending is None
            if not has_returned and self._is_dead_end(turns[-1].stack):
                self._go_on(case, turns, self._new_in_report(turns) if outcome else [], _IN_REPORTS)
                self._judge(case, turns, outcome)
                continue
            if turns[-1] in self._decisions.swaps and not (outcome and _is_valid(case, outcome)):
                continue  # That function does another job, or is for another processor.
            opened = self._decisions.note_new(self._worth_turning(case, turns, outcome))
            if self._is_unchanged(case, outcome) and not self._reached(case, turns[0]):
                self._join(case, turns)
            else:
                self._judge(case, turns, outcome)
            self._go_on(case, turns, opened, _DEEPEST)
        self.left += len(self._decisions)

    def _go_on(self, case: Case, turns: tuple[Turn, ...], opened: list[Stack], most: int) -> None:
        if len(turns) < most:
            self._decisions.plan(case, turns, opened)
        elif opened:
            self.study.left_out[f"decisions that lie behind {most} others"] += len(opened)

    def _join(self, case: Case, turns: tuple[Turn, ...]) -> None:
        """Take turns that did no harm together with the module's earlier such ones.

        One rare decision may put a secret where only another, far from it, will look.
        """
        # What does no harm to a signature, or to a forgery's refusal, may spoil a verification.
        group = turns[0].stack[0].module, case if case in self._decisions.asides else None
        joined = tuple(dict.fromkeys((*turns, *self._harmless.get(group, ()))))[:MAX_GATES]
        if joined != turns:
            if not self._is_unchanged(case, outcome := self._try(case, joined)):
                self.study.left_out["inversions that spoil a run when taken together"] += 1
                return
            if self._reached(case, turns[0]):
                self._judge(case, joined, outcome)
                return
        self._harmless[group] = joined

    def _worth_turning(
        self, case: Case, turns: tuple[Turn, ...], outcome: RunResult | None
    ) -> Callable[[Note, Stack], bool]:
        """Spoilt data leads to many decisions that no real run meets, and so does a panic.

        An assertion that the spoilt data set off is turned in its turn, however deep it lies.
        """
        if outcome and self._only_refuses(case, outcome):
            return lambda *_: True

        def is_worth(side: Note, stack: Stack) -> bool:
            if not self._is_opened(stack, turns):
                return False
            if not _is_ended(outcome) or self._is_opened(stack[: 1 + GATE_CALLERS], turns):
                return True
            jumps = side is Note.TRUE
            return self._ends_on(stack[0], jumps) and not self._ends_on(stack[0], not jumps)

        return is_worth

    def _new_in_report(self, turns: tuple[Turn, ...]) -> list[Stack]:
        """A fatal error may say more at another level of logging."""

        def is_own(_: Note, stack: Stack) -> bool:
            return self._is_opened(stack, turns) and not runtime.may_be_rusts(stack[0])

        return self._decisions.note_new(is_own)

    def _is_dead_end(self, stack: Stack) -> bool:
        """Whether a branch's other side cannot return, as a guard's cannot."""
        sides = self._decisions.sides[stack]
        return len(sides) == 1 and self._ends_on(stack[0], Note.FALSE in sides)

    def _ends_on(self, place: Place, jumps: bool) -> bool:
        one = code.instruction_at(place)
        if not one or one.flow is not Flow.BRANCH:
            return False
        return self._graph.never_returns(place._replace(offset=one.successors[-jumps]))

    def _try(self, case: Case, turns: tuple[Turn, ...]) -> RunResult | None:
        """To look for public values at each store is slow, and most runs have no use for it."""
        usual = self._decisions.outcome(case)
        outcome = self._run(case, turns, usual if self.study.sites else None)
        if self.study.sites or not self.study.tracer.sightings():
            return outcome
        return self._run(case, turns, usual)

    def _run(
        self, case: Case, turns: tuple[Turn, ...], known: RunResult | None
    ) -> RunResult | None:
        """The `known` results are declassified. None if the run was cut short."""
        tracer, most = self.study.tracer, 3 * self._decisions.usual[case].work + _SPARE_WORK
        patterns = public_anywhere(tracer, case, known) if known else None
        order = Order(patterns, turns=turns, extras=Extra.LISTS_DECISIONS)
        try:
            outcome = shadow.follow(tracer, case, order._replace(most_work=most))
        except BreakdownError:
            if not tracer.buffer.head.trouble:
                raise
            outcome = None
        self._hangs += bool(outcome and outcome.ending == -signal.SIGALRM)
        self._work += tracer.buffer.head.work + _WORK_OF_A_RUN
        return None if tracer.buffer.head.trouble & Trouble.ABANDONED else outcome

    def _judge(self, case: Case, turns: tuple[Turn, ...], outcome: RunResult | None) -> None:
        """A run that signs rightly or refuses has taken a real alternative, and all of it counts.

        Any other had data that did not fit its turns, so only the code that they open directly
        counts. That may be a fatal error, which dumps the key; but not a guard's further tests.
        """
        found = self._reached(case, turns[0])
        if _is_ended(outcome):
            found, outcome = [one for one in found if not self._decides_the_end(one.place)], None
        is_known = self._is_unchanged(case, outcome)
        outcome = outcome if outcome and self._verifies_as_ever(case, outcome) else None
        if found and outcome and not is_known and self._signs_otherwise(case, outcome):
            again = self._run(case, turns, outcome)
            if is_known := self._is_as(case, again, outcome):
                found = self._reached(case, turns[0])
        if found and not is_known:
            # Its public values may not be the known ones, and would then look like secrets.
            judged = self._tainted_stacks(case, ()) | self._tainted_stacks(case, turns[:-1])
            found = [one for one in found if _context(one) not in judged]
            is_real = outcome and (_is_valid(case, outcome) or self._only_refuses(case, outcome))
            found = [
                one
                for one in found
                if self._is_opened(_stack_of(one), turns)
                or (is_real and not self._is_near_site(one))
            ]
        if found and not self._is_callers_choice(case, turns[0].stack):
            for one in found:
                self.doubts.setdefault(one.place, Doubt(turns[0].stack[0], None, one))

    def _decides_the_end(self, place: Place) -> bool:
        return self._ends_on(place, jumps=True) != self._ends_on(place, jumps=False)

    def _new_in(self, case: Case) -> list[Sighting]:
        """What secrets reached in the last run, and do not as a rule."""
        known = set(map(self._as_judged, self._decisions.usual[case].sightings))
        return [one for one in self.study.tracer.sightings() if self._as_judged(one) not in known]

    def _reached(self, case: Case, first: Turn) -> list[Sighting]:
        found = (one for one in self._new_in(case) if not self._is_misfed(one, first.stack[0]))
        return [one for one in found if not self._is_stale(one)]

    def _is_stale(self, one: Sighting) -> bool:
        """Rust's report of a panic tests padding, which may hold stale secrets."""
        if one.effect is not Effect.BRANCH or not runtime.may_be_rusts(one.place):
            return False
        unusual = (at for at in _stack_of(one) if at not in self._decisions.ran)
        return any(map(self._graph.never_returns, unusual))

    def _as_judged(self, one: Sighting) -> Stack:
        """A guard is one only for the callers whose values and refusals were looked at."""
        site = self.study.sites.get(one.place)
        return _context(one) if site and site.guard in (Guard.REFUSES, Guard.ENDS) else (one.place,)

    def _is_unchanged(self, case: Case, outcome: RunResult | None) -> bool:
        return self._is_as(case, outcome, self._decisions.outcome(case))

    def _is_as(self, case: Case, last: RunResult | None, known: RunResult) -> bool:
        """A self-test's signature is no result, so it must have been met in memory."""
        buffer, usual = self.study.tracer.buffer, self._decisions.usual[case]
        if not last or last.steps != known.steps:
            return False
        is_sought = case.self_test is not None and buffer.head.pattern_count
        return not is_sought or buffer.steps_with(forms.RESPONSE) >= usual.signing

    def _verifies_as_ever(self, case: Case, outcome: RunResult) -> bool:
        usual = self._decisions.outcome(case).steps
        steps = zip(case.sequence.steps, outcome.steps, usual, strict=False)
        return all(now == before for step, now, before in steps if step.call is Call.INTERLUDE)

    def _signs_otherwise(self, case: Case, outcome: RunResult) -> bool:
        """Whether every call succeeds as ever, as a hedged signer's may with other nonces."""
        runs = outcome, self._decisions.outcome(case)
        now, usually = ([step.status for step in run.steps] for run in runs)
        return now == usually and _is_valid(case, outcome)

    def _is_callers_choice(self, case: Case, stack: Stack) -> bool:
        """Whether a helper that goes both ways got a constant, as a flag for variable time is."""
        tracer = self.study.tracer
        if not tracer.is_two_sided(stack[0]) or self._decisions.sides[stack] <= {Note.SWITCH}:
            return False
        order = Order(source=Source.VARIABLES, extras=Extra.LISTS_DECISIONS)
        self._decisions.follow(case, order)
        return all(one[: len(stack)] != stack for _, one in tracer.stacks(Note.FALSE, Note.TRUE))

    def _is_misfed(self, one: Sighting, gate: Place) -> bool:
        """A turn may make a library's helper mix stale secrets into what it gives its caller.

        One on the C library's answer, such as a failed `mlock`, takes a way that fits its data.
        """
        ran, modules = self._decisions.ran, self.study.tracer.engine.paths
        if not all(at in ran and at.module != gate.module for at in _stack_of(one)):
            return False
        call = code.call_tested_by(gate)
        tested = call and runtime.callee(call, modules)
        return not (tested and (isinstance(tested, str) or runtime.holds(tested)))

    def _only_refuses(self, case: Case, outcome: RunResult) -> bool:
        pairs = zip(outcome.steps, self._decisions.outcome(case).steps, strict=False)
        return outcome.ending is None and all(one == usual for one, usual in pairs if one.is_ok)

    def _is_near_site(self, one: Sighting) -> bool:
        """Work on other public values takes other ways through the same functions."""
        return code.function_around(one.place) in map(code.function_around, self.study.sites)

    def _is_opened(self, stack: Stack, turns: tuple[Turn, ...]) -> bool:
        """Whether it passes through new code in the very call that took one of the turns."""
        callers, ran = {turn.stack[1] for turn in turns}, self._decisions.ran
        return any(at not in ran and caller in callers for at, caller in pairwise(stack))

    def _tainted_stacks(self, case: Case, turns: tuple[Turn, ...]) -> set[Stack]:
        """With A, R and S left as secrets."""
        if (case, turns) not in self._tainted:
            self._run(case, turns, None)
            self._tainted[case, turns] = set(map(_context, self.study.tracer.sightings()))
        return self._tainted[case, turns]


def _stack_of(one: Sighting) -> Stack:
    return one.place, *one.callers


def _context(one: Sighting) -> Stack:
    return one.place, *one.callers[:GATE_CALLERS]


def _is_ended(outcome: RunResult | None) -> bool:
    """By the target's own choice."""
    return bool(outcome and outcome.ending is not None and runtime.is_deliberate(outcome.ending))


def _is_valid(case: Case, outcome: RunResult) -> bool:
    try:
        checked(case, outcome)
    except BreakdownError:
        return False
    return True
