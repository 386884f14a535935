"""What an input tests, and whether a verdict on it can be a fault, worked out from its bytes."""

from dataclasses import dataclass
from enum import Enum, StrEnum

from edlab.core.curve import L
from edlab.vectors.model import Facts
from edlab.vectors.rule import ARITHMETICS, BIT, Equation

_USUAL = BIT[ARITHMETICS[0]]
_COFACTORED = BIT[ARITHMETICS[0]._replace(equation=Equation.COFACTORED)]


class Trait(Enum):
    """From the gravest to the mildest. The values complete "a signature with ..."."""

    SIGNATURE_LENGTH = "a wrong length"
    KEY_LENGTH = "a key of the wrong length"
    S_OUT_OF_RANGE = "S ≥ L"
    A_OFF_CURVE = "A off the curve"
    R_OFF_CURVE = "R off the curve"
    EQUATION_FAILS = "an equation that does not hold"
    A_NON_CANONICAL = "a non-canonical A"
    R_NON_CANONICAL = "a non-canonical R"
    A_SMALL_ORDER = "A of small order"
    R_SMALL_ORDER = "R of small order"
    A_MIXED_ORDER = "A of mixed order"
    R_MIXED_ORDER = "R of mixed order"
    NEEDS_COFACTOR = "an equation that holds only up to the cofactor"
    NEEDS_REENCODING = "an equation that holds only if R is re-encoded for the hash"

    @property
    def slug(self) -> str:
        return self.name.lower().replace("_", "-")


class Validity(StrEnum):
    HONEST = "honest"  # Every verifier must accept it.
    EDGE = "edge"  # Policies differ.
    MALLEATED = "malleated"  # A valid signature in a form that none may accept.
    FALSE = "false"


@dataclass(frozen=True)
class Analysis:
    validity: Validity
    traits: tuple[Trait, ...]

    @property
    def cause(self) -> str:
        """The gravest trait, as a word for keys."""
        return self.traits[0].slug if self.traits else "honest"

    @property
    def required(self) -> bool | None:
        """The verdict that any other would be a fault."""
        return None if self.validity is Validity.EDGE else self.validity is Validity.HONEST

    def __str__(self) -> str:
        if not self.traits:
            return "an honest signature"
        *others, last = (trait.value for trait in self.traits)
        return f"a signature with {', '.join(others)}{' and ' * bool(others)}{last}"


def _traits(facts: Facts) -> tuple[Trait, ...]:
    a, r, solved = facts.a, facts.r, any(facts.solved)
    verdicts = facts.solved[0]
    present = (
        (Trait.SIGNATURE_LENGTH, len(facts.signed.signature) != 64),
        (Trait.KEY_LENGTH, len(facts.signed.public_key) != 32),
        (Trait.S_OUT_OF_RANGE, facts.s >= L),
        (Trait.A_OFF_CURVE, not a),
        (Trait.R_OFF_CURVE, not r),
        (Trait.EQUATION_FAILS, a and r and not (solved if facts.s >= L else verdicts)),
        (Trait.A_NON_CANONICAL, a and a.canonical != a.encoding),
        (Trait.R_NON_CANONICAL, r and r.canonical != r.encoding),
        (Trait.A_SMALL_ORDER, a and a.is_small),
        (Trait.R_SMALL_ORDER, r and r.is_small),
        (Trait.A_MIXED_ORDER, solved and a and not a.is_small and a.torsion),
        (Trait.R_MIXED_ORDER, solved and r and not r.is_small and r.torsion),
        (Trait.NEEDS_COFACTOR, verdicts & _COFACTORED and not verdicts & _USUAL),
        (Trait.NEEDS_REENCODING, verdicts and not verdicts & _COFACTORED),
    )
    traits = tuple(trait for trait, is_present in present if is_present)
    if not solved and traits[0] in (Trait.SIGNATURE_LENGTH, Trait.KEY_LENGTH):
        return traits[:1]  # The rest would describe the padding, not the input.
    return traits


def analyse(facts: Facts) -> Analysis:
    traits = _traits(facts)
    if not any(facts.solved) or Trait.EQUATION_FAILS in traits:
        return Analysis(Validity.FALSE, traits)
    if Trait.SIGNATURE_LENGTH in traits or Trait.S_OUT_OF_RANGE in traits:
        return Analysis(Validity.MALLEATED, traits)
    return Analysis(Validity.EDGE if traits else Validity.HONEST, traits)


_WHY = {
    Validity.HONEST: "Signatures that any correct signer may make are lost.",
    Validity.EDGE: "Verifiers differ here. It is no forgery, but parties that must agree on "
    "validity, as in a consensus system, will split on it.",
    Validity.MALLEATED: "Anyone can turn one signature into another that verifies, which defeats "
    "replay filters and identifiers that are computed from signatures.",
    Validity.FALSE: "The signature is valid under no reading of RFC 8032, so this may be a "
    "forgery.",
}
_FIX = {
    Trait.SIGNATURE_LENGTH: "Refuse a signature unless it is exactly 64 bytes long.",
    Trait.KEY_LENGTH: "Refuse a key unless it is exactly 32 bytes long.",
    Trait.S_OUT_OF_RANGE: "Compare all 256 bits of S with L, and refuse S ≥ L (RFC 8032, 5.1.7).",
    Trait.A_OFF_CURVE: "Stop when decoding A fails.",
    Trait.R_OFF_CURVE: "Stop when decoding R fails, or compare all 256 bits of its encoding.",
    Trait.EQUATION_FAILS: "Hash all of R, A and the message, and compare the two sides in full.",
}


def advice(analysis: Analysis) -> dict[str, str]:
    """The `cause`, `why` and `fix` of a finding about a wrong or different verdict on it."""
    if not analysis.traits:
        fix = "Trace this input through the decoding, the hash and the carries of the arithmetic."
    else:
        agree = "If others must agree with you, choose one policy and hold to it with --policy."
        fix = _FIX.get(analysis.traits[0], agree)
    return {"cause": analysis.cause, "why": _WHY[analysis.validity], "fix": fix}
