"""`classify.signer` for a signer that holds its own key: what its public key alone can show.

The key may be a real one. So every message says what it is for, and no finding holds a signature,
since a bad one can give the key away.
"""

import hashlib
from collections.abc import Iterator
from itertools import pairwise

from edlab.core import curve
from edlab.core.curve import L
from edlab.malleability.transcript import Transcript
from edlab.report.checks import SIGNER
from edlab.report.model import Check, Finding, Status, status_of
from edlab.target.protocol import SIGN_OWN, Reply, Signed
from edlab.target.request import Request
from edlab.vectors import model, validity
from edlab.vectors.coverage import Tally

_LABEL = b"edlab test message, which authorises nothing: "
_LENGTHS = (*range(len(_LABEL) + 1, 305), 1024, 4097, 65_600)
_VARIED = 16
_WHY = "Whoever sees such signatures can compute the private key."
_FIX = "Stop using this key. Hash the secret prefix and the whole message into each nonce."
_NO_SIGNATURE = Finding(
    kind="undecided",
    status=Status.INCONCLUSIVE,
    key=f"{SIGN_OWN}:none",
    summary="It made no signature at all.",
    why="Nothing is known of its signer.",
    fix="Check that the key may sign, and that the adapter passes on what the signer answers.",
)


def check(transcript: Transcript) -> Check:
    start, breakdowns = len(transcript.prober.log), len(transcript.breakdowns)
    messages = _messages(transcript)
    with transcript.context.progress(f"Signing with {transcript.name}", None):
        answers = [transcript.ask(Request(SIGN_OWN, (message,))) for message in messages]
    replies = [
        (message, answer.reply)
        for message, answer in zip(messages, answers, strict=True)
        if answer.reply and answer.verdict is not None
    ]
    made = [Signed(r.fields[0], r.fields[1], message) for message, r in replies if r.accepted]
    faults = {found.key: found for found in (*_wrong(replies, made), *_weak_nonces(made))}
    findings = [*faults.values()]
    is_hedged = len(set(made)) > len({one.message for one in made})
    mode = "hedged" if is_hedged else "deterministic"
    summary = (
        f"{len(made):,} signatures under its own key: Ed25519 is {mode}. Without the private key "
        "the lab cannot see a nonce, only whether it repeats or needs no secret."
    )
    if not made:
        findings.append(_NO_SIGNATURE.model_copy(deep=True))
    status = status_of(findings)
    if status is not Status.FAIL and (not made or len(transcript.breakdowns) > breakdowns):
        status, summary = Status.INCONCLUSIVE, "It did not answer every request to sign."
    data = {
        "signatures": len(made),
        "nonces": {"Ed25519": mode},
        "public_key": made[0].public_key.hex() if made else None,
    }
    result = SIGNER.result(status, summary, data=data, findings=findings)
    return Tally(transcript.prober.log[start:]).close(result)


def _messages(transcript: Transcript) -> list[bytes]:
    """Every length; pairs that differ in one byte, for a nonce that reads a part; and repeats."""
    random = transcript.context.random("own key")
    messages = [_LABEL + random.randbytes(length - len(_LABEL)) for length in _LENGTHS]
    for whole in messages[-4:]:
        places = (len(_LABEL), len(whole) // 2, len(whole) - 1)
        messages += [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in places]
    return messages + messages[:_VARIED]


def _fault(key: str, summary: str, *messages: bytes, is_of_a_nonce: bool = False) -> Finding:
    return Finding(
        kind="fault",
        status=Status.FAIL,
        key=f"{SIGN_OWN}:{key}",
        cause=key * is_of_a_nonce,
        summary=summary,
        why=_WHY if is_of_a_nonce else "Some or all verifiers will refuse its signatures.",
        fix=_FIX if is_of_a_nonce else "Check the signer against the vectors of RFC 8032.",
        inputs=[{"message": message.hex()} for message in messages],
    )


def _wrong(replies: list[tuple[bytes, Reply]], made: list[Signed]) -> Iterator[Finding]:
    for message, reply in replies:
        if not reply.accepted:
            yield _fault("refused", f"It refused to sign. {reply.detail}".strip(), message)
    for one in made:
        if one.public_key != made[0].public_key:
            yield _fault("key-changed", "It answered with another public key.", one.message)
        elif (analysis := validity.analyse(model.examine(one))).traits:
            yield _fault(analysis.cause, f"It made {analysis}.", one.message)


def _weak_nonces(made: list[Signed]) -> Iterator[Finding]:
    def weak(key: str, summary: str, *examples: Signed) -> Finding:
        return _fault(key, summary, *(one.message for one in examples), is_of_a_nonce=True)

    first_with: dict[bytes, Signed] = {}
    for one in made:
        if (first := first_with.setdefault(one.signature[:32], one)).message != one.message:
            yield weak("nonce-reused", "Two messages were signed with one nonce.", first, one)
    for one in made[:_VARIED]:
        for prefix in (b"", bytes(32), one.public_key):
            guess = curve.to_int(hashlib.sha512(prefix + one.message).digest()) % L
            if curve.base_times(guess).encode() == one.signature[:32]:
                yield weak("nonce-public", "Its nonce is a hash of public values alone.", one)
    points = filter(None, map(curve.decode, first_with))
    steps = [(later - earlier).encode() for earlier, later in pairwise(points)]
    if len(set(steps)) < len(steps):
        yield weak("nonce-public", "Its nonces advance by a fixed step.", *made[:3])
