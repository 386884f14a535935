"""`classify.robustness`: crashes, hangs, exceptions and verdicts that do not repeat."""

from collections.abc import Iterator

from edlab.malleability.transcript import Transcript, simplest_first
from edlab.report.checks import ROBUSTNESS
from edlab.report.model import Check, Finding, Status, status_of
from edlab.report.verdict import count
from edlab.target.protocol import NOT_ITS_ROLE, Outcome
from edlab.vectors.coverage import Tally
from edlab.vectors.making import Case

_ASKED_AGAIN = 256


def ask_again(transcript: Transcript, unexplained: list[Case]) -> None:
    """Look for verdicts that change: first among the surprising ones, then among the rest."""
    random = transcript.context.random("again")
    for cases in (unexplained, list(transcript.verdicts)):
        for case in random.sample(cases, min(len(cases), _ASKED_AGAIN)):
            transcript.verify(case)


def check(transcript: Transcript) -> Check:
    broken = [
        found.model_copy(
            update={"summary": f"{found.summary} {_times(found.data['count'])}".strip()}
        )
        for found in transcript.breakdowns.values()
    ]
    raised = [
        case for case, answer in transcript.answers.items() if answer.outcome is Outcome.ERROR
    ]
    findings = [*broken, *_wavering(transcript), *_exceptions(transcript, raised)]
    total = sum(found.data["count"] for found in broken)
    seen = f"The target broke down on {total:,} of" if total else "No crash or hang in"
    tally = Tally(transcript.prober.log)
    requests = sum(bool(a.reply and a.reply.detail != NOT_ITS_ROLE) for a in transcript.prober.log)
    sentences = [f"{seen} {count(requests, 'request')}."]
    sentences += [f"{len(raised):,} refusals were exceptions."] * bool(raised)
    sentences += ["Some verdicts changed when asked for again."] * bool(transcript.wavered)
    status = status_of(findings)
    if status is Status.PASS and not tally.decided:
        status, sentences = Status.INCONCLUSIVE, ["The target gave no verdict."]
    data = {
        "requests": requests,
        "breakdowns": total,
        "exceptions": len(raised),
        "left_out": len(tally.left_out),
    }
    return tally.close(ROBUSTNESS.result(status, " ".join(sentences), data=data, findings=findings))


def _times(number: int) -> str:
    return f"That happened {number:,} times." if number > 1 else ""


def _wavering(transcript: Transcript) -> Iterator[Finding]:
    for case in simplest_first(transcript.wavered)[:1]:
        yield Finding(
            kind="flaky",
            status=Status.INCONCLUSIVE,
            key="flaky",
            summary=f"It both accepted and refused {case.analysis}. Of the cases asked about "
            f"twice, {len(set(transcript.wavered)):,} had two verdicts.",
            why="Two runs of one program will disagree about a signature.",
            fix="Look for randomness, uninitialised memory, or state that is kept between calls.",
            inputs=[case.signed.to_hex()],
        )


def _exceptions(transcript: Transcript, raised: list[Case]) -> Iterator[Finding]:
    for case in simplest_first(raised)[:1]:
        reply = transcript.answers[case].reply
        assert reply
        yield Finding(
            kind="exception",
            status=Status.INFO,
            key="exception",
            summary=f"It raised an exception for {case.analysis}: {reply.detail}",
            why="It counts as a refusal, but a caller who expects only true or false will stop.",
            fix="Catch it, or make sure that the library documents it.",
            inputs=[case.signed.to_hex()],
        )
