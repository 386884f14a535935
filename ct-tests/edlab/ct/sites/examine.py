"""Put one build of a target through taint and trace, and gather the evidence."""

import signal
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from edlab.binary import symbols
from edlab.binary.symbols import Architecture
from edlab.core import process
from edlab.core.context import Advance, Share
from edlab.core.errors import MissingToolError
from edlab.core.process import BreakdownError, CrashError
from edlab.ct.sites import (
    alibis,
    coincidences,
    declassifying,
    draws,
    extremes,
    guards,
    hidden,
    noise,
    prefixes,
    roaming,
    scouting,
    search,
    settings,
    thresholds,
)
from edlab.ct.sites.cases import Case, CaseSet
from edlab.ct.sites.detours import Detours
from edlab.ct.sites.engines import Engine
from edlab.ct.sites.engines.native import Native
from edlab.ct.sites.engines.valgrind import Valgrind
from edlab.ct.sites.evidence import Sites
from edlab.ct.sites.examination import TAINT, TRACE, Examination, Gap
from edlab.ct.sites.gates import Gates
from edlab.ct.sites.harness import (
    CaseError,
    Configured,
    Harness,
    HarnessProcess,
    checked,
    is_hedged,
    unwatched,
)
from edlab.ct.sites.sequences import BASIC, EVERY_CALL
from edlab.ct.sites.steps import CallSequence
from edlab.ct.sites.study import SiteStudy
from edlab.ct.sites.tainting import Taints, scouts_for
from edlab.ct.sites.tracer import Tracer
from edlab.ct.sites.valgrinds_path import ValgrindsPath
from edlab.ct.sites.wire import Draws, EngineLimitError, Place, RunResult
from edlab.report.model import Status
from edlab.target.seam import SeamStatus
from edlab.target.target import Target

# What depends on where the stack happens to lie does not show in every process.
_PROCESSES = 3
_ROUNDS_FOR_STRAYS = 3
_NEEDS_NATIVE = (
    "gates, inversions, settings and the values before guards, for want of the native engine"
)


def examine(
    target: Target,
    program: Path,
    case_set: CaseSet,
    tools: Collection[str],
    advance: Advance = lambda _: None,
    underway: Examination | None = None,
) -> Examination:
    """For a program that this machine can run. The shares told to `advance` add up to 1 at most.

    It fills `underway` as it goes. One whose randomness turns out to be noise is examined again,
    with that as no secret.
    """
    examiner = _Examiner(
        target, program, case_set, TAINT in tools, advance, underway or Examination()
    )
    if TRACE not in tools:
        with examiner.result.attempt(TAINT):
            process.require("valgrind")
    first = examiner.result if examiner.result.gaps else examiner.run()
    if not first.has_noise:
        return first
    first.has_noise = False
    again = _Examiner(target, program, case_set, TAINT in tools, lambda _: None, draws=Draws.NONE)
    return again.result if again.run().has_noise else first


def examine_emulated(start: Callable[[], Engine], case_set: CaseSet) -> Examination:
    """For a program of another architecture, which only the tracer can follow."""
    result = Examination()
    with result.attempt(TRACE), start() as result.engine:
        result.engine.warm_up(case_set.warm_up)
        case_set = _offering(case_set, result.engine.run)
        study = result.study = SiteStudy(Tracer(result.engine), case_set, result.sites)
        study.begin()
        study.run(lambda _: None)
        result.untraced = _follow_strays(study, lambda: study.run(lambda _: None))
        alibis.find(study)
        study.explain_leaks()
    return result


def start_engine(target: Target, program: Path) -> Engine:
    """The real processor where the lab can trace on it, and elsewhere valgrind."""
    is_x86_64 = symbols.load(program).architecture is Architecture.X86_64
    return Native(target, program) if is_x86_64 else Valgrind.start(target, program)


