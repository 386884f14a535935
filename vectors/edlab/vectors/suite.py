"""The vectors suite: published test vectors, and a user's own."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from edlab.core.context import Context
from edlab.report.checks import CHALKIAS, RFC8032, VECTOR_FILE, WYCHEPROOF, Definition
from edlab.report.model import Check, Finding, Status, Table, status_of
from edlab.report.verdict import count
from edlab.runner import Step
from edlab.target.protocol import Outcome
from edlab.target.session import Session
from edlab.target.target import Target
from edlab.vectors import model, policies, published, readers, secrecy, trial
from edlab.vectors.cases import Expected, VectorSet
from edlab.vectors.coverage import Tally
from edlab.vectors.prober import Prober
from edlab.vectors.trial import Trial

_PUBLISHED = (
    (RFC8032, published.rfc8032),
    (WYCHEPROOF, published.wycheproof),
    (CHALKIAS, published.chalkias),
)
_HANGS = 3


def steps(target: Target, context: Context, *, policy: str | None = None) -> list[Step]:
    """RFC 8032, Wycheproof and the 12 vectors of Chalkias et al."""
    run = _Run(target, context, policy)

    def work(which: Definition, load: Callable[[], VectorSet]) -> Iterator[Check]:
        return run.check(which, [load()])

    return [Step([which], partial(work, which, load)) for which, load in _PUBLISHED]


def file_steps(
    target: Target,
    context: Context,
    paths: Sequence[Path],
    *,
    policy: str | None = None,
    show_keys: bool = False,
) -> list[Step]:
    """One check for all the files. They are read at once, so that a bad one stops the command."""
    run = _Run(target, context, policy, paths, hides_keys=not show_keys)
    sets = [readers.read(path) for path in paths]
    return [Step([VECTOR_FILE], partial(run.check, VECTOR_FILE, sets))]


@dataclass(frozen=True)
class _Run:
    target: Target
    context: Context
    policy: str | None
    paths: Sequence[Path] = ()
    hides_keys: bool = False

    def __post_init__(self) -> None:
        if self.policy is not None:
            policies.find(self.policy)

    def check(self, which: Definition, sets: list[VectorSet]) -> Iterator[Check]:
        total = sum(len(found.vectors) for found in sets)
        label = f"Running {', '.join(found.name for found in sets)} on {self.target.name}"
        results: list[tuple[VectorSet, list[Trial]]] = [(found, []) for found in sets]
        with self.context.progress(label, total) as advance, Session(self.target) as session:
            prober = Prober(
                secrecy.Unquoted(session) if self.hides_keys else session,
                hangs=_HANGS,
                isolates=True,
            )
            for found, trials in results:
                for vector in found.vectors:
                    trials.append(trial.run(prober, vector, self.policy))
                    advance(1)
        check = self._report(which, results)
        if which is CHALKIAS:
            _add_row(check, results[0][1], self.policy or "strict")
        Tally(prober.log).close(check)
        for finding in check.findings:
            finding.repeat = self._repeat()
            if self.hides_keys and finding.kind == "undecided":
                finding.inputs = [inputs for inputs in finding.inputs if "seed" not in inputs]
        yield check
        prober.raise_if_lost()

    def _report(self, which: Definition, results: list[tuple[VectorSet, list[Trial]]]) -> Check:
        several = len(results) > 1
        everything = [one for _, trials in results for one in trials]
        data = _counts(everything)
        data["mismatched"] = [
            f"{found.name}:{one.vector.id}" if several else one.vector.id
            for found, trials in results
            for one in trials
            if one.mismatched
        ]
        findings = [f for result in results for f in self._findings(*result)]
        sentences = [self._describe(*result) for result in results]
        if which is VECTOR_FILE:
            data["files"] = [
                {"name": found.name, "format": found.format, "ignored": found.ignored}
                | _counts(trials)
                | {"verdicts": "".join(one.answer.letter for one in trials)}
                for found, trials in results
            ]
        status = status_of(findings)
        if status is Status.PASS and not self.policy and all(map(_is_open, everything)):
            status = Status.INFO
        return which.result(status, " ".join(sentences), data=data, findings=findings)

    def _repeat(self) -> str:
        options = [word for path in self.paths for word in ("--file", str(path))]
        options += ["--policy", self.policy] if self.policy else []
        options += [secrecy.OPTION] if self.paths and not self.hides_keys else []
        return self.context.repeat("vectors", self.target.argument, *options)

    def _findings(self, found: VectorSet, trials: list[Trial]) -> Iterator[Finding]:
        prefix = f"{found.name}:" if self.paths else ""
        hedged = False
        for one in trials:
            comment = f" ({one.vector.comment})" if one.vector.comment else ""
            for whole in one.findings:
                finding = secrecy.without_key(whole, one.vector) if self.hides_keys else whole
                if finding.kind == "hedged" and hedged:  # Once is enough.
                    continue
                hedged |= finding.kind == "hedged"
                update = {
                    "key": f"{prefix}{one.vector.id}:{finding.key}",
                    "summary": f"{found.name} case {one.vector.id}{comment}: {finding.summary}",
                    "data": {"case": one.vector.id, **finding.data},
                }
                yield finding.model_copy(update=update)
        if not any(one.decided for one in trials):
            yield Finding(
                kind="undecided",
                status=Status.INCONCLUSIVE,
                key=f"{prefix}undecided",
                summary=f"The target gave a verdict on no case of {found.name}.",
                why="These vectors say nothing about its verifier.",
                fix="Have the adapter offer `verify`, and `verify-ctx` or `verify-ph` if need be.",
            )

    def _describe(self, found: VectorSet, trials: list[Trial]) -> str:
        counts = _counts(trials)
        mismatched = sum(one.mismatched for one in trials)
        parts = {
            "accepted": counts["accepted"],
            "refused": counts["refused"],
            "of those by an exception": counts["errors"],
            "unsupported": counts["unsupported"],
            "also signed": counts["signed"],
            "more for other curves left out": found.ignored,
        }
        tally = ", ".join(f"{number:,} {name}" for name, number in parts.items() if number)
        result = f"{mismatched:,} mismatched" if mismatched else "no mismatch"
        text = f"{count(len(trials), 'case')}, {result}{': ' * bool(tally)}{tally}."
        if not self.policy and all(one.vector.expected is Expected.UNSTATED for one in trials):
            text += " The file states no results, so only a fault is a mismatch. "
            text += _likeness(trials)
        return f"{found.name} ({found.format}): {text}" if self.paths else text


def _is_open(one: Trial) -> bool:
    """Whether either verdict would have done."""
    if one.vector.expected is Expected.UNSTATED:
        return one.vector.analysis.required is None
    return one.vector.expected is Expected.ACCEPTABLE


def _counts(trials: list[Trial]) -> dict[str, Any]:
    outcomes = [one.answer.outcome for one in trials]
    return {
        "total": len(trials),
        "accepted": outcomes.count(Outcome.OK),
        "refused": outcomes.count(Outcome.REJECT) + outcomes.count(Outcome.ERROR),
        "errors": outcomes.count(Outcome.ERROR),
        "unsupported": outcomes.count(Outcome.UNSUPPORTED),
        "not_run": outcomes.count(None),
        "signed": sum(one.signed for one in trials),
    }


def _likeness(trials: list[Trial]) -> str:
    decided = [one for one in trials if one.answer.verdict is not None]
    alike = [
        name
        for name, rule in policies.known().items()
        if all(model.accepts(rule, one.vector.facts) == one.answer.verdict for one in decided)
    ]
    if not decided:
        return "There are no verdicts to compare."
    return f"The verdicts are those of {' and '.join(alike) or 'no known policy'}."


def _add_row(check: Check, trials: list[Trial], policy: str) -> None:
    check.data["row"] = row = "".join(one.answer.letter for one in trials)
    check.summary = f"Row {row} (V accepts). {_likeness(trials)}"
    if differing := ", ".join(map(str, check.data["mismatched"])):
        check.summary += f" Cases that differ from the {policy} policy or fail: {differing}."
    rows = [
        [str(one.vector.id), str(one.vector.analysis), str(one.answer.outcome or "not run")]
        for one in trials
    ]
    title = "The 12 vectors of Chalkias et al."
    check.tables = [Table(title=title, columns=["Case", "What it is", "Answer"], rows=rows)]
