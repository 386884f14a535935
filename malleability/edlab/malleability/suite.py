"""The classification: infer a verifier's rule, prove each broken property, and look for bugs."""

import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial

from edlab.core.context import Context
from edlab.core.errors import InputError
from edlab.malleability import (
    batch,
    limits,
    memory,
    robustness,
    rule_check,
    signer,
    state,
    values,
    witnesses,
)
from edlab.malleability.budget import DEFAULT_SECONDS, Budget
from edlab.malleability.comparison import Verifier
from edlab.malleability.inference import UNOBSERVABLE
from edlab.malleability.probes import Examination
from edlab.malleability.transcript import Transcript, corpus_for
from edlab.report.checks import (
    BATCH,
    BS,
    LIMITS,
    MEMORY_SAFETY,
    ROBUSTNESS,
    RULE,
    SBS,
    SIGNER,
    STATE,
    SUF_CMA,
    VALUES,
    Definition,
)
from edlab.report.gate import enforce
from edlab.report.model import Check
from edlab.runner import Step
from edlab.target.protocol import Signed
from edlab.target.session import Session
from edlab.target.target import Target
from edlab.vectors import model, policies

CHECKS = (RULE, SUF_CMA, BS, SBS, BATCH, SIGNER, ROBUSTNESS)
_UNLIMITED = Budget()


def steps(
    target: Target,
    context: Context,
    *,
    policy: str | None = None,
    thorough: bool = False,
    seconds: float | None = None,
) -> list[Step]:
    """With `policy`, every verdict that the policy does not share fails.

    `seconds` is the time budget of all the steps. A thorough run has none unless it is given.
    """
    if policy is not None:
        policies.find(policy)
    if seconds is not None and not seconds > 0:
        raise InputError(f"the budget must be more than 0 seconds, not {seconds:g}")
    options = ["--policy", policy] if policy else []
    options += ["--thorough"] * thorough + (["--budget", f"{seconds:g}"] if seconds else [])
    repeat = context.repeat("classify", target.argument, *options)
    budget = Budget(seconds or (math.inf if thorough else DEFAULT_SECONDS))
    run = _Run(target, context, budget, repeat)

    def is_stateless(exam: Examination) -> Check:
        return state.check(exam, is_native=target.is_native, thread_safe=target.file.thread_safe)

    def within_limits(exam: Examination) -> Check:
        honest = [case.signed for case in corpus_for(context).fresh.honest]
        return limits.check(exam, honest, thorough=thorough, max_message=target.file.max_message)

    return [
        Step(CHECKS, partial(run.classify, policy)),
        run.step(VALUES, lambda exam: values.check(exam, run.verifier)),
        run.step(STATE, is_stateless),
        run.step(MEMORY_SAFETY, memory.check),
        run.step(LIMITS, within_limits),
    ]


@dataclass
class _Run:
    """Each step has a process of its own, so that what spoils one does not reach the next."""

    target: Target
    context: Context
    budget: Budget
    repeat: str
    verifier: Verifier | None = None

    def classify(self, policy: str | None) -> Iterator[Check]:
        corpus = corpus_for(self.context)
        with Session(self.target) as session:
            transcript = Transcript(session, self.context, corpus, self.target.name)
            transcript.prober.deadline = self.budget.deadline("rule")
            verifier = observe(transcript)
            for check in classify(transcript, verifier, session.operations, policy, self.budget):
                if _breaks(check, policy):
                    enforce(check)
                if check.id == RULE.id and check.data["behaviour"] and not transcript.tally.is_late:
                    self.verifier = verifier
                yield self._with_repeat(check)
            transcript.prober.raise_if_lost()

    def step(self, check: Definition, examine: Callable[[Examination], Check]) -> Step:
        def work() -> Iterator[Check]:
            if check is MEMORY_SAFETY and not self.target.is_native:
                yield check.skipped("only a native target lets the lab place its buffers")
                return
            with Session(self.target) as session:
                exam = Examination(session, self.context, self.target.name)
                exam.prober.deadline = self.budget.deadline(check.id.partition(".")[2])
                yield self._with_repeat(examine(exam))
                exam.prober.raise_if_lost()

        return Step([check], work)

    def _with_repeat(self, check: Check) -> Check:
        for finding in check.findings:
            finding.repeat = self.repeat
        return check


def observe(transcript: Transcript) -> Verifier:
    """Ask about every case, infer the rule, and see whether the verdicts repeat."""
    transcript.gather()
    verifier = Verifier.observed(transcript)
    robustness.ask_again(transcript, verifier.unexplained())
    return verifier


def classify(
    transcript: Transcript,
    verifier: Verifier,
    operations: Collection[str],
    policy: str | None = None,
    budget: Budget = _UNLIMITED,
) -> Iterator[Check]:
    transcript.prober.deadline = budget.deadline("witnesses")
    properties = witnesses.checks(transcript, verifier.fit.rule)
    witnessed = [finding.key for finding in properties[0].findings]
    rule = rule_check.check(transcript, verifier, policy=policy, witnessed=witnessed)
    yield from (rule, *properties)
    # The rule is reported first, in case the run is stopped, and gains these two axes later.
    for axis, probe in (("batch", batch.check), ("signer", signer.check)):
        transcript.prober.deadline = budget.deadline(axis)
        check = probe(transcript, operations)
        rule.data["axes"][axis] = check.data.get("behaviour", UNOBSERVABLE)
        yield check
    yield robustness.check(transcript)


def _breaks(check: Check, policy: str | None) -> bool:
    """Whether the check's witnesses show a departure from the policy."""
    if policy is None or check.id == BATCH.id:
        return policy is not None
    witness = [
        Signed(**{name: bytes.fromhex(value) for name, value in inputs.items()})
        for inputs in check.data.get("witness", ())
    ]
    return not all(model.accepts(policies.find(policy), model.examine(one)) for one in witness)
