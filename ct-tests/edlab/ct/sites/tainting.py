"""Run the two taints on a build: memcheck's, and the native one beside it or in its place."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from edlab.core.process import BreakdownError, CrashError
from edlab.ct.sites import sequences, shadow
from edlab.ct.sites.cases import Case
from edlab.ct.sites.examination import TAINT, Examination
from edlab.ct.sites.harness import CaseError
from edlab.ct.sites.study import SiteStudy
from edlab.ct.sites.taint import SIGNATURE_BYTES, Memcheck
from edlab.ct.sites.wire import Draws
from edlab.target.target import Target

# What the calls of memcheck's scouts may come to, in the blocks and accesses of a trace.
_SCOUTED_EVENTS, _EVENTS_OF_A_REPORT = 2 * 10**8, 100


def scouts_for(study: SiteStudy) -> list[Case]:
    case_set, most = study.case_set, _most_scouted(study)
    return list(map(case_set.case, sequences.scouts(case_set.calls, most, case_set.daring)))


def _most_scouted(study: SiteStudy) -> int:
    """Memcheck takes a backtrace at each pass through a site, and checked arithmetic has many."""
    tracer, base = study.tracer, study.case_set.base
    if not study.case_set.is_thorough:
        return 0
    cost = tracer.events[base]
    if not tracer.engine.is_emulated:
        with suppress(BreakdownError):
            shadow.follow(tracer, base, shadow.Order())
            cost = max(cost, tracer.buffer.head.reports * _EVENTS_OF_A_REPORT)
    return max(_SCOUTED_EVENTS // cost, 1)


@dataclass
class Taints:
    """They add to `result`. Memcheck runs once, until `memcheck` is cleared."""

    target: Target
    program: Path
    result: Examination
    is_wanted: bool
    memcheck: Memcheck | None = None
    needs_real_cpu: bool = False

    def run_memcheck(self, cases: list[Case], draws: Draws, scouts: Sequence[Case] = ()) -> None:
        result = self.result
        if self.memcheck or not self.is_wanted:
            return
        cases = list(dict.fromkeys(cases))
        self.memcheck = Memcheck(self.target, self.program, cases, draws, scouts)
        with result.attempt(TAINT):
            try:
                result.memcheck = self.memcheck.run()
            except (CaseError, CrashError) as error:
                self.needs_real_cpu = self.memcheck.is_refused(error)
                raise
            result.processors[TAINT] = result.memcheck.processor
            result.scouted |= result.memcheck.scouted
            result.sites.note_taint(result.memcheck.sightings)

    def watch_long_lives(self, study: SiteStudy) -> None:
        """What a count brings about after thousands of calls may then get a witness."""
        if not (self.memcheck and self.result.memcheck):
            return
        if study.tracer.engine.threads > 1:  # Memcheck needs a fork for each.
            study.left_out["long runs of calls, in a target that keeps threads"] = 1
            return
        cases = list(self.result.memcheck.outcomes)
        lives = list(map(study.case_set.case, sequences.lives(_most_scouted(study))))
        with self.result.attempt(TAINT):
            taint = replace(self.memcheck, cases=cases, scouts=lives).run()
            self.result.scouted |= taint.scouted
            for case in list(taint.outcomes)[len(cases) :]:
                study.take_on(case.sequence, is_swept=True)

    def run_shadow(self, study: SiteStudy) -> None:
        """It stands in for memcheck on a build that will not run on valgrind's processor.

        It cannot for a constructor's draws, which only memcheck taints.
        """
        result = self.result
        if study.tracer.engine.is_emulated or not (result.memcheck or self.needs_real_cpu):
            return
        try:
            result.shadow = shadow.run(study.tracer, study.cases)
            result.reaches_in_memory = result.shadow.tainted_bytes < SIGNATURE_BYTES and all(
                shadow.reaches_in_memory(study.tracer, case) for case in study.cases
            )
        except BreakdownError as error:
            result.no_shadow = f"Under the native taint, the harness {error}."
        else:
            if self.needs_real_cpu and not study.tracer.engine.draws_early:
                result.gaps.pop(TAINT, None)
