"""Tell a policy on small-order points from arithmetic that goes wrong on them.

Their coordinates are 0, ±1 and the like, where carries are lost first, and a verifier that loses
one seems to refuse a few of them on purpose. But a list refuses a point whatever signature comes
with it, and whoever writes one has a reason: the identity is on it, and each point's negative.
"""

from collections.abc import Iterator
from itertools import islice

from edlab.core import curve
from edlab.core.curve import L
from edlab.malleability import probes
from edlab.malleability.comparison import Verifier
from edlab.malleability.probes import Examination
from edlab.report.model import Finding, Status
from edlab.vectors import making, model
from edlab.vectors.making import Case, CaseMaker
from edlab.vectors.points import SMALL_ORDER, Element
from edlab.vectors.rule import AXES, Rule

_SIGNATURES = 24
_MESSAGES_SEARCHED = 200
_IDENTITY = curve.to_bytes(1)
_CANONICAL = frozenset(e for e, point in SMALL_ORDER.items() if point.canonical == e)
# Lists that are written down as bytes, beside those that the axes name.
_KNOWN = (
    frozenset({bytes(32)}),  # A check for a blank key.
    frozenset({bytes(32), _IDENTITY}),
    frozenset({_IDENTITY}),
    frozenset(e for e in SMALL_ORDER if e[31] < 0x80),  # X25519's list, which has no sign bit.
    _CANONICAL,
)
_FIX = "Find the code that refuses it. If there is none, follow the point through the carries."


def probe(exam: Examination, verifier: Verifier) -> None:
    unexplained = verifier.unexplained()
    for part in "ar":
        name = part.upper()
        is_list = verifier.fit.name_of(f"{part}_small_order") == "blocklist"
        seen = _seen(verifier, part) if is_list else {}
        refused = frozenset(encoding for encoding, accepted in seen.items() if not accepted)
        is_odd = is_list and all(known & seen.keys() != refused for known in _KNOWN)
        strays = [case for case in unexplained if _is_canonical_small(case, part)]
        if not (is_odd or strays):
            continue
        if pair := _two_verdicts(exam, verifier.fit.rule, part):
            status, cases = Status.FAIL, pair
            summary = f"With one small-order {name} it accepts some valid signatures and refuses "
            summary += "others, which no list would do. Its arithmetic is wrong on such points."
        elif strays:
            status, cases = Status.INCONCLUSIVE, strays[:1]
            summary = f"No rule explains its verdicts on {len(strays):,} signatures with a "
            summary += f"small-order {name}. That may be a fault in its arithmetic."
        elif not refused:  # The list only stood in for something that no axis describes.
            continue
        else:
            status = Status.INFO if _has_a_reason(refused, frozenset(seen)) else Status.INCONCLUSIVE
            cases = [c for c in _valid(verifier, part) if _element(c, part).encoding in refused][:1]
            summary = f"Its blocklist for {name} is no known one, but held in further signatures."
            summary += " It has no plain reason, and may be a fault in its arithmetic." * (
                status is Status.INCONCLUSIVE
            )
        exam.add(
            Finding(
                kind="fault" if pair else "suspect",
                status=status,
                key=f"small-order-{part}",
                summary=summary,
                why="Arithmetic that is wrong on these points may be wrong on others.",
                fix=_FIX,
                inputs=[case.signed.to_hex() for case in cases],
                data={"refused": sorted(encoding.hex() for encoding in refused)},
            )
        )


def _element(case: Case, part: str) -> Element:
    element = case.facts.a if part == "a" else case.facts.r
    assert element
    return element


def _without_list(rule: Rule, part: str) -> Rule:
    axis = f"{part}_small_order"
    return rule.changed({axis: AXES[axis].value("allowed")})


def _valid(verifier: Verifier, part: str) -> Iterator[Case]:
    """The decided cases with a small-order point here, and nothing else for the rule to refuse."""
    lenient = _without_list(verifier.fit.rule, part)
    for case in verifier.verdicts:
        if model.accepts(lenient, case.facts) and _element(case, part).is_small:
            yield case


def _seen(verifier: Verifier, part: str) -> dict[bytes, bool]:
    """Whether it ever accepted each encoding, of those that it had no other reason to refuse.

    An acceptance that the rule does not explain counts too: a list would have refused it.
    """
    accepted = {
        case.signed.public_key if part == "a" else case.signed.signature[:32]
        for case, verdict in verifier.verdicts.items()
        if verdict
    }
    encodings = (_element(case, part).encoding for case in _valid(verifier, part))
    return {encoding: encoding in accepted for encoding in encodings}


def _is_canonical_small(case: Case, part: str) -> bool:
    points = case.facts.a, case.facts.r
    canonical = all(point and point.canonical == point.encoding for point in points)
    lengths = len(case.signed.public_key), len(case.signed.signature)
    plain = canonical and case.facts.s < L and lengths == (32, 64) and any(case.facts.solved)
    return plain and _element(case, part).is_small


def _has_a_reason(refused: frozenset[bytes], seen: frozenset[bytes]) -> bool:
    negatives = {(-SMALL_ORDER[encoding].point).encode() for encoding in refused}
    return _IDENTITY not in seen - refused and negatives & seen <= refused


def _two_verdicts(exam: Examination, rule: Rule, part: str) -> list[Case]:
    """An accepted and a refused signature with one small-order point, both valid by the rule."""
    maker, lenient = CaseMaker(exam.context.derive("blocklist")), _without_list(rule, part)
    for encoding in sorted(_CANONICAL):
        small = SMALL_ORDER[encoding]
        by_verdict: dict[bool | None, Case] = {}
        for _ in range(_SIGNATURES):
            # Without the cofactor, only a key's torsion can cancel that of R.
            other = Element.make(maker.random.randrange(1, L), small.torsion if part == "r" else 0)
            a, r = (small, other) if part == "a" else (other, small)
            messages = islice(maker.messages(), _MESSAGES_SEARCHED)
            cases = (making.sign("blocklist", a, r, message) for message in messages)
            if case := next((c for c in cases if model.accepts(lenient, c.facts)), None):
                probe = probes.verifying(str(case.analysis), case.signed, None)
                answer = exam.ask(probe, f"{part} {encoding.hex()}")
                by_verdict[answer.verdict] = case
                if mistake := exam.mistake(probe, answer):
                    exam.add(mistake.finding(f"{mistake.key}:small-order-{part}", "", ""))
                    break
        if True in by_verdict and False in by_verdict:
            return [by_verdict[True], by_verdict[False]]
    return []
