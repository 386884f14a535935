"""Single experiments on an engine, such as comparing two runs."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import numpy as np

from edlab.core.process import BreakdownError
from edlab.ct.sites import code, runtime
from edlab.ct.sites.buffer import (
    WAS_RUN,
    WAS_UNEQUAL,
    Mode,
    Note,
    Patterns,
    Trouble,
)
from edlab.ct.sites.cases import PLANTED_PAIR, Case, Pair
from edlab.ct.sites.engines import Engine
from edlab.ct.sites.evidence import Effect, Sighting
from edlab.ct.sites.harness import checked
from edlab.ct.sites.wire import EngineLimitError, Place, Probe, RunResult

# Far fewer blocks and accesses than any Ed25519 signer needs.
_FEWEST_EVENTS = 5000
# By the kind of a note.
_EFFECTS = (Effect.BRANCH, Effect.ADDRESS, Effect.DIVISION, Effect.SUBNORMAL)
_TROUBLES = {
    Trouble.FULL: "ran longer than the recorder can hold",
    Trouble.THREADS: "needed a thread or a process that the tracer could not follow",
}
_ENGINE_LIMITS = {
    Trouble.INSTRUCTION: "ran an instruction that the tracer does not know",
    Trouble.REWRITTEN: "rewrote code that the tracer had read",
    Trouble.SIGNAL: "handled a signal, which the tracer does not follow",
}


class UntraceableError(BreakdownError):
    """No engine can follow this run to its end, though it may follow others."""


@dataclass(frozen=True)
class TraceDiff:
    """A run against the reference.

    `sightings` are where the aligned traces part. `unequal` is wider: it has every instruction that
    did something else over the whole run, if only because it ran more often, and says whether it
    has jumped to two places.
    """

    outcome: RunResult
    sightings: list[Sighting]
    unequal: dict[Place, bool]
    aligned: bool


@dataclass(frozen=True)
class ForcedRun:
    """A run with one branch inverted. `path` has the jumps that follow it in its step.

    `was_altered` is whether that step still succeeded, but with another key or signature.
    """

    ending: int | None
    was_altered: bool
    path: list[Place]


class Tracer:
    """`first_runs` has each instruction that has run, with the first case that ran it.

    `events` is the length of each case's trace, and `tainted_divisions` the ways in which the
    native taint came to each division. `ways` has each case that was the first to run some of the
    target's code, or to take one of its branches another way, with such a place. `cut_short`
    counts the runs with tampered values that had no end.
    """

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.buffer = engine.buffer
        self.outcomes: dict[Case, RunResult] = {}
        self.first_runs: dict[Place, Case] = {}
        self.events: dict[Case, int] = {}
        self.tainted_divisions: dict[Place, list[Sighting]] = {}
        self.ways: dict[Case, Place] = {}
        self.cut_short = 0
        self._indices: dict[Place, int] = {}
        self._forks: set[int] = set()
        self._reference: Case | None = None
        self.place = cache(self._place_of)
        self.stacks_at = cache(self._stacks_at)
        self._sighting = cache(self._sighting_of)

    def see_planted(self) -> None:
        """Raise unless the planted branch, address and division are found. This comes first."""
        for mode, case in zip((Mode.REFERENCE, Mode.COMPARE), PLANTED_PAIR, strict=True):
            self.buffer.order(mode)
            self.engine.run(case)
        self.buffer.align()
        if not {Effect.BRANCH, Effect.ADDRESS} <= {one.effect for one in self.sightings()}:
            raise BreakdownError("showed no sign of its planted leaks")
        # Where the CPU has no such instruction, a helper divides, and its branches give it away.
        ran = map(self.place, self.buffer.with_flag(WAS_RUN))
        if probes := list(filter(None, map(code.operand_probe, code.unseen(ran)))):
            first, second = (self.probe(case, probes) for case in PLANTED_PAIR)
            if first.probes == second.probes:
                raise BreakdownError("showed no sign of its planted division")
        self.buffer.forget_coverage()

    def record(self, case: Case, *, afresh: bool = False) -> None:
        """Make a case the reference."""
        if afresh or self._reference != case:
            self._reference = None
            self.buffer.order(Mode.REFERENCE)
            self._accept(case, self.engine.run(case))
            self._reference = case

    def compare(self, pair: Pair, patterns: Patterns | None = None) -> TraceDiff:
        """Run a pair. With patterns, the second run is tampered with and may well fail."""
        first, second = pair
        self.record(first)
        self.buffer.order(Mode.COMPARE, patterns)
        if patterns:
            with self._coverage_kept():
                return self._difference(second, self.engine.run(second))
        self._accept(second, outcome := self.engine.run(second))
        return self._difference(second, outcome)

    def probe(
        self, case: Case, probes: Sequence[Probe], patterns: Patterns | None = None
    ) -> RunResult:
        self.buffer.order(Mode.IDLE, patterns)
        return self.engine.run(case, probes)

    def idle(self) -> None:
        """Let the engine's next runs go unwatched."""
        self.buffer.order(Mode.IDLE)

    def outcome(self, case: Case) -> RunResult:
        if case not in self.outcomes:
            self.outcomes[case] = checked(case, self.probe(case, ()))
        return self.outcomes[case]

    def force(self, place: Place, *, is_patient: bool = False) -> ForcedRun | None:
        """None if the branch cannot be inverted, or the run then has no end.

        A patient run that outlasts its trace, as a panic's backtrace does, is repeated with none.
        """
        if not (patch := code.inverted(place)):
            return None
        case = self.first_runs[place]
        self.buffer.order(Mode.PATCHED, focus=self.address(place))
        outcome = self.engine.run(case, [patch])
        notes = self.buffer.notes()
        is_cut_short = self.buffer.head.trouble & Trouble.ABANDONED
        if not notes or (is_cut_short and not is_patient):
            return None
        if is_cut_short:
            self.idle()
            outcome = self.engine.run(case, [patch])
        step = case.sequence.watched[notes[0][2]]
        path = [self.place(note[1]) for note in notes if note[2] == notes[0][2]]
        if outcome.ending is not None:
            return ForcedRun(outcome.ending, was_altered=False, path=path)
        result = outcome.steps[step]
        was_altered = result.is_ok and result != self.outcomes[case].steps[step]
        return ForcedRun(None, was_altered, path)

    def turned(self, case: Case, patterns: Patterns | None) -> tuple[set[Place], RunResult]:
        """The branches that go a new way in a run that is tampered with, as far as it came."""
        self.buffer.order(Mode.COMPARE, patterns)
        with self._coverage_kept():
            outcome, turned = self.engine.run(case), self._two_sided()
        self.cut_short += bool(self.buffer.head.trouble & Trouble.ABANDONED)
        return set(map(self.place, turned - self._two_sided())), outcome

    def code_of(self, case: Case) -> set[Place]:
        """With all that has run before. The case does not count as traced."""
        self.buffer.order(Mode.COMPARE)
        with self._coverage_kept():
            self.engine.run(case)
            return set(map(self.place, self.buffer.with_flag(WAS_RUN)))

    def untaken_side(self, place: Place) -> Place | None:
        """Of a conditional branch that has always gone one way."""
        one, index = code.instruction_at(place), self._indices.get(place)
        if not (one and index) or self.is_two_sided(place):
            return None
        taken = self.place(int(self.buffer.instructions["successors"][index][0]))
        sides = [place._replace(offset=offset) for offset in one.successors]
        return sides[1 - sides.index(taken)] if len(sides) == 2 and taken in sides else None

    def destinations(self, place: Place) -> list[Place]:
        """The first two places that a jump or a call went to."""
        successors = self.buffer.instructions["successors"][self._indices[place]]
        return [self.place(int(index)) for index in successors if index]

    def passes(self, case: Case, branches: Iterable[Place]) -> dict[Place, int]:
        """How often a case comes to each branch."""
        self.record(case)
        counts = self.buffer.block_counts()
        return {place: int(counts[self._indices[place]]) for place in branches}

    def is_two_sided(self, place: Place) -> bool:
        return bool(self.buffer.instructions["successors"][self._indices.get(place, 0)][1])

    def index(self, place: Place) -> int:
        return self._indices[place]

    def address(self, place: Place) -> int:
        return place.offset + (self.engine.bias(place.module) or 0)

    def sightings(self) -> list[Sighting]:
        """Those of the last run."""
        found = [self._sighting(*note) for note in self.buffer.notes() if note[0] < len(_EFFECTS)]
        if self.buffer.head.mode != Mode.SHADOW:
            return found
        # The loader has string functions of its own, with no stand-ins. Memcheck judges those.
        return [one for one in found if not (one.inner and runtime.is_loader(one.inner.module))]

    def stacks(self, *kinds: Note) -> Iterator[tuple[Note, tuple[Place, ...]]]:
        """The last run's notes of some kinds, each with its place and then its callers."""
        for kind, *indices in self.buffer.notes():
            if kind in kinds:
                yield Note(kind), tuple(map(self.place, filter(None, indices)))

    def raise_trouble(self) -> None:
        """If the engine could not follow the last run."""
        head = self.buffer.head
        for trouble, text in _TROUBLES.items():
            if head.trouble & trouble:
                raise UntraceableError(text)
        for trouble, text in _ENGINE_LIMITS.items():
            if head.trouble & trouble:
                module, offset = self.engine.place(head.stopped_at)
                raise EngineLimitError(f"{text}, at {module.name}+{offset:#x}" if offset else text)

    def _stacks_at(self, place: Place) -> list[tuple[Place, ...]]:
        """Each way in which the first case to run an instruction came to it, innermost first."""
        self.buffer.order(Mode.LOCATE, focus=self.address(place))
        self.engine.run(self.first_runs[place])
        stacks = dict.fromkeys(tuple(note[1:]) for note in self.buffer.notes())
        return [tuple(map(self.place, filter(None, stack))) for stack in stacks]

    @contextmanager
    def _coverage_kept(self) -> Iterator[None]:
        """Where a run that was tampered with goes, no real run need ever go."""
        before = self.buffer.instructions.copy()
        yield
        self.buffer.forget_coverage()
        self.buffer.instructions[: len(before)] = before

    def _difference(self, case: Case, outcome: RunResult) -> TraceDiff:
        if self.buffer.head.finished == len(case.sequence.watched):
            self.buffer.align()
        forks = self.buffer.instructions["successors"][:, 1]
        unequal = {self.place(at): bool(forks[at]) for at in self.buffer.with_flag(WAS_UNEQUAL)}
        return TraceDiff(outcome, self.sightings(), unequal, not self.buffer.head.trouble)

    def _accept(self, case: Case, outcome: RunResult) -> None:
        self.raise_trouble()
        self.outcomes[case] = checked(case, outcome)
        head = self.buffer.head
        if head.finished != len(case.sequence.watched) or head.event_count < _FEWEST_EVENTS:
            raise BreakdownError("ran too little code to have signed: is the work done elsewhere?")
        self.events[case] = head.event_count
        forks = self._two_sided()
        new, self._forks = list(map(self.place, sorted(forks - self._forks))), forks | self._forks
        if np.count_nonzero(self.buffer.instructions["flags"] & WAS_RUN) > len(self._indices):
            for index in self.buffer.with_flag(WAS_RUN):
                if (place := self.place(index)) not in self._indices:
                    self._indices[place], self.first_runs[place] = index, case
                    new.append(place)
        if way := next(filter(runtime.is_targets, new), None):
            self.ways.setdefault(case, way)

    def _two_sided(self) -> set[int]:
        return set(np.flatnonzero(self.buffer.instructions["successors"][:, 1]).tolist())

    def _sighting_of(self, kind: int, *indices: int) -> Sighting:
        stack = [self.place(index) for index in indices if index]
        effect = _EFFECTS[kind]
        if (one := code.instruction_at(stack[0])) and one.mnemonic == "syscall":
            effect = Effect.SYSTEM_CALL
        elif one and code.is_microcoded(one.mnemonic):
            effect = Effect.MICROCODE
        return Sighting.of(effect, stack, self.engine.paths)

    def _place_of(self, index: int) -> Place:
        return self.engine.place(int(self.buffer.instructions["address"][index]))
