"""`classify.values`: honest inputs with rare intermediate values, and points with extreme limbs.

Arithmetic goes wrong where a carry runs far, a limb is empty or full, or a loop meets its worst
case, and random inputs come there once in millions. The corpus has such inputs ready.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from edlab import corpus
from edlab.core import curve
from edlab.core.curve import L
from edlab.corpus import Record
from edlab.malleability import blocklist, probes
from edlab.malleability.comparison import Verifier
from edlab.malleability.probes import Examination, Mistake, Probe
from edlab.report.checks import VALUES
from edlab.report.model import Check
from edlab.report.verdict import count
from edlab.target.protocol import Signed
from edlab.vectors import chosen_points, extremes

_BATCH_SIZES = (8, 256)
# Mistakes that are spread over more values than this follow none of them.
_MOST_SUBJECTS = 4
_LISTED = 20
_WHY = (
    "The inputs are honest, so this happens by chance, and an attacker can search for them. Wrong "
    "arithmetic can split verifiers, and a wrong signature can reveal the key."
)
_FIX = "Follow this value through the carries and reductions, beside big-integer arithmetic."

_Mistakes = dict[str, list[tuple[Record, Mistake]]]


def check(
    exam: Examination, verifier: Verifier | None, records: Sequence[Record] | None = None
) -> Check:
    """`verifier` is the target's rule, whose treatment of small-order points is probed too."""
    records = corpus.most_telling_first() if records is None else records
    ordinary = [corpus.ordinary(search) for search in sorted({r.search for r in records})]
    # What accepts S + L on ordinary signatures has failed SUF-CMA, and not for its arithmetic.
    bounds_s = verifier is not None and verifier.fit.name_of("s") == "below L"
    mistakes: _Mistakes = {}
    tried = 0
    label = f"Rare values on {exam.name}"
    with exam.context.progress(label, len(records) + len(ordinary)) as advance:
        for record in (*ordinary, *records):
            before = len(exam.prober.log)
            for probe in _probes(exam, record, bounds_s):
                if mistake := exam.attempt_alone(
                    probe, f"{probe.request.operation} {record.value}"
                ):
                    mistakes.setdefault(mistake.key, []).append((record, mistake))
            tried += bool(record.measure) and exam.decided_since(before) > 0
            advance(1)
    wrong = {record for found in mistakes.values() for record, _ in found}
    _batches(exam, [record for record in records if record not in wrong], mistakes)
    for found in mistakes.values():
        _report(exam, found, records)
    points = _chosen_points(exam)
    if verifier:
        blocklist.probe(exam, verifier)
    summary = (
        f"{count(tried, 'honest case')} with extreme values and "
        f"{count(points, 'point')} with extreme limbs, in {count(exam.decided, 'request')}."
    )
    if exam.hedges.get("sign"):
        summary += " Its signer is hedged, so only extreme keys were signed with, not nonces."
    return exam.result(VALUES, summary, cases=tried, points=points)


def _probes(exam: Examination, record: Record, bounds_s: bool) -> Iterator[Probe]:
    """S is not hashed, so a signature with another S keeps every other extreme value."""
    case, keys = extremes.case_of(record), extremes.keys_of(record)
    signed, s = case.signed, case.facts.s
    where = f" in which {record}" if record.measure else ""

    def with_s(other: int) -> Signed:
        return replace(signed, signature=signed.signature[:32] + curve.to_bytes(other))

    yield probes.verifying(f"an honest signature{where}", signed, True)
    yield probes.verifying(f"an honest signature{where}, but with S + 1", with_s(s + 1), False)
    if record.value == "S" and bounds_s:
        probe = probes.verifying(f"a signature{where}, but with S + L", with_s(s + L), False)
        yield replace(probe, malleated=True)
    if keys and not (exam.hedges.get("sign") and not record.is_of_a_key):
        yield probes.signing_of(f"a message{where}", keys, signed)


def _batches(exam: Examination, records: list[Record], mistakes: _Mistakes) -> None:
    def attempt(members: list[Record]) -> Mistake | None:
        signed = [extremes.case_of(record).signed for record in members]
        what = f"in which {members[0]}" if len(members) == 1 else "honest signatures"
        return exam.attempt(probes.batching(what, signed, True))

    for size in _BATCH_SIZES if "batch" in exam.subject.operations else ():
        for start in range(0, len(records), size):
            members = records[start : start + size]
            if (mistake := attempt(members)) is None:
                continue
            while len(members) > 1 and len(mistakes.get(mistake.key, ())) < _LISTED:
                halves = members[: len(members) // 2], members[len(members) // 2 :]
                smaller = next(((h, found) for h in halves if (found := attempt(h))), None)
                if smaller is None:
                    break
                members, mistake = smaller
            record = members[0] if len(members) == 1 else corpus.ordinary(members[0].search)
            mistakes.setdefault(mistake.key, []).append((record, mistake))


def _report(
    exam: Examination, found: list[tuple[Record, Mistake]], records: Sequence[Record]
) -> None:
    """Mistakes of one kind, by the value that they follow."""
    by_value: dict[str, list[tuple[Record, Mistake]]] = {}
    for record, mistake in found:
        by_value.setdefault(record.value, []).append((record, mistake))
    if "" in by_value or len(by_value) > _MOST_SUBJECTS:
        by_value = {"": found}
    for value, alike in by_value.items():
        record, mistake = alike[0]
        finding = mistake.finding(f"{mistake.key}:{value or 'any'}", _WHY, _FIX)
        if value:
            total = sum(other.value == value for other in records)
            finding.summary += (
                f" This follows {record.subject}: it happened in {len(alike):,} of the {total:,} "
                "cases where that is extreme, and in none of the ordinary ones."
            )
        else:
            finding.summary += f" It did so in {count(len(alike), 'case')}, of no one property."
        exam.add(finding)
        properties = [str(record) for record, _ in alike[:_LISTED] if record.measure]
        finding.data |= {"count": len(alike), "follows": value or None, "properties": properties}


def _chosen_points(exam: Examination) -> int:
    """Nobody can sign for these points, so all that can show is a breakdown or a forgery.

    Arithmetic that collapses tends to leave zeros or the identity, so those are offered too.
    """
    honest = extremes.case_of(corpus.ordinary("point")).signed
    commitment, s = honest.signature[:32], honest.signature[32:]
    tried = 0
    for number, (encoding, limbs) in enumerate(chosen_points.with_extreme_limbs()):
        before = len(exam.prober.log)
        collapsed = curve.to_bytes(number % 2) + bytes(32)
        cases = (
            ("A", Signed(encoding, commitment + s, honest.message)),
            ("A", Signed(encoding, collapsed, honest.message)),
            ("R", Signed(honest.public_key, encoding + s, honest.message)),
        )
        for part, signed in cases:
            probe = probes.verifying(f"a false signature whose {part} has {limbs}", signed, False)
            if mistake := exam.attempt_alone(probe, f"chosen {part}"):
                why = "The sender chooses A and R, and so the field elements that the code meets."
                exam.add(mistake.finding(f"{mistake.key}:chosen-{part}", why, _FIX))
        tried += exam.decided_since(before) > 0
    return tried
