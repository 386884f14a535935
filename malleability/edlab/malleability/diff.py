"""`diff.verdicts`: signatures that one target accepts and another refuses."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from edlab.core.context import Context
from edlab.malleability import comparison, robustness, suite
from edlab.malleability.comparison import Verifier
from edlab.malleability.transcript import Corpus, Transcript, corpus_for
from edlab.report.checks import DIFF, ROBUSTNESS
from edlab.report.model import Check, Finding, Status, Table
from edlab.report.verdict import count
from edlab.runner import Step
from edlab.target.session import Session
from edlab.target.target import Target
from edlab.vectors.rule import AXES
from edlab.vectors.validity import Validity

_REPLAYED = 4


class Diff:
    """Run `steps(0)` on the first target, then `steps(1)` on the second."""

    def __init__(self, first: Target, second: Target, context: Context) -> None:
        self.targets = (first, second)
        self._context = context
        self._verifiers: list[Verifier] = []
        self._complete = True
        self._repeat = context.repeat("diff", first.argument, second.argument)

    def steps(self, index: int) -> list[Step]:
        steps = [Step([ROBUSTNESS], partial(self._observe, self.targets[index]))]
        return [*steps, Step([DIFF], self._compare)] if index else steps

    def _observe(self, target: Target) -> Iterator[Check]:
        corpus = corpus_for(self._context)
        with Session(target) as session:
            transcript = Transcript(session, self._context, corpus, target.name)
            self._verifiers.append(suite.observe(transcript))
        gaps = transcript.tally.left_out or transcript.tally.declined
        self._complete &= not (transcript.breakdowns or gaps or transcript.wavered)
        check = robustness.check(transcript)
        for finding in check.findings:
            finding.repeat = self._repeat
        yield check
        transcript.prober.raise_if_lost()

    def _compare(self) -> Iterator[Check]:
        if len(self._verifiers) < 2:
            yield DIFF.skipped(f"{self.targets[0].name} could not be run")
            return
        first, second = self._verifiers
        if first.name == second.name:
            first, second = (
                replace(verifier, name=target.argument)
                for verifier, target in zip(self._verifiers, self.targets, strict=True)
            )
        corpus = corpus_for(self._context)
        shared = [case for case in first.verdicts if case in second.verdicts]
        differing = len(comparison.differing_cases(first, second))
        data = {
            "compared": len(shared),
            "agreed": len(shared) - differing,
            "differed": differing,
            "not_compared": len(corpus.cases) - len(shared),
        }
        findings = list(self._replayed(first, second, corpus)) if differing else []
        compared = {case.analysis.validity for case in shared} == set(Validity) and self._complete
        status = Status.FAIL if findings else Status.PASS if compared else Status.INCONCLUSIVE
        outcome = f"differ on {differing:,} of" if differing else "agree on all"
        summary = f"{first.name} and {second.name} {outcome} {count(len(shared), 'case')}."
        if data["not_compared"]:
            summary += f" On {data['not_compared']:,} more, one or both gave no verdict."
        tables = [_table(first, second)] if differing else []
        yield DIFF.result(status, summary, data=data, findings=findings, tables=tables)

    def _replayed(self, first: Verifier, second: Verifier, corpus: Corpus) -> Iterator[Finding]:
        """Each difference, by an example that shows again in new processes."""
        with Session(self.targets[0]) as one, Session(self.targets[1]) as other:
            sides = [
                (Transcript(session, self._context, corpus), verifier)
                for session, verifier in ((one, first), (other, second))
            ]
            for difference in comparison.differences(first, second):
                repeats = (
                    case
                    for case in difference.cases[:_REPLAYED]
                    if all(side.verify(case).verdict == v.verdicts[case] for side, v in sides)
                )
                case = next(repeats, None)
                finding = comparison.finding(difference, case or difference.cases[0], first, second)
                finding.summary += "" if case else " It did not show when asked for again."
                yield finding.model_copy(update={"repeat": self._repeat})


def _table(first: Verifier, second: Verifier) -> Table:
    rows = [[axis.title, first.fit.text_of(k), second.fit.text_of(k)] for k, axis in AXES.items()]
    return Table(
        title="Where the inferred rules differ",
        columns=["Axis", first.name, second.name],
        rows=[row for row in rows if row[1] != row[2]],
    )
