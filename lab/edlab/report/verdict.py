"""What a whole report comes to: an exit code, and a sentence."""

from dataclasses import dataclass, replace
from enum import IntEnum

from edlab.report.checks import START, definition_of
from edlab.report.concerns import Concern, concerns, findings_of, meaning
from edlab.report.model import Check, Report, Status

NOT_DECIDED = (Status.SKIPPED, Status.INCONCLUSIVE, Status.ERROR)


class Exit(IntEnum):
    PASSED = 0
    FAILED = 1
    NOT_STARTED = 3
    INCOMPLETE = 4
    INTERRUPTED = 130


@dataclass(frozen=True)
class Verdict:
    exit_code: Exit
    word: str
    sentence: str
    gravest: Concern | None = None


def is_known_failure(check: Check) -> bool:
    """Whether the check failed, but only through findings that the baseline has."""
    failing = [finding for finding in check.findings if finding.status is Status.FAIL]
    return check.status is Status.FAIL and bool(failing) and all(f.known for f in failing)


def is_new_failure(check: Check) -> bool:
    return check.status is Status.FAIL and not is_known_failure(check)


def leaves_a_gap(check: Check) -> bool:
    """Whether the run is incomplete for want of this check's verdict."""
    if is_known_failure(check):  # An old failure must not hide a new doubt.
        doubts = (f for f in check.findings if f.status in NOT_DECIDED and not f.known)
        halted = any(f.kind == definition_of(check.id).halts for f in check.findings)
        return check.required and (halted or any(doubts))
    return check.status is Status.ERROR or (check.required and check.status in NOT_DECIDED)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _failures(report: Report) -> str:
    """Each kind of failure, with the checks that found it or, in a comparison, the targets."""
    failing = [
        (meaning(check, finding), target.name if len(report.targets) > 1 else check.id)
        for target in report.targets
        for check in filter(is_new_failure, target.checks)
        for finding in findings_of(check)
        if finding.status is Status.FAIL and not finding.known
    ]
    names: dict[str, dict[str, None]] = {}
    for shown, name in sorted(failing, key=lambda one: one[0].severity.rank):
        names.setdefault(shown.headline, {})[name] = None
    return " ".join(f"{headline} ({', '.join(found)})." for headline, found in names.items())


def judge(report: Report) -> Verdict:
    """The gate's verdict, with the gravest finding even if the gate lets it through."""
    verdict = _of_the_gate(report)
    found = [(one, target.name) for target in report.targets for one in concerns(target.checks)]
    if not found:
        return verdict
    gravest, name = min(found, key=lambda one: one[0].meaning.severity.rank)
    sentence, shown = verdict.sentence, gravest.meaning
    if shown.headline not in sentence:
        where = name if len(report.targets) > 1 else ", ".join(gravest.check_ids)
        sentence += f" The gravest finding is {shown.severity}, and {gravest.standing}: "
        sentence += f"{shown.headline[0].lower()}{shown.headline[1:]} ({where})."
    return replace(verdict, sentence=sentence, gravest=gravest)


def _of_the_gate(report: Report) -> Verdict:
    several = len(report.targets) > 1
    checks = [
        (f"{check.id} of {target.name}" if several else check.id, check)
        for target in report.targets
        for check in target.checks
    ]
    failures = _failures(report)
    gaps = [name for name, check in checks if leaves_a_gap(check)]
    unstarted = [t.name for t in report.targets if any(c.id == START.id for c in t.checks)]
    if report.interrupted:
        sentence = f"The report is partial. {failures or 'Nothing had failed so far.'}"
        return Verdict(Exit.INTERRUPTED, "INTERRUPTED", sentence)
    if unstarted:
        sentence = f"The lab could not build or start {', '.join(unstarted)}. {failures}"
        return Verdict(Exit.NOT_STARTED, "NOT RUN", sentence.strip())
    if failures:
        return Verdict(Exit.FAILED, "FAIL", failures)
    decided = [check for _, check in checks if check.status not in NOT_DECIDED]
    if gaps or not decided:
        sentence = f"Nothing failed, but there is no verdict from {', '.join(gaps) or 'any check'}."
        return Verdict(Exit.INCOMPLETE, "INCOMPLETE", sentence)
    known = sum(map(is_known_failure, decided))
    sentence = f"{count(len(decided), 'check')} ran, and none failed"
    sentence += " except as the baseline records." if known else "."
    if undecided := len(checks) - len(decided):
        sentence += f" {count(undecided, 'optional check')} gave no verdict."
    return Verdict(Exit.PASSED, "PASS", sentence)
