"""Run steps against targets, and keep a report that is whole however the run ends."""

import importlib.metadata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from edlab.core.context import Context
from edlab.core.errors import BuildError, MissingToolError, TargetLostError
from edlab.report.checks import RESTART, START, Definition
from edlab.report.gate import Gate
from edlab.report.model import Check, Finding, Report, Role, Status, TargetReport
from edlab.target import identity, roles, sanity
from edlab.target.session import Session
from edlab.target.target import Target

_DEFAULT_GATE = Gate()


@dataclass(frozen=True)
class Step:
    """Work that yields the results of `checks`. Those that it does not reach are still reported.

    The work may raise MissingToolError (the rest are `skipped`) or BuildError (they are `error`).
    """

    checks: Sequence[Definition]
    work: Callable[[], Iterable[Check]]

    @property
    def ids(self) -> list[str]:
        return [check.id for check in self.checks]


class Runner:
    def __init__(self, context: Context, command: str = "") -> None:
        self.context = context
        self.report = Report(
            lab_version=importlib.metadata.version("edlab"),
            command=command,
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            seed=context.seed,
            cpu=identity.cpu_name(),
        )

    def examine(
        self, target: Target, steps: Sequence[Step], gate: Gate = _DEFAULT_GATE
    ) -> TargetReport:
        """Build and start a target, record what it is, and run the steps."""
        entry = TargetReport(name=target.name, path=target.path)
        gate = replace(gate, accepted=target.file.accepted_findings)
        with self.recording(entry, steps, gate, is_native=target.is_native):
            try:
                self._start(target, entry)
                _run(entry, steps, gate)
            except BuildError as error:
                entry.checks.append(START.result(Status.ERROR, str(error)))
                _fill(entry, steps, Status.SKIPPED, "the target could not be built or started")
            except TargetLostError as error:
                entry.checks.append(_lost(error))
                _fill(entry, steps, Status.SKIPPED, "the target stopped working")
        return entry

    def measure(self, entry: TargetReport, steps: Sequence[Step], gate: Gate) -> TargetReport:
        """Run steps on something that is not a process to start, such as a trace set."""
        with self.recording(entry, steps, gate):
            _run(entry, steps, gate)
        return entry

    @contextmanager
    def recording(
        self,
        entry: TargetReport,
        steps: Sequence[Step] = (),
        gate: Gate = _DEFAULT_GATE,
        *,
        is_native: bool = False,
    ) -> Iterator[TargetReport]:
        """Add an entry to the report. However the block ends, its checks go through the gate."""
        self.report.targets.append(entry)
        try:
            yield entry
        finally:
            _fill(entry, steps, Status.SKIPPED, "the run was stopped first")
            gate.apply(entry, is_native=is_native)

    def _start(self, target: Target, entry: TargetReport) -> None:
        with self.context.progress(f"Building {target.name}", None), Session(target) as session:
            for field, value in identity.describe(session):
                setattr(entry, field, value)
            entry.checks.extend(filter(None, [sanity.diagnose(session)]))
            if found := roles.declared(session):
                entry.roles = found
                entry.notes.append(f"{_declaration(found).capitalize()}, and is audited for that.")
                target.lacks.update(roles.operations_without(found))


def _declaration(found: list[Role]) -> str:
    doings = {
        Role.VERIFIER: "verifies",
        Role.SIGNER: "signs",
        Role.KEY_HOLDER: "signs with a key of its own",
    }
    return f"the target declares that it only {' and '.join(doings[role] for role in found)}"


def _run(entry: TargetReport, steps: Sequence[Step], gate: Gate) -> None:
    for step in steps:
        if all(check_id in gate.skipped for check_id in step.ids):
            _fill(entry, [step], Status.SKIPPED, "left out by --skip")
            continue
        idle = [check for check in step.checks if not check.applies_to(entry.roles)]
        entry.checks += [check.skipped(_declaration(entry.roles or [])) for check in idle]
        try:
            for check in step.work() if len(idle) < len(step.checks) else ():
                entry.checks += [check] * all(check.id != other.id for other in idle)
        except BuildError as error:
            status = Status.SKIPPED if isinstance(error, MissingToolError) else Status.ERROR
            _fill(entry, [step], status, str(error))
        _fill(entry, [step], Status.ERROR, "its suite gave no result")


def _fill(entry: TargetReport, steps: Sequence[Step], status: Status, summary: str) -> None:
    """Give this result to each check of the steps that has none."""
    reached = {check.id for check in entry.checks}
    unreached = (check for step in steps for check in step.checks if check.id not in reached)
    entry.checks += [check.result(status, summary) for check in unreached]


def _lost(error: TargetLostError) -> Check:
    finding = Finding(
        kind="crash",
        status=Status.FAIL,
        key="lost",
        summary=str(error),
        why="No verdict can be had from a target that does not come back.",
        fix="Run its command by hand, and type `hello`, then a `verify` request.",
    )
    return RESTART.result(Status.FAIL, str(error), findings=[finding])
