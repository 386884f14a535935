"""All that taint and trace have learnt of one build."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from edlab.core.errors import MissingToolError
from edlab.core.process import BreakdownError
from edlab.ct.sites.cases import Case
from edlab.ct.sites.engines import Engine
from edlab.ct.sites.evidence import SiteKind, Sites
from edlab.ct.sites.gates import Doubt
from edlab.ct.sites.harness import CaseError, Processor
from edlab.ct.sites.study import SiteStudy
from edlab.ct.sites.taint import Taint
from edlab.ct.sites.wire import Place, RunResult
from edlab.report.model import Status

TAINT, TRACE = "taint", "trace"
_WHERE = {TAINT: "Under valgrind", TRACE: "Under the tracer"}
_UNSORTED = "the run was stopped before the lab had sorted it"
_UNCONFIRMED = "the run was stopped before the lab had confirmed the two keys that differ there"


@dataclass(frozen=True)
class Gap:
    """Why a tool did not get to the end. A failure may have the case that shows it.

    `is_trapped` is whether SIGTRAP ended a run.
    """

    status: Status
    reason: str
    case: Case | None = None
    is_trapped: bool = False


STOPPED = Gap(Status.INCONCLUSIVE, "The run was stopped before its end.")


@dataclass
class Examination:
    """`label` names the build; it is empty for the default one.

    `memcheck` and `shadow` are the taint under valgrind and on this CPU, and `no_shadow` why the
    second is missing. `scouted` has the further runs that memcheck alone watched.
    `untraced` is where this CPU leaves the code that the tracer ran. `swept` is
    the number of calls that looked for such code, and `searched` that of the keys in a search.
    `crash` is one that those calls met, which did not stop the tools. `gates` is how many were
    forced, or None if none was looked for, and `gated` is what that left in doubt.
    `inversions` counts the other decisions that were inverted, cut short and left out.
    `has_noise` is whether the target draws randomness that is no secret (see draws.py).
    `reaches_in_memory` is whether signatures lose their taint only after they have been made.
    `settings` has each variable that was set, and the values that need their own examination.
    """

    label: str = ""
    sites: Sites = field(default_factory=Sites)
    gaps: dict[str, Gap] = field(default_factory=dict)
    processors: dict[str, Processor] = field(default_factory=dict)
    engine: Engine | None = None
    memcheck: Taint | None = None
    scouted: dict[Case, RunResult] = field(default_factory=dict)
    shadow: Taint | None = None
    no_shadow: str = ""
    reaches_in_memory: bool = False
    study: SiteStudy | None = None
    untraced: list[Place] = field(default_factory=list)
    swept: int = 0
    crash: Gap | None = None
    searched: int = 0
    gates: int | None = None
    gated: list[Doubt] = field(default_factory=list)
    inversions: tuple[int, int, int] = (0, 0, 0)
    has_noise: bool = False
    settings: dict[str, list[str]] = field(default_factory=dict)
    needs_another_cpu: bool = False

    @property
    def taints(self) -> list[Taint]:
        return list(filter(None, (self.memcheck, self.shadow)))

    @property
    def has_failed(self) -> bool:
        """In each check that is judged."""
        gaps = filter(None, (self.crash, *self.gaps.values()))
        leaks = (site for site in self.sites.values() if site.sort()[0] is SiteKind.LEAK)
        has_leak = not self.sites.may_be_accepted and any(
            site.tainted or not self.sites.is_taint_judged for site in leaks
        )
        return has_leak or any(gap.status is Status.FAIL for gap in gaps)

    @contextmanager
    def attempt(self, tool: str) -> Iterator[None]:
        """Note it as a gap if the tool is missing, or breaks down."""
        try:
            yield
        except MissingToolError as error:
            self.gaps[tool] = Gap(Status.SKIPPED, str(error))
        except BreakdownError as error:
            case = error.case if isinstance(error, CaseError) else None
            reason = f"{_WHERE[tool]}, the harness {error}."
            is_trapped = isinstance(error, CaseError) and error.ending == -signal.SIGTRAP
            self.gaps[tool] = Gap(Status.INCONCLUSIVE, reason, case, is_trapped)

    def stop(self, status: Status, reason: str, case: Case | None = None) -> "Examination":
        self.gaps = dict.fromkeys((TAINT, TRACE), Gap(status, reason, case))
        return self

    def so_far(self) -> "Examination":
        """A copy for a run that the user stops. No site in it has had all of its experiments."""
        sites = Sites(
            (place, replace(site, alibi=_UNCONFIRMED, obstacle=_UNSORTED))
            for place, site in self.sites.copy().items()
            if site.sort()[0] in (SiteKind.LEAK, SiteKind.UNRESOLVED)
        )
        copy = Examination(self.label, sites, engine=self.engine)
        return copy.stop(STOPPED.status, STOPPED.reason)
