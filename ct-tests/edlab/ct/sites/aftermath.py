"""What harmless inversions leave may show only in other calls, or in a handler that they set."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from edlab.ct.sites import handlers, sequences
from edlab.ct.sites.cases import Case
from edlab.ct.sites.decisions import Decisions
from edlab.ct.sites.evidence import Sighting
from edlab.ct.sites.gates import Doubt
from edlab.ct.sites.shadow import Turn
from edlab.ct.sites.steps import CallSequence, Event, Step
from edlab.ct.sites.study import SiteStudy
from edlab.ct.sites.wire import RunResult

LEFT_OUT = "what some inversions do to later calls and handlers"
# What the runs with a part of the turns may come to. Work is counted as in recorder.h.
_MOST_WORK = 6 * 10**7

_Turns = tuple[Turn, ...]


@dataclass
class Aftermath:
    """`run` takes turns in a case, and `reached` then gives what secrets newly came to."""

    study: SiteStudy
    decisions: Decisions
    run: Callable[[Case, _Turns], RunResult | None]
    reached: Callable[[Case, Turn], list[Sighting]]
    _cases: dict[tuple[tuple[Step, ...], bool], Case | None] = field(default_factory=dict)
    _work: int = 0

    def doubts(self, turns: _Turns, *, is_cold: bool) -> Iterator[Doubt]:
        usual, runs = sequences.BASIC.steps, [sequences.BEFORE_SIGNALS[-1]]
        has_handlers = self.study.tracer.engine.threads == 1
        if has_handlers and (case := self._case_of(sequences.listing(usual).steps, is_cold)):
            outcome, plain = self.run(case, turns), self.decisions.outcome(case)
            if outcome and outcome.steps[: len(usual)] == plain.steps[: len(usual)]:
                new = sorted(handlers.in_listing(outcome) - handlers.in_listing(plain))
                events = (Event.EXIT, *(one.signal for one in new))
                runs += (sequences.handling(usual, event).steps for event in events)
            else:
                self.study.left_out[LEFT_OUT] += 1
        for steps in runs:
            if case := self._case_of(steps, is_cold):
                yield from self._doubts_in(case, turns)

    def _case_of(self, steps: tuple[Step, ...], is_cold: bool) -> Case | None:
        """None if the target does not come through those calls as it is."""
        if (steps, is_cold) not in self._cases:
            case = self.study.case_set.case(CallSequence(steps, is_cold))
            if goes_on := handlers.goes_on(self.study, case.sequence):
                self.decisions.note_usual(case)
            self._cases[steps, is_cold] = case if goes_on else None
            self.study.left_out[LEFT_OUT] += not goes_on
        return self._cases[steps, is_cold]

    def _doubts_in(self, case: Case, turns: _Turns) -> Iterator[Doubt]:
        """The blame goes to a turn that is enough by itself, if there is one.

        Turns that spoil these calls are halved. The last go first, since they are next to the seam.
        """
        found = self._reached(case, turns)
        self._work += self.study.tracer.buffer.head.work
        if found:
            turn = next((one for one in turns if self._reached(case, (one,))), turns[0])
            yield from (Doubt(turn.stack[0], None, one) for one in found)
        elif found is None and (half := len(turns) // 2):
            for some in (turns[half:], turns[:half]):
                if self._work < _MOST_WORK:
                    yield from self._doubts_in(case, some)
                else:
                    self.study.left_out[LEFT_OUT] += len(some)
        elif found is None:
            self.study.left_out[LEFT_OUT] += 1

    def _reached(self, case: Case, turns: _Turns) -> list[Sighting] | None:
        """None if they spoil the calls. A handler may end the process, but follows right ones."""
        outcome = self.run(case, turns)
        if case.sequence.runs_handlers:
            self.study.left_out[LEFT_OUT] += outcome is None
        elif not outcome or outcome.steps != self.decisions.outcome(case).steps:
            return None
        return self.reached(case, turns[0])
