"""What findings mean and how grave they are, with those of one cause taken together."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from edlab.report.checks import FORGERY, NONCE, Topic, definition_of
from edlab.report.model import Check, Finding, Severity, Status


@dataclass(frozen=True)
class Meaning:
    """`cause` says in words what the code does wrong, where the lab can tell."""

    headline: str
    severity: Severity
    topic: Topic | None
    cause: str = ""


_MALLEABLE = Meaning("Its signatures are malleable", Severity.MEDIUM, Topic.MALLEABILITY)
_BY_CAUSE = {
    "s-out-of-range": replace(_MALLEABLE, cause="it accepts an S that is not below L"),
    "signature-length": replace(_MALLEABLE, cause="it accepts signatures of a wrong length"),
    "honest": Meaning("It refuses honest signatures", Severity.HIGH, Topic.CORRECTNESS),
    "nonce-reused": Meaning(
        "Its nonces repeat, which gives away its key", Severity.CRITICAL, Topic.FORGERY
    ),
    "nonce-public": Meaning(
        "Its nonces can be guessed, which gives away its key", Severity.CRITICAL, Topic.FORGERY
    ),
    "nonce-biased": Meaning(
        "Its nonces are biased, which exposes its key", Severity.HIGH, Topic.FORGERY
    ),
}
_WEAK_KEYS = "it accepts public keys of small order"
_DIFFERS = Meaning("It differs from other verifiers on edge cases", Severity.NOTE, Topic.RULE)
# Findings of these kinds say that the target broke down, in whichever check they turn up.
BREAKDOWNS = ("crash", "hang", "nonsense")
_AGAINST_POLICY = ("policy", "difference")


def is_adverse(check: Check, finding: Finding) -> bool:
    """Whether it shows something wrong, and is neither a doubt nor a remark."""
    if finding.status is not Status.INFO:
        return finding.status is Status.FAIL
    if "accepted" in finding.data:
        return finding.kind != "unresolved"
    return definition_of(check.id).is_forbidden(finding.kind)


def meaning(check: Check, finding: Finding) -> Meaning:
    """What a finding has shown, and no more. Whether it fails the gate plays no part."""
    definition = definition_of(check.id)
    own = Meaning(definition.meaning(finding.kind), definition.severity, definition.topic)
    if not is_adverse(check, finding):
        return replace(_DIFFERS if finding.kind == "policy" else own, severity=Severity.NOTE)
    if finding.data.get("forgery"):
        own = Meaning(FORGERY, Severity.CRITICAL, Topic.FORGERY)
    elif finding.kind in BREAKDOWNS:
        own = replace(own, severity=Severity.HIGH, topic=Topic.CORRECTNESS)
    elif finding.kind in _AGAINST_POLICY:
        own = replace(own, severity=Severity.MEDIUM, topic=Topic.RULE)
    elif finding.kind == "file":
        own = replace(own, severity=Severity.LOW, topic=None)
    elif finding.cause in _BY_CAUSE:
        own = _BY_CAUSE[finding.cause]
    elif own.topic is Topic.BINDING and finding.cause == "a-small-order":
        own = replace(own, cause=_WEAK_KEYS)
    elif finding.data.get("recovered"):
        # A key that anyone may get from signatures alone is as good as a forgery.
        topic = Topic.FORGERY if own.topic is Topic.CORRECTNESS else own.topic
        headline = NONCE.failure if topic is Topic.POWER else own.headline
        own = replace(own, severity=Severity.CRITICAL, topic=topic, headline=headline)
    elif definition.is_forbidden(finding.kind):
        own = replace(own, severity=definition.tolerated or own.severity)
    remark = ", in emulation" if check.data.get("origin") == "emulated" else ""
    return replace(own, headline=own.headline + remark)


@dataclass
class Concern:
    """One thing that is wrong, with every finding that shows it. The first is the clearest."""

    meaning: Meaning
    evidence: list[tuple[Check, Finding]] = field(default_factory=list)

    @property
    def title(self) -> str:
        return ": ".join(filter(None, (self.meaning.headline, self.meaning.cause)))

    @property
    def lead(self) -> Finding:
        return self.evidence[0][1]

    @property
    def check_ids(self) -> list[str]:
        return list(dict.fromkeys(check.id for check, _ in self.evidence))

    @property
    def standing(self) -> str:
        """What the gate made of it."""
        findings = [finding for _, finding in self.evidence]
        if any(finding.status is Status.FAIL and not finding.known for finding in findings):
            return "fails the gate"
        if any(finding.status is Status.FAIL for finding in findings):
            return "is in the baseline"
        if all("accepted" in finding.data for finding in findings):
            return "is accepted in the target file"
        return "does not fail the gate"


def concerns(checks: Iterable[Check]) -> list[Concern]:
    """The gravest comes first."""
    found = [
        (meaning(check, finding), check, finding)
        for check in checks
        for finding in findings_of(check)
        if is_adverse(check, finding)
    ]
    found.sort(key=lambda one: (one[0].severity.rank, one[2].known, one[2].kind != "witness"))
    merged: dict[str, Concern] = {}
    for shown, check, finding in found:
        concern = merged.setdefault(shown.cause or shown.headline, Concern(shown))
        concern.evidence.append((check, finding))
    return list(merged.values())


def findings_of(check: Check) -> list[Finding]:
    """A check that failed with no finding to say why stands for itself."""
    if check.status is Status.FAIL and all(f.status is not Status.FAIL for f in check.findings):
        whole = Finding(kind="failure", status=Status.FAIL, key="", summary=check.summary)
        return [whole, *check.findings]
    return check.findings
