"""Run the harness under valgrind's memcheck with the seed marked as uninitialised (ctgrind)."""

import re
import signal
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from edlab.core import process
from edlab.core.process import BreakdownError, CrashError
from edlab.ct.sites import code, forms, runtime, stripped, wire
from edlab.ct.sites.cases import PLANTED_PAIR, Case
from edlab.ct.sites.engines import valgrind
from edlab.ct.sites.evidence import Effect, Sighting
from edlab.ct.sites.harness import CaseError, HarnessProcess, Processor, checked
from edlab.ct.sites.steps import MAX_WATCHED_STEPS, CallSequence
from edlab.ct.sites.wire import Draws, Place, Probe, RunResult
from edlab.target.target import Target

SIGNATURE_BYTES = 64
_OPTIONS = (
    "--tool=memcheck",
    *valgrind.OPTIONS,
    "--default-suppressions=no",
    "--error-limit=no",
    "--leak-check=no",
    "--num-callers=16",
    "--xml=yes",
)
_EFFECTS = {
    b"UninitCondition": Effect.BRANCH,
    b"UninitValue": Effect.ADDRESS,
    b"SyscallParam": Effect.SYSTEM_CALL,
}
# A process that is killed, or runs another program, leaves its XML without an end.
_REPORT = re.compile(rb"<kind>(\w+)</kind>.*?<stack>(.*?)</stack>|<text>step (\d+)", re.DOTALL)
_NO_STEP = -1


@dataclass(frozen=True)
class Taint:
    """`scouted` has the outcomes of the scouts that showed nothing new, or that crashed."""

    processor: Processor
    outcomes: dict[Case, RunResult]
    sightings: list[Sighting]
    scouted: dict[Case, RunResult] = field(default_factory=dict)

    @property
    def tainted_bytes(self) -> int:
        """How much of every signature the taint reached."""
        return min(outcome.tainted_bytes for outcome in self.outcomes.values())

    @cached_property
    def places(self) -> set[Place]:
        return {sighting.place for sighting in self.sightings}


@dataclass(frozen=True)
class Memcheck:
    """The first of `cases` is the cold one.

    One of the `scouts` counts as a case only if its taint reaches a new place: a length may send a
    secret into code that otherwise handles public data, with no new code on the way. So may
    a long run of calls, which is then repeated with only the steps watched that do.
    """

    target: Target
    program: Path
    cases: Sequence[Case]
    draws: Draws = Draws.LATER
    scouts: Sequence[Case] = ()

    def run(self, probes: Sequence[Probe] = (), earlier: Taint | None = None) -> Taint:
        """With `probes`, the values that the `earlier` run gave are declassified as they appear."""
        outcomes: dict[Case, RunResult] = {}
        scouted: dict[Case, RunResult] = {}
        sightings: list[Sighting] = []
        with TemporaryDirectory(prefix="edlab-") as folder, self._start(folder) as harness:
            harness.draws, logs = self.draws, _Logs(Path(folder), harness)
            logs.read()  # What is there by now is about the program's start.
            harness.run_here(PLANTED_PAIR[0])
            if not {Effect.BRANCH, Effect.ADDRESS} <= {one.effect for one in logs.read()}:
                raise BreakdownError(
                    "showed no sign of its planted leaks; is memcheck.h installed?"
                )
            waiting = list(earlier.outcomes if earlier else (*self.cases, *self.scouts))
            for case in waiting:
                harness.arm(probes)  # Again, for a library that is loaded on first use.
                values = _values(case, earlier.outcomes[case]) if earlier else b""
                # The first run warms the process up. A fork would leave its threads behind.
                is_forked = outcomes and harness.threads == 1
                is_long = len(case.sequence.watched) > MAX_WATCHED_STEPS
                if is_long and not is_forked:  # One process would not report a place again.
                    continue
                run = harness.run if is_forked else harness.run_here
                outcome, seen = run(case, values=values), logs.read()
                known = {one.place for one in sightings}
                steps = {step for one, step in seen.items() if one.place not in known}
                if is_long and steps:
                    waiting += [replace(case, sequence=one) for one in _parts(case.sequence, steps)]
                elif earlier or case in self.cases or (steps and outcome.ending is None):
                    outcomes[case] = checked(case, outcome)
                    sightings += seen
                else:
                    scouted[case] = outcome
            harness.finish()
        return Taint(harness.processor, outcomes, list(dict.fromkeys(sightings)), scouted)

    def is_refused(self, error: CaseError | CrashError) -> bool:
        """Whether valgrind lacks an instruction, or the target will not run on its processor.

        A library that finds a feature missing stops on purpose, and before its first key.
        """
        if error.ending is None or not runtime.is_deliberate(error.ending):
            return False
        if error.ending == -signal.SIGILL:
            return True
        load = replace(self.cases[0], sequence=self.cases[0].sequence.only([0]))
        try:
            replace(self, cases=[load], scouts=()).run()
        except (CaseError, CrashError) as again:
            return again.ending == error.ending
        return False

    def _start(self, folder: str) -> HarnessProcess:
        """Each forked process gets a log of its own."""
        log = f"--xml-file={folder.replace('%', '%%')}/%p.xml"
        prefix = [process.require("valgrind"), *_OPTIONS, log]
        start = partial(HarnessProcess, self.target, prefix=prefix)
        return stripped.if_need_be(start, self.program)


def _parts(long: CallSequence, steps: set[int]) -> list[CallSequence]:
    """Those that watch these steps; or all of it, if a report's step is not known."""
    return long.windows() if _NO_STEP in steps else [long.up_to([at]) for at in sorted(steps)]


def _values(case: Case, outcome: RunResult) -> bytes:
    return wire.pack_values([forms.of(*publics) for publics in outcome.publics(case)])


class _Logs:
    def __init__(self, folder: Path, harness: HarnessProcess) -> None:
        self._folder, self._harness = folder, harness
        self._read_to: Counter[Path] = Counter()
        self._caller = cache(self._call_at)

    def read(self) -> dict[Sighting, int]:
        """The reports that are new since the last time, each with the step that it came in.

        A short run names no steps. Nor does a child of the target's, which has a log of its own.
        """
        found: dict[Sighting, int] = {}
        for log in sorted(self._folder.iterdir()):
            step = _NO_STEP
            for report in _REPORT.finditer(log.read_bytes(), self._read_to[log]):
                self._read_to[log] = report.end()
                step = int(report[3] or step)
                if effect := _EFFECTS.get(report[1]):
                    first, *rest = (int(ip, 16) for ip in re.findall(rb"<ip>(\w+)<", report[2]))
                    stack = [self._harness.place(first), *map(self._caller, rest)]
                    if effect is Effect.SYSTEM_CALL:  # It gives the address after the instruction.
                        stack[0] = code.system_call_before(stack[0])
                    found.setdefault(Sighting.of(effect, stack, self._harness.paths), step)
        return found

    def _call_at(self, address: int) -> Place:
        """Valgrind gives the last byte of the call."""
        return code.call_before(self._harness.place(address + 1))
