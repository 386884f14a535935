"""`classify.rule`: the inferred rule, what it leaves unexplained, and the verdicts at fault."""

import hashlib
from collections.abc import Collection, Iterator

from edlab.malleability import comparison, inference
from edlab.malleability.comparison import Verifier
from edlab.malleability.inference import UNOBSERVABLE, Fit
from edlab.malleability.transcript import Transcript
from edlab.report.checks import RULE, as_forgery
from edlab.report.model import Check, Finding, Status, Table, status_of
from edlab.report.verdict import count
from edlab.target.protocol import Outcome
from edlab.vectors import model, policies, validity
from edlab.vectors.making import Case
from edlab.vectors.rule import AXES
from edlab.vectors.validity import Validity

_EXAMPLES = 3
_ON_BAD_INPUT = {
    Outcome.HANG: "hang",
    Outcome.CRASH: "abort",
    Outcome.NONSENSE: "nonsense",
    Outcome.ERROR: "exception",
    Outcome.REJECT: "false",
}


def check(
    transcript: Transcript,
    verifier: Verifier,
    *,
    policy: str | None,
    witnessed: Collection[str] = (),
) -> Check:
    """`witnessed` are the causes that the SUF-CMA check reports, and this one need not."""
    unexplained = verifier.unexplained()
    views = {
        n: inference.view(transcript.corpus.table, rule) for n, rule in policies.known().items()
    }
    doubt = _doubt(transcript)
    name = None if doubt or unexplained else _policy_name(verifier)
    findings = [*_faults(verifier, witnessed), *_unexplained(verifier, unexplained)]
    if policy:
        wanted = Verifier.of_policy(policy, transcript.corpus)
        for difference in comparison.differences(verifier, wanted):
            findings.append(comparison.finding(difference, difference.cases[0], verifier, wanted))
    status = status_of(findings)
    if status is not Status.FAIL and doubt:
        status = Status.INCONCLUSIVE
    elif status is Status.PASS and not name:
        status = Status.INFO
    fit = verifier.fit
    outcomes = [answer.outcome for answer in transcript.answers.values()]
    bad_input = next((word for o, word in _ON_BAD_INPUT.items() if o in outcomes), UNOBSERVABLE)
    accepted = bytes(transcript.verdicts.get(case, False) for case in transcript.corpus.cases)
    data = {
        "name": name,
        "axes": {axis: fit.name_of(axis) for axis in AXES} | {"bad_input": bad_input},
        "details": {a: fit.text_of(a) for a in AXES if fit.text_of(a) != fit.name_of(a)},
        "unexplained": len(unexplained),
        "cases": len(transcript.answers),
        "decided": len(verifier.verdicts),
        "unsupported": outcomes.count(Outcome.UNSUPPORTED),
        "row": "".join(transcript.answers[case].letter for case in transcript.corpus.training[:12]),
        "behaviour": None if doubt else hashlib.sha256(accepted).hexdigest()[:16],
    }
    if not (doubt or name):
        data["nearest"] = _nearest(fit, views)
    summary = _summary(transcript, data.get("nearest") or name, doubt, len(unexplained), findings)
    tables = [_table(verifier, views)] if verifier.verdicts else []
    result = RULE.result(status, summary, data=data, findings=findings, tables=tables)
    return transcript.tally.close(result)


def _has_blind_spot(transcript: Transcript) -> bool:
    """Whether the target declined cases for anything but the length of their messages."""
    longest = max(transcript.tally.lengths, default=0)
    return any(answer.request.length <= longest for answer in transcript.tally.declined)


def _doubt(transcript: Transcript) -> str:
    """Why no rule can be stated, if none can."""
    natures = {(case.analysis.validity, verdict) for case, verdict in transcript.verdicts.items()}
    outcomes = {answer.outcome for answer in transcript.answers.values()}
    doubts = {
        "the run was cut short": transcript.prober.stopped and None in outcomes,
        "the time ran out": transcript.tally.is_late
        and transcript.answers[transcript.corpus.fresh.cases[0]].reply is None,
        "the target gave no verdict": not natures,
        "the target accepted no honest signature": (Validity.HONEST, True) not in natures,
        "the target decided no edge case": all(kind is not Validity.EDGE for kind, _ in natures),
        "the target declined to judge some signatures": _has_blind_spot(transcript),
        "the target's verdicts change from one asking to the next": transcript.wavered,
    }
    return next((doubt for doubt, present in doubts.items() if present), "")


