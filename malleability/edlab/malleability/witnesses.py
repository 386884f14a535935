"""SUF-CMA, BS and SBS: search for a counterexample, and show it to the target once more.

A witness is two accepted inputs. It is found among the target's own verdicts, never from the
inferred rule, so a fault that no rule describes is caught as well.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from edlab.malleability.comparison import by_cause
from edlab.malleability.transcript import Transcript, simplest_first
from edlab.report.checks import BS, SBS, SUF_CMA, Definition, as_forgery
from edlab.report.model import Check, Finding, Status
from edlab.vectors import making, random_cases, validity
from edlab.vectors.coverage import Tally
from edlab.vectors.making import Case, CaseMaker
from edlab.vectors.rule import Rule
from edlab.vectors.validity import Validity

Pair = tuple[Case, Case]

_CANDIDATES = 4
_MESSAGES_SEARCHED = 64 * random_cases.SIZE
_FIX_WEAK_KEYS = "Refuse a public key A if 8·A is the identity, in whichever encoding."


@dataclass(frozen=True)
class _Property:
    name: str
    witness: str
    why: str
    is_probe: Callable[[Case], bool]


def _has_weak_key(case: Case) -> bool:
    return bool(case.facts.a and case.facts.a.is_small and any(case.facts.solved))


def _is_malleation(case: Case) -> bool:
    return bool(case.origin and case.origin.signed.public_key == case.signed.public_key)


_PROPERTIES = {
    SUF_CMA.id: _Property(
        "SUF-CMA",
        "an honest signature and a different one verify for the same key and message",
        "",
        _is_malleation,
    ),
    BS.id: _Property(
        "Binding",
        "one signature verifies for two messages under one key",
        "A signer can later claim to have signed another message.",
        _has_weak_key,
    ),
    SBS.id: _Property(
        "Strong binding",
        "one signature verifies for two pairs of key and message",
        "A signature does not say who signed what, which some protocols assume that it does.",
        _has_weak_key,
    ),
}


def checks(transcript: Transcript, rule: Rule) -> list[Check]:
    """The three checks. Broken binding is `info` here; the gate makes it fail on request."""
    malleations = [case for case in transcript.accepted if _is_malleation(case)]
    forgeries = [
        _confirm(transcript, ((_honest_rival(case), case) for case in cases))
        or _confirm(transcript, ((case.origin, case) for case in cases if case.origin))
        for cases in by_cause(malleations).values()
    ]
    weak = simplest_first([case for case in transcript.accepted if _has_weak_key(case)])
    same_key, other_key = _shared_signatures(transcript.accepted)
    binding = _confirm(transcript, same_key) or _confirm(transcript, _hunt(transcript, weak, rule))
    strong = _confirm(transcript, other_key) or binding
    return [
        _check(transcript, SUF_CMA, forgeries, suspect=bool(malleations)),
        _check(transcript, BS, [binding], suspect=bool(weak or same_key)),
        _check(transcript, SBS, [strong], suspect=bool(weak or same_key or other_key)),
    ]


def _honest_rival(case: Case) -> Case:
    """An honest signature for the same key and message."""
    assert case.origin and case.origin.facts.a and case.origin.facts.r
    if case.origin.signed.message == case.signed.message:
        return case.origin
    return making.sign("honest", case.origin.facts.a, case.origin.facts.r, case.signed.message)


def _shared_signatures(accepted: list[Case]) -> tuple[list[Pair], list[Pair]]:
    """Pairs with one signature: those under one key, and those under two."""
    first_under_key: dict[tuple[bytes, bytes], Case] = {}
    first_of_all: dict[bytes, Case] = {}
    same_key, other_key = [], []
    for case in simplest_first(accepted):
        key, signature = case.signed.public_key, case.signed.signature
        first = first_under_key.setdefault((key, signature), case)
        if first.signed.message != case.signed.message:
            same_key.append((first, case))
        first = first_of_all.setdefault(signature, case)
        if first.signed.public_key != key:
            other_key.append((first, case))
    return same_key, other_key


def _hunt(transcript: Transcript, weak: list[Case], rule: Rule) -> Iterator[Pair]:
    """Under a key of small order S is right for every message: find another that is accepted."""
    messages = CaseMaker(transcript.context.derive("second message")).messages()

    def is_solved(case: Case) -> bool:
        return bool(case.facts.solved[rule.masked_bits] & rule.arithmetic_bit)

    for first in weak[:_CANDIDATES]:
        others = (
            first.altered("weak key", message=m) for m in islice(messages, _MESSAGES_SEARCHED)
        )
        for other in islice(
            filter(is_solved, others) if is_solved(first) else others, random_cases.SIZE
        ):
            if transcript.verify(other).verdict:
                yield first, other
                break


def _confirm(transcript: Transcript, pairs: Iterable[Pair]) -> Pair | None:
    """The first pair that the target accepts again, even if only now and then."""

    def is_accepted_again(case: Case) -> bool:
        return any(transcript.verify(case).verdict for _ in range(random_cases.SIZE))

    return next((p for p in islice(pairs, _CANDIDATES) if all(map(is_accepted_again, p))), None)


def _check(
    transcript: Transcript, check: Definition, pairs: list[Pair | None], *, suspect: bool
) -> Check:
    wanted = _PROPERTIES[check.id]
    probes = [case for case in transcript.answers if wanted.is_probe(case)]
    tally = Tally(transcript.answers[case] for case in probes)
    decided = len(tally.decided)
    data: dict[str, object] = {"holds": None, "probes": decided}
    if findings := [_finding(check, pair) for pair in pairs if pair]:
        data |= {"holds": False, "witness": findings[0].inputs}
        first, second = findings[0].inputs
        moved = check is SUF_CMA and first["message"] != second["message"]
        shown = "an honest signature verifies for another message too" if moved else wanted.witness
        summary = f"{wanted.name} is broken, with a witness: {shown}."
        status = findings[0].status
        data["coverage"] = tally.coverage  # A witness decides, whatever else was left undecided.
        return check.result(status, summary, data=data, findings=findings)
    doubts = {
        "it accepted a suspect input, but no witness could be confirmed": suspect,
        "it accepted no honest signature": all(
            case.analysis.traits for case in transcript.accepted
        ),
        "some probes got none": bool(tally.left_out or tally.declined),
        "it decided none of the probes that matter most": not any(
            case in transcript.verdicts for case in probes if case.family in ("scalar", "weak key")
        ),
    }
    if doubt := next((text for text, present in doubts.items() if present), ""):
        summary = f"No verdict on {wanted.name}: {doubt}."
        return tally.close(check.result(Status.INCONCLUSIVE, summary, data=data))
    summary = f"{wanted.name}: no counterexample in {decided:,} probes."
    return tally.close(check.result(Status.PASS, summary, data=data | {"holds": True}))


def _finding(check: Definition, pair: Pair) -> Finding:
    wanted, second = _PROPERTIES[check.id], pair[1]
    advice = validity.advice(second.analysis)
    cause = "small-order-key" if _has_weak_key(second) else second.analysis.cause
    finding = Finding(
        kind="witness",
        status=Status.FAIL if check is SUF_CMA else Status.INFO,
        key=cause,
        cause=validity.Trait.A_SMALL_ORDER.slug if _has_weak_key(second) else cause,
        summary="It accepted both inputs of a pair, and again on replay. "
        f"The second is {second.analysis}.",
        why=wanted.why or advice["why"],
        fix=_FIX_WEAK_KEYS if _has_weak_key(second) else advice["fix"],
        inputs=[case.signed.to_hex() for case in pair],
    )
    return as_forgery(finding, check is SUF_CMA and second.analysis.validity is Validity.FALSE)