def _offering(case_set: CaseSet, run: Callable[[Case], RunResult]) -> CaseSet:
    """With the sequences for the signing calls that the target turns out to have."""
    results = checked(case := case_set.case(EVERY_CALL), run(case)).steps
    signing = list(zip(EVERY_CALL.steps, results, strict=True))[1:]
    return case_set.offering([s.call for s, r in signing if r.status != SeamStatus.UNSUPPORTED])


def _follow_strays(study: SiteStudy, judge: Callable[[], None]) -> list[Place]:
    """Returns where those went that are still left over."""
    for _ in range(_ROUNDS_FOR_STRAYS):
        if study.strays and not study.sites.has_leak:
            study.adopt_strays()
            judge()
    return [] if study.sites.has_leak else list(study.strays.values())


@dataclass
class _Examiner:
    target: Target
    program: Path
    case_set: CaseSet
    wants_taint: bool
    advance: Advance
    result: Examination = field(default_factory=Examination)
    draws: Draws = Draws.LATER

    def __post_init__(self) -> None:
        self.taints = Taints(self.target, self.program, self.result, self.wants_taint)
        self._share = Share(self.advance)

    def run(self) -> Examination:
        result = self.result
        try:
            if not self._sign_natively():
                return result.stop(Status.SKIPPED, "The target does not sign.")
        except BreakdownError as error:
            ending = error.ending if isinstance(error, CrashError | CaseError) else None
            result.needs_another_cpu = ending == -signal.SIGILL
            has_crashed = isinstance(error, CrashError) or ending is not None
            return self._stop(Status.FAIL if has_crashed else Status.INCONCLUSIVE, error)
        with result.attempt(TRACE):
            self._trace()
        if gap := result.gaps.get(TRACE):
            self.taints.run_memcheck(self.case_set.samples, self.draws)
            result.no_shadow = result.no_shadow or gap.reason
            for site in result.sites.values():
                site.obstacle = site.obstacle or f"sorting it needs the tracer: {gap.reason[:-1]}"
        for gap in list(result.gaps.values()):
            if gap.case and (failure := self._fails_natively(gap.case)):
                return self._stop(Status.FAIL, failure)
        return result

    def _stop(self, status: Status, error: BreakdownError) -> Examination:
        case = error.case if isinstance(error, CaseError) else None
        return self.result.stop(status, f"Run natively, the harness {error}.", case)

    def _natively(self) -> HarnessProcess:
        harness = HarnessProcess(self.target, self.program)
        harness.draws = self.draws
        return harness

    def _sign_natively(self) -> bool:
        """Learn which calls the target has, and whether its nonces are those of RFC 8032."""
        with self._natively() as harness:
            harness.use_real_clocks()
            self.result.processors["native"] = harness.processor
            outcome = harness.run_here(base := self.case_set.base)
            if any(step.status == SeamStatus.UNSUPPORTED for step in outcome.steps):
                return False
            if is_hedged(base, checked(base, outcome)):
                self.draws = Draws.ALL
            self.case_set = _offering(self.case_set, harness.run_here)
            for case in self.case_set.samples:
                checked(case, harness.run_here(case))
        return True

    def _fails_natively(self, case: Case) -> CaseError | None:
        """A crash or a refusal is the target's own only if no tool is needed to bring it about."""
        warm_up = [] if case.sequence.is_cold else [unwatched(self.case_set.warm_up)]
        try:
            with self._natively() as harness:
                harness.use_real_clocks()
                for one in (*warm_up, case):
                    checked(one, harness.run_here(one))
        except BreakdownError as error:
            return error if isinstance(error, CaseError) else None
        return None

    def _trace(self) -> None:
        """Valgrind can follow some of what the native engine cannot, such as a signal's handler."""
        result = self.result
        try:
            self._trace_with(start_engine)
        except EngineLimitError as limit:
            if result.engine and result.engine.is_emulated:
                raise
            result.sites, result.shadow, result.memcheck = Sites(), None, None
            self.taints.memcheck = None
            try:
                self._trace_with(Valgrind.start)
            except MissingToolError as error:
                raise BreakdownError(f"{limit}; valgrind might follow that, but {error}") from error
            except CaseError as error:
                if error.ending != -signal.SIGILL:
                    raise
                raise BreakdownError(f"{limit}; valgrind lacks an instruction too") from error

    def _begin(self, engine: Engine) -> SiteStudy:
        result = self.result
        result.engine, result.sites = engine, Sites()
        engine.draws, result.processors[TRACE] = self.draws, engine.processor
        result.sites.may_be_accepted = bool(self.target.file.accepted_sites)
        result.sites.is_taint_judged = self.wants_taint
        result.study = SiteStudy(Tracer(engine), self.case_set, result.sites)
        result.study.begin()
        self.case_set = result.study.case_set
        return result.study

    def _trace_with(self, start: Callable[[Target, Path], Engine]) -> None:
        result = self.result
        with ExitStack() as engines:
            main = self._begin(engines.enter_context(start(self.target, self.program)))
            is_native = self.case_set.is_thorough and not main.tracer.engine.is_emulated
            if is_native and self.draws is Draws.LATER and draws.begin_with_masks(main):
                self.draws = Draws.ALL
                main = self._begin(engines.enter_context(start(self.target, self.program)))
            main.look_ahead()
            self._look_for_more_code(main)
            self._share.reach(0.1)
            paths = ValgrindsPath(self.target, main, engines)
            self._judge(main, paths, self._share.of(0.25), scouts_for(main))
            self._follow_strays(main, paths)
            if is_native and not result.sites.has_leak:
                self._open_gates(main, paths)
            else:
                main.left_out[_NEEDS_NATIVE] = int(self.case_set.is_thorough and not is_native)
            if self.case_set.is_thorough and not result.sites.has_leak:
                self._try_extremes(main)
            self._share.reach(0.85)
            if is_native and not result.sites.has_leak:
                self._try_coincidences(main)
            for study in filter(None, (paths.study, main)):
                alibis.find(study)
                study.explain_leaks()
            result.has_noise = is_native and not result.crash and draws.are_noise(main)
            self._share.reach(1)

    def _try_extremes(self, main: SiteStudy) -> None:
        extremes.doubt_guards(main)
        if not self.result.crash and (found := extremes.silent_wipe(main)):
            secret, bit = found
            self.result.crash = Gap(
                Status.INCONCLUSIVE,
                f"Once some bits in a row of the {secret} were made {bit}, the target wiped its "
                "signature and gave no error. It may do so for rare inputs.",
            )

    def _try_coincidences(self, main: SiteStudy) -> None:
        if likely := coincidences.doubt_guards(main, self._share.of(0.12)):
            with self._natively() as harness:
                harness.warm_up(self.case_set.warm_up)
                search.run_in(main, harness, likely)

    def _follow_strays(self, main: SiteStudy, paths: ValgrindsPath) -> None:
        self.result.untraced += _follow_strays(main, lambda: self._judge_again(main, paths))

    def _open_gates(self, main: SiteStudy, paths: ValgrindsPath) -> None:
        """With a real message if one can be found, since only that can witness a leak."""
        result, gates = self.result, Gates(main)
        gates.find()
        self._share.reach(0.45)
        (doubts, steered), known = roaming.find(main, gates.counted), len(main.pairs)
        self._share.reach(0.5)
        prefixes.try_constants(gates)
        is_alone, scouts = self.taints.needs_real_cpu, scouts_for(main)
        doubts += scouting.run(main, steered, scouts, is_alone=is_alone)
        if gates.has_counters:
            self.taints.watch_long_lives(main)
        if swept := thresholds.sweeps(steered, main):
            result.untraced += self._sweep(main, main.tracer.engine, swept)
        self._share.reach(0.6)
        if len(main.pairs) > known:
            self._judge_again(main, paths)
            self._follow_strays(main, paths)
        if not main.sites.has_leak:
            gates.find()
            forced, result.gates = gates.force(), len(gates.found)
            (detours := Detours(main)).take(self._share.of(0.1))
            detours.take_asides(self._share.of(0.1))
            result.inversions = detours.tried, detours.cut_short, detours.left
            result.gated = [*doubts, *detours.doubts.values(), *forced]
            if not isinstance(self.target, Configured):
                result.settings = dict(settings.tried(self.target, main, scouts))

    def _judge_again(self, main: SiteStudy, paths: ValgrindsPath) -> None:
        self.taints.memcheck = None
        self._judge(main, paths, lambda _: None)

    def _judge(
        self,
        main: SiteStudy,
        paths: ValgrindsPath,
        advance: Advance,
        scouts: Sequence[Case] = (),
    ) -> None:
        """Taint the leading cases, compare the pairs, and sort the sites."""
        result = self.result
        if scouts and not main.tracer.engine.is_emulated:  # Memcheck is blind to divisions.
            for sequence in main.operands.scout(main.pairs[BASIC][0], scouts):
                main.take_on(sequence, is_swept=True)
        cases = [*self.case_set.samples, *main.cases]
        self.taints.run_memcheck(cases, self.draws, scouts)
        for case in result.memcheck.outcomes if scouts and result.memcheck else ():
            if case not in cases:
                main.take_on(case.sequence, is_swept=True)
        self.taints.run_shadow(main)
        advance(0.6)
        if result.shadow:
            result.sites.note_taint(result.shadow.sightings)
        main.run(lambda share: advance(0.4 * share))
        noise.find(main)
        if main.is_spent:
            for site in result.sites.values():
                site.obstacle = site.obstacle or "the lab stopped sorting once it had found leaks"
        else:
            self._sort(main, paths)

    def _sort(self, main: SiteStudy, paths: ValgrindsPath) -> None:
        """Learn which taint is public and which branches are guards, and try to set them off."""
        result = self.result
        paths.study_sites()
        if any(site.tainted and not site.witness for site in result.sites.values()):
            with result.attempt(TAINT):
                declassifying.run(result, self.taints.memcheck, main, paths)
        for study in filter(None, (paths.study, main)):
            guards.find(study)
        if any(site.tainted for site in result.sites.values()):
            with self._natively() as harness:
                harness.warm_up(self.case_set.warm_up)
                result.searched = max(result.searched, search.run(main, harness))
            guards.doubt_corrections(main)

    def _look_for_more_code(self, study: SiteStudy) -> None:
        result, engine = self.result, study.tracer.engine
        if not engine.is_emulated:
            if self.case_set.is_thorough:
                result.untraced = self._sweep(study, engine)
            return
        found: list[set[Place]] = []
        while len(found) < _PROCESSES and all(found):
            with self._natively() as harness:
                harness.warm_up(self.case_set.warm_up)
                left = self._sweep(study, harness) if self.case_set.is_thorough else []
                probes = hidden.watches(study)
                found.append(
                    {*left}.union(*(hidden.reached(harness, c, probes) for c in study.cases))
                )
        result.untraced = sorted(set.intersection(*found))

    def _sweep(
        self, study: SiteStudy, harness: Harness, swept: Sequence[CallSequence] = ()
    ) -> list[Place]:
        calls, untraced, crashes = hidden.sweep(study, harness, swept)
        self.result.swept = calls + self.result.swept * bool(swept)
        for error in crashes:
            if not (self.result.crash and self.result.crash.status is Status.FAIL):
                self.result.crash = self._crash(error)
        return list(untraced)

    def _crash(self, error: CaseError) -> Gap:
        what = f"the harness {error}, in these calls: {error.case.sequence}."
        if self._fails_natively(error.case):
            return Gap(Status.FAIL, f"Run natively, {what}", error.case)
        return Gap(Status.INCONCLUSIVE, f"With the lab's breakpoints and clock, {what}", error.case)
