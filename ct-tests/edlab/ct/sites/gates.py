"""Look behind the gates: branches that the message, a counter or the clock steers, and no secret.

No sweep can try every prefix, or wait for the billionth signature. So the native taint is started
from those sources to find the branches, and each is then forced while it follows the secrets.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from edlab.binary.flow import Flow
from edlab.core.process import BreakdownError
from edlab.ct.sites import code, runtime, sequences, shadow
from edlab.ct.sites.buffer import GATE_CALLERS, MAX_GATES, Patterns, Source, Trouble
from edlab.ct.sites.cases import Case
from edlab.ct.sites.evidence import Sighting
from edlab.ct.sites.shadow import Order, Turn
from edlab.ct.sites.study import SiteStudy
from edlab.ct.sites.twins import public_patterns
from edlab.ct.sites.wire import Place

# Work is counted as in recorder.h.
_MOST_FORCED, _MOST_WORK = 128, 5 * 10**8
_PASSES = 4096


class Gate(NamedTuple):
    """A branch and its nearest callers, so that a helper is forced for one caller at a time."""

    stack: tuple[Place, ...]
    source: Source

    @property
    def place(self) -> Place:
        return self.stack[0]


_Found = dict[Gate, tuple[Case, tuple[Gate, ...]]]


class Doubt(NamedTuple):
    """A secret reaches `sighting` once `gate` is forced. Without one, nothing could be seen.

    `source` is what steers the gate, if that is known. For `ROAMING`, see roaming.py.
    A doubt that needs no gate has the `circumstance` in which the secret comes there.
    """

    gate: Place
    source: Source | None
    sighting: Sighting | None = None
    circumstance: str = ""

    @property
    def place(self) -> Place:
        return self.sighting.place if self.sighting else self.gate


@dataclass
class Gates:
    """`found` has each gate with a case that comes to it, after forcing those that go before.

    `has_counters` is whether a counter or the clock steers a branch or an address of the target's
    that is no site. A random generator counts too, and so reaches each site of a hedged signer.
    """

    study: SiteStudy
    found: _Found = field(default_factory=dict)
    has_counters: bool = False
    _seen: set[Case] = field(default_factory=set)
    _work: int = 0

    def __post_init__(self) -> None:
        planted = Case(bytes(32), bytes(1), sequences.PLANTED_GATES)
        for source in (Source.MESSAGE, Source.PROGRESS, Source.SETTINGS):
            if not self._follow(planted, (), source)[0]:
                raise BreakdownError("showed no sign of its planted gates")

    @property
    def counted(self) -> list[Gate]:
        return [gate for gate in self.found if gate.source is Source.PROGRESS]

    def find(self) -> None:
        """In the leading cases that have not been looked at, and in runs of like calls."""
        case_set = self.study.case_set
        steady = [*map(case_set.case, (sequences.steady(case_set.calls), *sequences.VERIFICATIONS))]
        for case in (*self.study.cases, *steady):
            if case.sequence.is_all_watched and case not in self._seen:
                self._seen.add(case)
                self._find(case, Source.PROGRESS if case in steady else Source.MESSAGE)

    def force(self) -> list[Doubt]:
        """A gate that has gone both ways may still hide code, as one in a comparing loop does."""
        doubts: dict[Place, Doubt] = {}
        usual, settings = cache(self._secret_places), self._on_settings()
        for number, gate in enumerate(waiting := list(self.found)):
            case, before = self.found[gate]
            forced, known = (*before, gate), len(self.found)
            if number >= _MOST_FORCED or self._work > _MOST_WORK or len(forced) > MAX_GATES:
                doubts.setdefault(gate.place, Doubt(gate.place, gate.source))
                continue
            sightings, is_whole = self._follow(case, forced, patterns=self._patterns(case))
            if not is_whole and _jumps_back(gate):  # It may try again until a draw suits it.
                often = [Turn(gate.stack, _PASSES)]
                more, is_whole = self._follow(
                    case, before, patterns=self._patterns(case), more=often
                )
                sightings += more
            for one in sightings:
                if one.place not in usual(case):
                    doubts.setdefault(one.place, Doubt(gate.place, gate.source, one))
            if not (is_whole or self.study.tracer.is_two_sided(gate.place)):
                doubts.setdefault(gate.place, Doubt(gate.place, gate.source))
            self._find(case, gate.source, forced)
            waiting += list(self.found)[known:]
        for doubt in (*self._force_counters(usual), *self._prolong(self.found | settings, usual)):
            doubts.setdefault(doubt.place, doubt)
        return list(doubts.values())

    def _force_counters(self, usual: Callable[[Case], set[Place]]) -> Iterator[Doubt]:
        """One may put a secret where another looks much later, or where some message does."""
        two_sided, cases = self.study.tracer.is_two_sided, self.study.cases
        counted = self.counted[:MAX_GATES]
        unmet = tuple(gate for gate in counted if not two_sided(gate.place))
        tries = [(self.found[unmet[0]][0], unmet)] if len(unmet) > 1 else []
        tries += (
            (case, (gate,)) for gate in counted for case in cases if case.sequence.is_all_watched
        )
        for number, (case, gates) in enumerate(tries):
            if number >= _MOST_FORCED or self._work > _MOST_WORK:
                self.study.left_out["some counters' gates in the other sequences"] += 1
                continue
            sightings, _ = self._follow(case, gates, patterns=self._patterns(case))
            new = (one for one in sightings if one.place not in usual(case))
            yield from (Doubt(gates[0].place, Source.PROGRESS, one) for one in new)

    def _prolong(self, found: _Found, usual: Callable[[Case], set[Place]]) -> Iterator[Doubt]:
        """A gate may end a loop, which with another message, day or setting runs into a secret."""
        tracer = self.study.tracer
        loops = [gate for gate in found if tracer.is_two_sided(gate.place) or _ends_one_turn(gate)]
        for number, gate in enumerate(loops):
            case, before = found[gate]
            if number >= _MOST_FORCED or self._work > _MOST_WORK or len(before) == MAX_GATES:
                self.study.left_out["longer runs of some loops"] += 1
                continue
            longer, function = Turn(gate.stack, _PASSES), code.function_around(gate.place)
            if tracer.is_two_sided(gate.place):
                longer = Turn(gate.stack, prolongs=_PASSES)
            for one in self._follow(case, before, patterns=self._patterns(case), more=[longer])[0]:
                is_inside = function in map(code.function_around, (one.place, *one.callers))
                if is_inside and one.place not in usual(case):
                    yield Doubt(gate.place, gate.source, one)

    def _on_settings(self) -> _Found:
        """The start-up may set a count in any way, as from a file whose form nobody can guess."""
        case = self.study.case_set.case(sequences.EVERY_CALL)
        sightings, _ = self._follow(case, (), Source.SETTINGS)
        steered = (one for one in sightings if one.place not in self.study.sites)
        return {gate: (case, ()) for one in steered for gate in _gates_at(one, Source.SETTINGS)}

    def _find(self, case: Case, source: Source, forced: tuple[Gate, ...] = ()) -> None:
        """What a secret reaches too is a site, and has been judged as one."""

        def reached_from(start: Source) -> list[Gate]:
            sightings, _ = self._follow(case, forced, start)
            others = {one.place for one in sightings} - self.study.sites.keys()
            is_own = any(map(runtime.is_targets, others))
            self.has_counters |= is_own and start is Source.PROGRESS
            return [gate for one in sightings for gate in _gates_at(one, source)]

        new = [gate for gate in reached_from(source) if gate not in self.found]
        sites = set(reached_from(Source.SECRETS) if new else ())
        self.found |= {gate: (case, forced) for gate in new if gate not in sites}

    def _patterns(self, case: Case) -> Patterns:
        stores = self.study.twins.stores(case.sequence)
        return public_patterns(case, self.study.tracer.outcome(case), stores)

    def _secret_places(self, case: Case) -> set[Place]:
        return {one.place for one in self._follow(case, (), patterns=self._patterns(case))[0]}

    def _follow(
        self,
        case: Case,
        forced: tuple[Gate, ...],
        source: Source = Source.SECRETS,
        patterns: Patterns | None = None,
        more: Sequence[Turn] = (),
    ) -> tuple[list[Sighting], bool]:
        """With whether the run ended as the target chose. Only a forced one may fail to."""
        tracer, turns = self.study.tracer, [*(Turn(gate.stack) for gate in forced), *more]
        try:
            ending = shadow.follow(tracer, case, Order(patterns, source, turns)).ending
        except BreakdownError:
            if not (turns and tracer.buffer.head.trouble):
                raise
            return tracer.sightings(), False
        finally:
            self._work += tracer.buffer.head.work * bool(turns)
        if ending is not None and not turns:
            raise BreakdownError("did not come to the end of its calls")
        is_cut_short = tracer.buffer.head.trouble & Trouble.ABANDONED
        is_whole = not is_cut_short and (ending is None or runtime.is_deliberate(ending))
        # A run that the target aborts is judged as a guard is: it gives no signature.
        return [] if is_whole and (ending or 0) < 0 else tracer.sightings(), is_whole


def _ends_one_turn(gate: Gate) -> bool:
    """Whether a setting keeps it from jumping back. The other gates are forced for good anyway."""
    return gate.source is Source.SETTINGS and _jumps_back(gate)


def _jumps_back(gate: Gate) -> bool:
    one = code.instruction_at(gate.place)
    return bool(one and one.target and one.target <= one.address)


def _gates_at(one: Sighting, source: Source) -> Iterator[Gate]:
    """A search such as `memmem` gives an untainted result, so its caller's test is the gate.

    To put a count or the time into words takes dozens of decisions, which are left to detours.py.
    """
    if not runtime.is_targets(one.place):
        return
    if source is Source.PROGRESS and runtime.only_formats(one.place):
        return
    is_search = one.inner and source is Source.MESSAGE
    first = (is_search and code.test_of_result(one.place)) or code.instruction_at(one.place)
    if first and first.flow is Flow.BRANCH:
        yield Gate((one.place._replace(offset=first.address), *one.callers[:GATE_CALLERS]), source)