def _policy_name(verifier: Verifier) -> str | None:
    alike = [
        name
        for name, rule in policies.known().items()
        if all(model.accepts(rule, c.facts) == verdict for c, verdict in verifier.verdicts.items())
    ]
    return alike[0] if len(alike) == 1 else None


def _departures(fit: Fit, view: Fit) -> list[str]:
    return [a for a in AXES if a not in fit.hidden and fit.rule.values[a] != view.rule.values[a]]


def _closest(fit: Fit, views: dict[str, Fit]) -> str:
    return min(views, key=lambda name: len(_departures(fit, views[name])))


def _nearest(fit: Fit, views: dict[str, Fit]) -> str:
    """The rule in a phrase, as its departures from the closest policy."""
    nearest = _closest(fit, views)
    changes = [f"{AXES[a].title}: {fit.name_of(a)}" for a in _departures(fit, views[nearest])]
    return f"{nearest} but for [{'; '.join(changes)}]" if changes else f"close to {nearest}"


def _summary(
    transcript: Transcript, rule: object, doubt: str, unexplained: int, findings: list[Finding]
) -> str:
    decided = len(transcript.verdicts)
    fresh = sum(case in transcript.verdicts for case in transcript.corpus.fresh.cases)
    share = f"all but {unexplained:,} of" if unexplained else "all"
    sentences = [
        f"No rule can be stated: {doubt}."
        if doubt
        else f"The rule is {rule}. It explains {share} {decided:,} verdicts, {fresh:,} of them on "
        "cases that it was not fitted to."
    ]
    kinds = {finding.kind for finding in findings}
    sentences += ["Some verdicts are at fault."] * ("fault" in kinds)
    sentences += ["It is not the policy asked for."] * ("difference" in kinds)
    return " ".join(sentences)


def _group_finding(kind: str, verifier: Verifier, cases: list[Case], status: Status) -> Finding:
    first = cases[0]
    verdict = "accepted" if verifier.verdicts[first] else "refused"
    return Finding(
        kind=kind,
        status=status,
        key=f"{kind}:{verdict}:{first.analysis.cause}",
        summary=f"It {verdict} {first.analysis} ({count(len(cases), 'case')}).",
        inputs=[case.signed.to_hex() for case in cases[:_EXAMPLES]],
        data={"count": len(cases)},
    ).model_copy(update=validity.advice(first.analysis))


def _is_at_fault(case: Case, verifier: Verifier) -> bool:
    return case.analysis.required not in (None, verifier.verdicts[case])


def _faults(verifier: Verifier, witnessed: Collection[str]) -> Iterator[Finding]:
    wrong = [case for case in verifier.verdicts if _is_at_fault(case, verifier)]
    for cause, cases in comparison.by_cause(wrong).items():
        if cause in witnessed:
            cases = [case for case in cases if case.analysis.validity is Validity.FALSE]
        if cases:
            is_false = any(case.analysis.validity is Validity.FALSE for case in cases)
            cases.sort(key=lambda case: case.analysis.validity is not Validity.FALSE)
            yield as_forgery(_group_finding("fault", verifier, cases, Status.FAIL), is_false)


def _unexplained(verifier: Verifier, unexplained: list[Case]) -> Iterator[Finding]:
    for verdict in (True, False):
        alike = [case for case in unexplained if verifier.verdicts[case] == verdict]
        for cases in comparison.by_cause(alike).values():
            finding = _group_finding("unexplained", verifier, cases, Status.INFO)
            finding.summary += " The inferred rule says the opposite."
            yield finding


def _table(verifier: Verifier, views: dict[str, Fit]) -> Table:
    fit = verifier.fit

    def cell(view: Fit, axis: str) -> str:
        return "=" if view.text_of(axis) == fit.text_of(axis) else view.name_of(axis)

    rows = [
        [axis.title, fit.text_of(key), *(cell(view, key) for view in views.values())]
        for key, axis in AXES.items()
    ]
    nearest = _closest(fit, views)
    departures = _departures(fit, views[nearest])
    marked = [
        (row, column)
        for row, key in enumerate(AXES)
        for column, text in enumerate(rows[row])
        if (column > 1 and text not in ("=", UNOBSERVABLE)) or (column == 1 and key in departures)
    ]
    title = "The inferred rule beside the known policies (= means the same as the target"
    title += f"; the target is marked where it departs from {nearest})" if departures else ")"
    terms = {axis.title: axis.meaning for axis in AXES.values()}
    columns = ["Axis", verifier.name, *views]
    return Table(title=title, columns=columns, rows=rows, marked=marked, terms=terms)
