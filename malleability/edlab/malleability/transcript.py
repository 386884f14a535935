"""Question a target about generated cases, and keep all that it answered."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from edlab.core.context import Context
from edlab.malleability.table import CaseTable
from edlab.report.model import Finding
from edlab.target.request import Request
from edlab.vectors import generator, published, random_cases
from edlab.vectors.coverage import Tally
from edlab.vectors.making import Case
from edlab.vectors.prober import Answer, Asker, Features, Prober, breakdown

_HANGS = 6


@dataclass(frozen=True)
class Corpus:
    """A rule is fitted to `training`, which starts with the 12 Chalkias vectors, and then tested
    on `fresh`."""

    training: tuple[Case, ...]
    fresh: random_cases.RandomCases

    @cached_property
    def cases(self) -> tuple[Case, ...]:
        return (*self.training, *self.fresh.cases)

    @cached_property
    def table(self) -> CaseTable:
        return CaseTable([case.facts for case in self.training])


def corpus_for(context: Context, size: int = random_cases.SIZE) -> Corpus:
    with context.progress("Generating cases", None):
        return _corpus(context.seed, context.derive("sweep"), size)


@lru_cache(maxsize=2)
def _corpus(seed: int, fresh_seed: int, size: int) -> Corpus:
    chalkias = [Case("chalkias", vector.facts) for vector in published.chalkias().vectors]
    return Corpus((*chalkias, *generator.generate(seed)), random_cases.generate(fresh_seed, size))


def simplest_first(cases: Sequence[Case]) -> list[Case]:
    """The order in which cases make good examples."""
    return sorted(cases, key=lambda c: (len(c.analysis.traits), not 0 < len(c.signed.message) < 65))


class Transcript:
    """`answers` holds the first answer to each case, in the order of the corpus."""

    def __init__(self, session: Asker, context: Context, corpus: Corpus, name: str = "") -> None:
        self.context = context
        self.corpus = corpus
        self.name = name
        self.prober = Prober(session, hangs=_HANGS, isolates=True)
        self.answers: dict[Case, Answer] = dict.fromkeys(corpus.cases, Answer(None))
        self.breakdowns: dict[str, Finding] = {}
        self.wavered: list[Case] = []

    def gather(self) -> None:
        """Ask about every case, each part shuffled so that a run cut short has seen all kinds."""
        training, fresh = list(self.corpus.training), list(self.corpus.fresh.cases)
        chalkias, training = training[:12], training[12:]
        random = self.context.random("order")
        random.shuffle(training)
        with self.context.progress(f"Classifying {self.name}", len(self.answers)) as advance:
            for case in (*chalkias, *training, *fresh):
                self.answers[case] = self.verify(case)
                advance(1)

    @cached_property
    def verdicts(self) -> dict[Case, bool]:
        """The cases of the corpus that the target decided. Read it after `gather`."""
        return {c: a.verdict for c, a in self.answers.items() if a.verdict is not None}

    @cached_property
    def tally(self) -> Tally:
        """Of the corpus. Read it after `gather`."""
        return Tally(self.answers.values())

    @cached_property
    def accepted(self) -> list[Case]:
        return [case for case, verdict in self.verdicts.items() if verdict]

    def verify(self, case: Case) -> Answer:
        signed = case.signed
        answer = self.ask(
            Request("verify", (signed.public_key, signed.signature, signed.message)),
            features=case.facts.marks | {case.analysis.cause},
            cause=case.analysis.cause,
            describe=lambda: f"verify {case.analysis}",
        )
        first = self.answers.get(case, answer).verdict
        if None not in (first, answer.verdict) and first != answer.verdict:
            self.wavered.append(case)
        return answer

    def ask(
        self,
        request: Request,
        *,
        describe: Callable[[], str] | None = None,
        cause: str = "honest",
        features: Features | None = None,
    ) -> Answer:
        """If the target breaks down, `describe` says what it was asked to do."""
        answer = self.prober.ask(request, features or frozenset({f"{request.operation} {cause}"}))
        if answer.reply and answer.reply.broke_down:
            asked = describe() if describe else f"`{request.operation}`"
            key = f"{request.operation}:{cause}"
            found = breakdown(answer.reply, key=key, asked=asked, inputs=request.inputs())
            data = self.breakdowns.setdefault(found.key, found).data
            data["count"] = data.get("count", 0) + 1
        return answer
