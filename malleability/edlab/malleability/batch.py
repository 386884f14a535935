"""`classify.batch`: a batch must be accepted exactly when each of its signatures is."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, islice

from edlab.core.curve import L
from edlab.malleability.transcript import Transcript
from edlab.report.checks import BATCH, as_forgery
from edlab.report.model import Check, Finding, Status, status_of
from edlab.target.protocol import Outcome
from edlab.target.request import Request, batch_of
from edlab.vectors import making, validity
from edlab.vectors.coverage import Tally
from edlab.vectors.making import Case
from edlab.vectors.prober import Answer

# Libraries change their method, or start a new chunk, around these sizes.
_SIZES = (1, 2, 3, 4, 5, 8, 16, 17, 32, 33, 63, 64, 65, 96, 128, 129, 200, 257)
_REPEATS = 64
_CANCELLING = "errors-cancel"


@dataclass(frozen=True)
class _Trial:
    """A batch of honest signatures, with `odd` ones among them."""

    members: list[Case]
    odd: Sequence[Case]
    expected: bool

    @property
    def cause(self) -> str:
        if len(self.odd) > 1:
            return _CANCELLING
        return self.odd[0].analysis.cause if self.odd else "honest"

    @property
    def request(self) -> Request:
        return batch_of(case.signed for case in self.members)

    def __str__(self) -> str:
        size = len(self.members)
        if len(self.odd) > 1:
            return f"a batch of {size} with two false signatures whose errors cancel"
        if self.odd:
            return f"a batch of {size} that holds {self.odd[0].analysis}"
        return f"a batch of {size} honest signatures"


class _Planner:
    def __init__(self, transcript: Transcript) -> None:
        self.random = transcript.context.random("batch")
        self.verdicts = transcript.verdicts
        self.corpus = transcript.corpus
        self.honest = [case for case in self.corpus.fresh.honest if self.verdicts.get(case)]

    def among_honest(self, odd: Sequence[Case], size: int = 0, at: Sequence[int] = ()) -> _Trial:
        """Most batches are small, which is quick; a few are large enough for another method."""
        if not size:
            large = self.random.randrange(128) == 0
            size = self.random.choice(_SIZES[5:] if large else (2, 2, 2, 3, 4, 4))
        members = self.random.choices(self.honest, k=size)
        for place, case in zip(at or self.random.sample(range(size), len(odd)), odd, strict=True):
            members[place] = case
        return _Trial(members, odd, all(self.verdicts.get(case, False) for case in odd))

    def trials(self) -> Iterator[_Trial]:
        repeats = len(self.corpus.fresh.honest)
        for size in _SIZES:
            yield self.among_honest([], size)
            for place in sorted({0, size // 2, size - 1}):
                yield self.among_honest([self._shifted(1)], size, [place])
            if size > 1:  # Coefficients that repeat, or that count up, let these two cancel.
                yield self.among_honest(self._cancelling(1), size, [0, size - 1])
                yield self.among_honest(self._cancelling(size), size, [0, size - 1])
        yield from self._one_key()
        yield from (self.among_honest(self._cancelling(1)) for _ in range(repeats))
        for cases in self._odd_cases():
            yield from (self.among_honest([case]) for case in islice(cycle(cases), repeats))

    def _odd_cases(self) -> Iterator[list[Case]]:
        """Edge cases, then S + L, then other invalid ones: those that were decided singly."""
        groups: dict[validity.Validity, dict[object, list[Case]]] = {}
        for case in self.verdicts:
            signed, analysis = case.signed, case.analysis
            if analysis.traits and (len(signed.public_key), len(signed.signature)) == (32, 64):
                kind = case.facts.marks if analysis.required is None else analysis.traits
                groups.setdefault(analysis.validity, {}).setdefault(kind, []).append(case)
        for kinds in groups.values():
            # One of each kind comes first, so that no kind is missed.
            firsts = [self.random.choice(cases) for cases in kinds.values()]
            rest = [case for cases in kinds.values() for case in cases]
            yield firsts + self.random.sample(rest, len(rest))

    def _one_key(self) -> Iterator[_Trial]:
        """A library may merge the terms of a repeated key or signature."""
        first = self.honest[0]
        assert first.facts.a
        nonces = (case.facts.r for case in self.honest[1:8])
        same_key = [making.sign("honest", first.facts.a, r, r.encoding) for r in nonces if r]
        yield from (_Trial(members, [], True) for members in (same_key, [first] * 4))
        false = first.altered("false", message=first.signed.message + b"!")
        yield _Trial([first, *same_key, false], [false], False)

    def _shifted(self, error: int) -> Case:
        case = self.random.choice(self.honest)
        return case.with_s("false", (case.facts.s + error) % L)

    def _cancelling(self, ratio: int) -> list[Case]:
        error = self.random.randrange(1, L)
        return [self._shifted(ratio * error), self._shifted(-error)]


def _ask(transcript: Transcript, trial: _Trial) -> Answer:
    return transcript.ask(trial.request, cause=trial.cause, describe=lambda: f"verify {trial}")


def check(transcript: Transcript, operations: Collection[str]) -> Check:
    if "batch" not in operations:
        return BATCH.skipped("the target offers no batch verification")
    planner = _Planner(transcript)
    trials = list(planner.trials()) if len(planner.honest) > 1 else []
    wrong: dict[str, list[_Trial]] = {}
    decided = unsupported = 0
    answers = []
    with transcript.context.progress(f"Batches on {transcript.name}", len(trials)) as advance:
        for trial in trials:
            answers.append(answer := _ask(transcript, trial))
            decided += answer.verdict is not None
            unsupported += answer.outcome is Outcome.UNSUPPORTED
            if answer.verdict not in (None, trial.expected):
                key = f"{'accepted' if answer.verdict else 'refused'}:{trial.cause}"
                wrong.setdefault(key, []).append(trial)
            advance(1)
    if trials and unsupported == len(trials):
        return BATCH.skipped("the target answered `unsupported` to every batch")
    findings = [_finding(transcript, planner, key, found) for key, found in wrong.items()]
    differing, lost = sum(map(len, wrong.values())), len(trials) - decided - unsupported
    status = status_of(findings)
    outcome = f"disagree on {differing:,} of" if differing else "agree on all"
    summary = f"Batch and single verification {outcome} {decided:,} batches."
    if not trials:
        summary = "The target accepted no honest signatures of which to make batches."
    elif lost:
        summary += f" It broke down on {lost:,} more, or they were left out."
    if status is not Status.FAIL and (lost or not trials):
        status = Status.INCONCLUSIVE
    data = {"trials": decided, "disagreements": differing, "unsupported": unsupported}
    check = BATCH.result(status, summary, data=data, findings=findings)
    if decided:
        check.data["behaviour"] = _behaviour(findings)
    # A signature with no single verdict could not be tried in a batch either.
    return Tally([*answers, *transcript.tally.declined]).close(check)


def _behaviour(findings: list[Finding]) -> str:
    if any(finding.data["repeated"] < _REPEATS for finding in findings):
        return "depends on its companions or its coefficients"
    return "differs from single" if findings else "agrees with single"


def _finding(transcript: Transcript, planner: _Planner, key: str, found: list[_Trial]) -> Finding:
    def is_fault(trial: _Trial) -> bool:
        return all(case.analysis.required is trial.expected for case in trial.odd)

    trial = min(found, key=lambda t: (not is_fault(t), len(t.members)))
    places = [trial.members.index(case) for case in trial.odd]
    again = [planner.among_honest(trial.odd, len(trial.members), places) for _ in range(_REPEATS)]
    repeated = sum(_ask(transcript, other).verdict == (not trial.expected) for other in again)
    verdict, single = ("refused", "accepts each") if trial.expected else ("accepted", "refuses it")
    why = "A signature has two verdicts, so nodes that batch differently will disagree."
    fix = "Use the cofactored equation and the same checks of S, A and R in both."
    if trial.cause == _CANCELLING:
        single = "refuses both"
        why = "Anyone can get false signatures accepted by sending two together."
        fix = "Give each signature its own unpredictable 128-bit coefficient."
    elif is_fault(trial):
        why = validity.advice((trial.odd or trial.members)[0].analysis)["why"]
        fix = "Apply every check to every signature of a batch, whatever its size."
    finding = Finding(
        kind="fault" if is_fault(trial) else "witness",
        status=Status.FAIL if is_fault(trial) else Status.INFO,
        key=key,
        summary=f"It {verdict} {trial}, though single verification {single}. With other "
        f"companions that happened {repeated} times in {_REPEATS}.",
        why=why,
        fix=fix,
        inputs=trial.request.inputs(),
        data={"count": len(found), "positions": places, "repeated": repeated, "of": _REPEATS},
    )
    is_false = any(case.analysis.validity is validity.Validity.FALSE for case in trial.odd)
    return as_forgery(finding, is_false and not trial.expected)
