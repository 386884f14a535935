"""The scorecard: one plain answer to each question that a reader brings to a report."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from edlab.report.checks import RULE, TIMING, Topic
from edlab.report.concerns import Concern, concerns, is_adverse
from edlab.report.model import Check, Role, Severity, Status, TargetReport


class Mark(StrEnum):
    """How a question stands when nothing adverse was found."""

    HELD = "held"
    MEASURED = "measured"
    PARTLY = "partly tested"
    UNDECIDED = "not decided"
    UNTESTED = "not tested"


@dataclass(frozen=True)
class Line:
    question: str
    mark: Mark | Severity
    answer: str


@dataclass(frozen=True)
class _Question:
    """Every check of `needs` must hold for a green line. Those of `also` count if they ran.

    `unseen` is what the lab cannot ask of a signer that holds its own key.
    """

    topic: Topic
    text: str
    held: str
    needs: Sequence[str]
    also: Sequence[str] = ()
    unseen: str = ""


_VECTORS = ("vectors.rfc8032", "vectors.wycheproof", "vectors.chalkias", "vectors.file")
_BUG_HUNTS = ("classify.values", "classify.state", "classify.limits")
_QUESTIONS = (
    _Question(
        Topic.FORGERY,
        "Can signatures be forged?",
        "No way to forge one was found",
        ["classify.rule", "classify.suf-cma", *_BUG_HUNTS],
        [*_VECTORS, "classify.batch", "classify.signer"],
        "the nonces of its own key cannot be seen",
    ),
    _Question(
        Topic.MALLEABILITY,
        "Can a signature be altered and stay valid?",
        "It accepted no altered signature",
        ["classify.suf-cma"],
        ["vectors.wycheproof"],
    ),
    _Question(
        Topic.BINDING,
        "Does a signature bind one key and message?",
        "No signature was valid for two keys or messages",
        ["classify.bs", "classify.sbs"],
    ),
    _Question(Topic.RULE, "Which rule does it follow on edge cases?", "", ["classify.rule"]),
    _Question(
        Topic.CORRECTNESS,
        "Is it correct on rare inputs?",
        "Every answer was right",
        [*_BUG_HUNTS, "classify.robustness"],
        [*_VECTORS, "classify.signer", "classify.batch", "classify.memory"],
        "rare values cannot be chosen for its own key",
    ),
    _Question(
        Topic.TIMING,
        "Does its timing reveal the key?",
        "No dependence on the key was found",
        ["ct.taint", "ct.trace"],
        ["ct.timing", "ct.matrix"],
    ),
    _Question(
        Topic.MEMORY, "Does it leave secrets in memory?", "None was found there", ["ct.residue"]
    ),
    _Question(
        Topic.POWER,
        "Does its power draw reveal the key?",
        "No leak was found",
        ["power.tvla"],
        ["power.path", "power.snr", "power.cpa", "power.template", "power.nonce"],
    ),
    _Question(
        Topic.FAULTS,
        "Can a glitch break it?",
        "No emulated fault that was tried broke it",
        ["faults.signing", "faults.verification"],
    ),
)
# These ask that many checks find nothing of their kind, whatever else the checks find.
_SHARING_CHECKS = (Topic.FORGERY, Topic.MALLEABILITY, Topic.RULE, Topic.CORRECTNESS)
_DOUBTS = (Status.INCONCLUSIVE, Status.ERROR)


def scorecard(target: TargetReport) -> list[Line]:
    """No lines for a run that was about something else, such as a benchmark."""
    checks = {check.id: check for check in target.checks}
    if not any(name in checks for one in _QUESTIONS for name in (*one.needs, *one.also)):
        return []
    found = concerns(target.checks)
    holds_key = Role.KEY_HOLDER in (target.roles or ())
    return [Line(one.text, *_answer(one, checks, found, holds_key)) for one in _QUESTIONS]


def _answer(
    question: _Question, checks: dict[str, Check], found: list[Concern], holds_key: bool
) -> tuple[Mark | Severity, str]:
    if own := [concern for concern in found if concern.meaning.topic is question.topic]:
        headlines = dict.fromkeys(concern.meaning.headline for concern in own)
        return own[0].meaning.severity, " ".join(f"{headline}." for headline in headlines)
    named = [checks[name] for name in (*question.needs, *question.also) if name in checks]
    ran = {check.id: check for check in named if check.status is not Status.SKIPPED}
    if not ran:
        reasons = [check.summary.partition("\n")[0].rstrip(".") for check in named]
        return Mark.UNTESTED, f"Skipped: {reasons[0]}." if named else "This run did not include it."
    if doubtful := [name for name, check in ran.items() if not _has_held(question, check)]:
        return Mark.UNDECIDED, f"There is no verdict from {', '.join(doubtful)}."
    if question.topic is Topic.RULE:
        return Mark.MEASURED, _rule(ran[RULE.id])
    emulated = any(check.data.get("origin") == "emulated" for check in ran.values())
    held = question.held + ", in emulation" * (emulated and question.topic is Topic.POWER)
    if (timed := ran.get(TIMING.id)) and (bound := timed.data.get("bound_ns")):
        held += f" (by the clock, none above {bound:,} ns)"
    lacking = [name for name in question.needs if name not in ran]
    gaps = [f"{', '.join(lacking)} did not run"] * bool(lacking)
    if gaps := gaps + [question.unseen] * bool(holds_key and question.unseen):
        return Mark.PARTLY, f"{held}, but {', and '.join(gaps)}."
    return Mark.HELD, f"{held}."


def _has_held(question: _Question, check: Check) -> bool:
    """Whether the check looked at all that it should have. It found nothing on this topic."""
    if check.status in _DOUBTS or any(finding.status in _DOUBTS for finding in check.findings):
        return False
    if any(finding.kind in ("crash", "hang") for finding in check.findings):
        return False  # Those inputs have no verdict, and the lab may have stopped there.
    if any("accepted" in f.data and not is_adverse(check, f) for f in check.findings):
        return False  # The user has settled a doubt, and the lab has not.
    if check.id == RULE.id:
        return check.data.get("behaviour") is not None
    if question.topic in _SHARING_CHECKS or check.status is Status.PASS:
        return check.data.get("conclusive") is not False
    # An attack that got nothing has not shown that nothing leaks, nor does it undo a pass.
    return check.status is Status.INFO and (
        check.id in question.also or bool(check.data.get("conclusive") or check.findings)
    )


def _rule(check: Check) -> str:
    if name := check.data.get("name"):
        return f"It follows the known policy “{name}”."
    nearest = str(check.data.get("nearest", "")).removeprefix("close to ").partition(" ")[0]
    return f"It follows a rule of its own, nearest to the policy “{nearest}”."
