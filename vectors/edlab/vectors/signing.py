"""Judge one signature that a target made, against the model."""

from enum import Enum

from edlab.core.curve import KeyPair
from edlab.report.model import Finding, Status
from edlab.target.protocol import Reply
from edlab.target.request import Request
from edlab.vectors.cases import Scheme

# These are more likely blank memory than keys.
SPECIAL_SEEDS = (bytes(32), b"\xff" * 32)


class Signing(Enum):
    """The values complete "The signer ..."."""

    EXACT = "made the signature that RFC 8032 defines"
    HEDGED = "made a valid signature with a fresh nonce, so known answers do not apply to it"
    OTHER_NONCE = "made a valid signature, but with a fixed nonce that is not RFC 8032's"
    WRONG_KEY = "derived the wrong public key"
    INVALID = "made a signature that is not valid"
    REFUSED = "refused to sign"
    DECLINED = "declined a seed of all zeros or all ones, as some libraries do by design"

    @property
    def slug(self) -> str:
        return self.name.lower().replace("_", "-")


# A finding's kind, why it matters, and its fix.
_FAULT = (
    "fault",
    "Others cannot verify or reproduce it, and a wrong signature can reveal the key.",
    "Compare the clamped scalar, the nonce and h with RFC 8032, 5.1.6, on this input.",
)
_NOTES = {
    Signing.HEDGED: (
        "hedged",
        "Hedging resists fault attacks, but signatures cannot be reproduced.",
        "Nothing, unless a protocol relies on deterministic signatures.",
    ),
    Signing.DECLINED: (
        "note",
        "It made no wrong signature, and a random seed is never one of these.",
        "Nothing, unless a protocol or a test fixes such a seed.",
    ),
}


def request(keys: KeyPair, message: bytes, scheme: Scheme) -> Request:
    optional = "a seed of all zeros or all ones" * (keys.seed in SPECIAL_SEEDS)
    return Request(*scheme.request("sign", keys.seed, message), optional)


def judge(reply: Reply, keys: KeyPair, message: bytes, scheme: Scheme) -> Signing:
    """OTHER_NONCE may yet prove HEDGED, if the target signs the message differently next time."""
    if not reply.accepted:
        return Signing.DECLINED if keys.seed in SPECIAL_SEEDS else Signing.REFUSED
    public_key, signature = reply.fields
    if public_key != keys.public_key:
        return Signing.WRONG_KEY
    hashed = scheme.hashed(message)
    if not keys.has_signed(hashed, signature, scheme.dom):
        return Signing.INVALID
    exact = keys.recover_nonce(hashed, signature, scheme.dom) == keys.nonce(hashed, scheme.dom)
    return Signing.EXACT if exact else Signing.OTHER_NONCE


def finding(
    result: Signing, reply: Reply, keys: KeyPair, message: bytes, scheme: Scheme
) -> Finding:
    """What to report about any result but EXACT."""
    inputs = {"seed": keys.seed.hex(), "message": message.hex(), **scheme.to_hex()}
    inputs |= dict(zip(("public_key", "signature"), map(bytes.hex, reply.fields), strict=False))
    inputs["expected"] = keys.sign(scheme.hashed(message), scheme.dom).hex()
    said = f" ({reply.detail})" if reply.detail else ""
    kind, why, fix = _NOTES.get(result, _FAULT)
    return Finding(
        kind=kind,
        status=Status.INFO if result in _NOTES else Status.FAIL,
        key=f"sign{scheme.name and '-'}{scheme.name}:{result.slug}",
        summary=f"The Ed25519{scheme.name} signer {result.value}{said}.",
        why=why,
        fix=fix,
        inputs=[inputs],
    )
