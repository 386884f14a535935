"""The decisions that the native taint has come to, and the order in which to invert them.

A decision counts apart for each pair of callers, since a helper may go one way for each. A small
module is likelier to be the user's own, so it goes first. Within one, so does the code next to the
seam, and then a way that no caller has taken.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count, product
from pathlib import Path
from typing import NamedTuple

from edlab.binary import rivals, symbols
from edlab.binary.flow import Flow
from edlab.ct.sites import code, forms, handlers, runtime, sequences, shadow
from edlab.ct.sites.buffer import GATE_CALLERS, Extra, Note
from edlab.ct.sites.cases import Case
from edlab.ct.sites.evidence import Sighting
from edlab.ct.sites.harness import checked
from edlab.ct.sites.sequences import BASIC
from edlab.ct.sites.shadow import Order, Turn
from edlab.ct.sites.study import SiteStudy
from edlab.ct.sites.twins import public_anywhere
from edlab.ct.sites.wire import Place, RunResult

_MOST_PASSES, _NEAR = 256, 2048
# One turn may open thousands of decisions, as a C++ exception does. The rest wait for other turns.
_AT_A_TIME = 24

Stack = tuple[Place, ...]


class _Detour(NamedTuple):
    """Each of its turns is in code that the one before opens. The lowest rank is taken first."""

    rank: tuple[int, ...]
    case: Case
    turns: tuple[Turn, ...]


class _Usual(NamedTuple):
    """A case with no turn: what it costs, what secrets other than A, R and S reach in it, and
    the steps in which it comes to an S."""

    work: int
    sightings: list[Sighting]
    signing: set[int]


@dataclass
class Decisions:
    """`sides` has the ways that each has gone. Its length is that of the detours still to take.

    `swaps` are the turns that call another function in the place of the usual one. `ran` is the
    code that runs with no turn, and `asides` the cases of `find_asides`.
    """

    study: SiteStudy
    usual: dict[Case, _Usual] = field(default_factory=dict)
    sides: dict[Stack, set[Note]] = field(default_factory=lambda: defaultdict(set))
    swaps: set[Turn] = field(default_factory=set)
    ran: set[Place] = field(default_factory=set)
    asides: set[Case] = field(default_factory=set)
    _waiting: list[_Detour] = field(default_factory=list)
    _ways: set[tuple[Place, Note]] = field(default_factory=set)
    _sizes: Counter[Path] = field(default_factory=Counter)
    _opened: Counter[Turn] = field(default_factory=Counter)
    _numbers: Iterator[int] = field(default_factory=count)

    def __len__(self) -> int:
        return len(self._waiting)

    def pop(self) -> tuple[Case, tuple[Turn, ...]]:
        return heapq.heappop(self._waiting)[1:]

    @property
    def _twice(self) -> Case:
        return self.study.case_set.case(sequences.TWICE)

    def outcome(self, case: Case) -> RunResult:
        return self.study.ending.get(case) or self.study.tracer.outcome(case)

    def follow(self, case: Case, order: Order) -> None:
        """With no turn, so it must end as it always does."""
        outcome = shadow.follow(self.study.tracer, case, order)
        if case not in self.study.ending:
            checked(case, outcome)

    def find(self) -> None:
        """A way that only a new process takes does not count, since a refill may take it again."""
        study, tracer = self.study, self.study.tracer
        short = (case for case in study.cases if case.sequence.is_all_watched)
        cases = [*sorted(short, key=tracer.events.__getitem__), self._twice]
        found, warm = {}, dict[Stack, set[Note]]()
        for case in sorted(cases, key=lambda one: one.sequence.is_cold):
            found[case] = self._first_met_in(case)
            if not case.sequence.is_cold:
                warm = {stack: set(sides) for stack, sides in self.sides.items()}
        self.sides.update(warm)
        self.ran.update(tracer.first_runs)
        self._ways = {(stack[0], side) for stack, sides in self.sides.items() for side in sides}
        self._plan_all(found)
        for case, turn in self._swaps():
            self.swaps.add(turn)
            self._add(case, (), turn, is_known=False)

    def find_asides(self) -> None:
        """Those of the calls that sign nothing, the constructors and the handlers.

        Any that still wait are dropped.
        """
        study, found = self.study, {}
        handling = [case for case in study.scouted if case.sequence.runs_handlers]
        asides = sequences.asides(study.case_set.calls)
        asides += [sequences.STARTING_AGAIN] * handlers.can_start_again(study)
        for case in (*map(study.case_set.case, asides), *handling, *study.ending):
            if stacks := self._first_met_in(case):
                found[case] = stacks
                self.ran |= study.tracer.code_of(case)
        self._waiting.clear()
        self.asides = set(found)
        self._plan_all(found)

    def note_usual(self, case: Case) -> None:
        tracer = self.study.tracer
        patterns = public_anywhere(tracer, case, self.outcome(case))
        self.follow(case, Order(patterns, extras=Extra.LISTS_DECISIONS))
        signing = tracer.buffer.steps_with(forms.RESPONSE)
        self.usual[case] = _Usual(tracer.buffer.head.work, tracer.sightings(), signing)

    def _first_met_in(self, case: Case) -> list[Stack]:
        self.note_usual(case)
        return self.note_new(lambda *_: True)

    def _plan_all(self, found: Mapping[Case, list[Stack]]) -> None:
        self._sizes.update(stack[0].module for stacks in found.values() for stack in stacks)
        for case, stacks in found.items():
            self.plan(case, (), stacks)

    def note_new(self, is_wanted: Callable[[Note, Stack], bool]) -> list[Stack]:
        """Those of the last run that no other run came to."""
        known = len(self.sides)
        for side, stack in self.study.tracer.stacks(Note.FALSE, Note.TRUE, Note.SWITCH):
            context = stack[: 1 + GATE_CALLERS]
            if runtime.is_targets(stack[0]) and (context in self.sides or is_wanted(side, stack)):
                self.sides[context].add(side)
                self._ways.add((stack[0], side))
        return list(self.sides)[known:]

    def plan(self, case: Case, before: tuple[Turn, ...], stacks: Iterable[Stack]) -> None:
        for stack in stacks:
            for turn, is_known in self._turns_at(stack):
                self._add(case, before, turn, is_known=is_known)

    def _add(self, case: Case, before: tuple[Turn, ...], turn: Turn, *, is_known: bool) -> None:
        # What a new way leaves behind may show only in the next signature, or load.
        run = self._twice if case.sequence is BASIC and not (is_known or before) else case
        self._opened[first := before[0] if before else turn] += 1
        nearness = self._sizes[turn.stack[0].module], _from_the_seam(turn.stack[0], first.stack)
        rank = self._opened[first] // _AT_A_TIME, *nearness, is_known, len(before)
        order = self.usual[run].work, next(self._numbers)
        heapq.heappush(self._waiting, _Detour((*rank, *order), run, (*before, turn)))

    def _swaps(self) -> Iterator[tuple[Case, Turn]]:
        """A constructor or the loader may choose a function, and no decision of theirs is seen."""
        tracer, ran = self.study.tracer, self.study.tracer.first_runs
        own = (at for at, case in ran.items() if case in self.usual and runtime.is_targets(at))
        for module, one in code.instructions(own):
            if one.flow not in (Flow.CALL, Flow.JUMP) or one.target is not None:
                continue
            called = filter(
                runtime.is_targets, tracer.destinations(place := Place(module, one.address))
            )
            if others := [at for to in called for at in _rivals_of(to) if at not in ran]:
                stacks = dict.fromkeys(
                    stack[: 1 + GATE_CALLERS] for stack in tracer.stacks_at(place)
                )
                for stack, other in product(stacks, others):
                    yield ran[place], Turn(stack, destination=other)

    def _turns_at(self, stack: Stack) -> Iterator[tuple[Turn, bool]]:
        place, (side, *others) = stack[0], self.sides[stack]
        if side is Note.SWITCH:
            for start in code.switch_cases(place):
                yield Turn(stack, _MOST_PASSES, start), start in self.ran
        elif not others:
            way = place, Note(Note.FALSE + Note.TRUE - side)
            yield inverted(stack), way in self._ways
            self._ways.add(way)


def inverted(stack: Stack) -> Turn:
    """A jump back is inverted only once, since it may end a loop."""
    one = code.instruction_at(stack[0])
    is_loop = one and one.target is not None and one.target <= stack[0].offset
    return Turn(stack, 1 if is_loop else _MOST_PASSES)


def _rivals_of(function: Place) -> Iterator[Place]:
    starts = rivals.of(symbols.load(function.module), function.offset)
    return (function._replace(offset=start) for start in starts)


def _from_the_seam(place: Place, first_turn: Stack) -> int:
    """A linker puts the user's own objects side by side, before any library that it takes in.

    In a shared library, only the calls on the way can tell.
    """
    if seam := _seam_in(place.module):
        return (abs(place.offset - seam.address) // _NEAR).bit_length()
    return all(map(runtime.is_targets, first_turn))


@lru_cache(maxsize=256)
def _seam_in(module: Path) -> symbols.Symbol | None:
    return symbols.load(module).symbol("edlab_target_sign")
