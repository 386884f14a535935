"""Invert each decision that no input changed, whatever it follows, and see what secrets reach then.

A length, a failed allocation, a process's id or a rare public value may steer a branch, and a
conditional move may choose a pointer. The sources cannot all be listed, as they are for gates. But
a run that still signs rightly with a decision inverted has taken a real alternative.
"""

import signal
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

from edlab.binary.flow import Flow
from edlab.core.process import BreakdownError
from edlab.ct.sites import code, forms, runtime, shadow
from edlab.ct.sites.buffer import Mode
from edlab.ct.sites.cases import Case
from edlab.ct.sites.evidence import SiteKind
from edlab.ct.sites.gates import Doubt
from edlab.ct.sites.harness import checked
from edlab.ct.sites.study import SiteStudy
from edlab.ct.sites.twins import public_patterns
from edlab.ct.sites.wire import Patch, Place, RunResult

# Work is counted in the blocks and accesses of a trace. The taint is slower than a plain run.
_MOST_WORK, _COST_OF_TAINT, _DEEPEST = 2 * 10**8, 3, 4

# A case, and the decisions to invert in it. Each of those is in code that the one before opens.
Detour = tuple[Case, tuple[Place, ...]]


@dataclass
class Detours:
    """`tried` counts the inversions, and `left` those that there was no work left for."""

    study: SiteStudy
    tried: int = 0
    left: int = 0
    doubts: dict[Place, Doubt] = field(default_factory=dict)
    _work: int = 0

    def take(self) -> None:
        waiting, usual = list(self._first()), cache(self._secret_places)
        known = {*self.study.tracer.first_runs}
        for case, places in waiting:
            if self._work > _MOST_WORK:
                break
            self.tried += 1
            patches = list(filter(None, map(code.inverted, places)))
            with suppress(BreakdownError):  # Such a run is none that the target could make.
                outcome, path = self._try(case, patches)
                opened = self._own(at for at in dict.fromkeys(path) if at not in known)
                known.update(opened)
                if len(places) < _DEEPEST:
                    waiting += [(case, (*places, at)) for at in opened if code.inverted(at)]
                if outcome.steps != self.study.tracer.outcome(case).steps:
                    # Its public values are not the known ones, so they would look like secrets.
                    self._look(case, patches, {*usual(case), *self.study.sites})
                else:
                    self._look(case, patches, usual(case))
        self.left = len(waiting) - self.tried

    def _first(self) -> Iterator[Detour]:
        """What a secret steers is a site, and has been judged as one."""
        tracer, sites = self.study.tracer, self.study.sites
        for module, one in code.instructions(self._own(tracer.first_runs)):
            place = Place(module, one.address)
            is_open = one.flow is Flow.BRANCH and tracer.untaken_side(place)
            is_secret = place in sites and sites[place].sort()[0] is not SiteKind.PUBLIC
            is_short = (case := tracer.first_runs[place]).sequence.is_all_watched
            if (is_open or code.is_selection(one.mnemonic)) and is_short and not is_secret:
                yield case, (place,)

    def _own(self, places: Iterable[Place]) -> list[Place]:
        program = self.study.tracer.engine.program
        return [at for at in places if at.module == program and runtime.is_targets(at)]

    def _try(self, case: Case, patches: list[Patch]) -> tuple[RunResult, list[Place]]:
        """With the path that follows the last inversion. Raises unless the results are right."""
        tracer = self.study.tracer
        tracer.buffer.order(Mode.PATCHED, focus=tracer.address(patches[-1].place))
        outcome = tracer.engine.run(case, patches)
        has_hung = outcome.ending == -signal.SIGALRM
        self._work += _MOST_WORK // 2 if has_hung else tracer.events[case]
        checked(case, outcome)
        return outcome, [tracer.place(note[1]) for note in tracer.buffer.notes()]

    def _look(self, case: Case, patches: list[Patch], usual: set[Place]) -> None:
        self._follow(case, patches)
        for one in self.study.tracer.sightings():
            if one.place not in usual:
                self.doubts.setdefault(one.place, Doubt(patches[0].place, None, one))

    def _secret_places(self, case: Case) -> set[Place]:
        self._follow(case, [])
        return {one.place for one in self.study.tracer.sightings()}

    def _follow(self, case: Case, patches: list[Patch]) -> None:
        """New code may complete A, R or S at any of its stores."""
        tracer = self.study.tracer
        self._work += _COST_OF_TAINT * tracer.events[case]
        patterns = public_patterns(case, tracer.outcome(case))._replace(anywhere=range(forms.COUNT))
        shadow.follow(tracer, case, patterns, patches=patches)
