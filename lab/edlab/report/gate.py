"""The gate: the one place where what the user asked for changes what a check comes to."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Protocol

from edlab.report.baseline import mark_known
from edlab.report.checks import SIGNER, TAINT, Definition, Must, definition_of
from edlab.report.concerns import BREAKDOWNS, is_adverse, meaning
from edlab.report.model import Check, Coverage, Finding, Status, TargetReport, status_of


class Acceptance(Protocol):
    """A target file's word that a conformance finding was reviewed."""

    @property
    def reason(self) -> str: ...

    def covers(self, check_id: str, cause: str, key: str) -> bool: ...


@dataclass(frozen=True)
class Gate:
    """Checks by id. One that is `named` must reach a verdict; a `required` one must also hold."""

    required: Collection[str] = ()
    named: Collection[str] = ()
    skipped: Collection[str] = ()
    baseline: TargetReport | None = None
    accepted: Sequence[Acceptance] = ()

    def apply(self, entry: TargetReport, *, is_native: bool = False) -> None:
        for check in entry.checks:
            definition = definition_of(check.id)
            by_default = _is_needed(definition, entry, is_native)
            asked = check.id in self.required or check.id in self.named
            check.required = asked or (by_default and check.id not in self.skipped)
            for finding in check.findings:
                finding.severity = meaning(check, finding).severity
            if check.id in self.required:
                enforce(check)
            self._accept(check)
            if check.status not in (Status.SKIPPED, Status.ERROR) and not definition.by_name:
                check.data.setdefault("coverage", Coverage().model_dump())
        if self.baseline:
            mark_known(entry, self.baseline)

    def _accept(self, check: Check) -> None:
        """A reviewed finding keeps its kind and severity, but no longer decides its check."""
        accepted = 0
        for finding in filter(lambda finding: _may_be_accepted(check, finding), check.findings):
            covering = (e for e in self.accepted if e.covers(check.id, finding.cause, finding.key))
            if entry := next(covering, None):
                finding.status = Status.INFO
                finding.data["accepted"] = entry.reason
                finding.summary += f" Accepted: {entry.reason}"
                accepted += 1
        if accepted:
            check.summary += f" The target file accepts {accepted:,} of its findings."
            if check.status is Status.FAIL:
                check.status = status_of(check.findings)


def _is_needed(definition: Definition, entry: TargetReport, is_native: bool) -> bool:
    """Whether a run is incomplete without this check's verdict, unless the user says otherwise."""
    if definition is SIGNER:
        return entry.roles is not None and definition.applies_to(entry.roles)
    if definition is TAINT and entry.platform:
        return False
    must = definition.must is Must.ALL or (definition.must is Must.NATIVE and is_native)
    return must and definition.applies_to(entry.roles)


def _may_be_accepted(check: Check, finding: Finding) -> bool:
    """No reason makes a forgery harmless, or gives a verdict where the target gave none."""
    return (
        check.id.startswith(("vectors.", "classify."))
        and is_adverse(check, finding)
        and finding.kind not in BREAKDOWNS
        and not finding.data.get("forgery")
    )


def enforce(check: Check) -> None:
    """Fail the findings that a check forbids.

    To find none is not yet to hold: an attack that got nothing has not shown that nothing leaks.
    So `info` without a finding is no verdict, unless the check says that it is `conclusive`.
    Nor is the pass of a control, which says that it is not.
    """
    if not (definition := definition_of(check.id)).forbids:
        return
    for finding in check.findings:
        if definition.is_forbidden(finding.kind):
            finding.status = check.status = Status.FAIL
    is_empty = check.status is Status.INFO and not (check.findings or check.data.get("conclusive"))
    if is_empty or (check.status is Status.PASS and check.data.get("conclusive") is False):
        check.status = Status.INCONCLUSIVE
        check.summary += "; that does not show that nothing leaks"
