"""`classify.signer`: right signatures, sound nonces, ctx and ph, and a supplied public key.

The lab chooses the keys, so it can work out the nonce behind every signature.
"""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from edlab.core import curve
from edlab.core.curve import KeyPair, L
from edlab.malleability import own_key
from edlab.malleability.transcript import Transcript
from edlab.report.checks import SIGNER, as_forgery
from edlab.report.model import Check, Finding, Status, status_of
from edlab.target.protocol import SIGN_OWN, Outcome, Reply, Signed
from edlab.target.request import Request
from edlab.vectors import signing, validity
from edlab.vectors.cases import PLAIN, Scheme, Vector
from edlab.vectors.coverage import Tally
from edlab.vectors.signing import Signing

_CONTEXT_LENGTHS = (1, 2, 3, 16, 29, 30, 31, 32, 62, 94, 127, 128, 129, 200, 254, 255)
_REPEATED = 16
_LONG_MESSAGE = 65_600
# Of 2,000 uniform nonces, one is this short, or some bit this far off, in under 1 run in 10^7.
_SHORT_NONCE = 2**216
_BIAS_SIGMAS = 6.5
_LEAKS_KEY = "Lattice or linear algebra on such signatures gives the private key."


@dataclass(frozen=True)
class _Request:
    keys: KeyPair
    message: bytes
    scheme: Scheme = PLAIN

    def to_hex(self) -> dict[str, str]:
        return {"seed": self.keys.seed.hex(), "message": self.message.hex(), **self.scheme.to_hex()}

    def expected(self) -> Signed:
        signature = self.keys.sign(self.scheme.hashed(self.message), self.scheme.dom)
        return Signed(self.keys.public_key, signature, self.message)


@dataclass(frozen=True)
class _Made:
    request: _Request
    reply: Reply
    result: Signing

    def to_hex(self) -> dict[str, str]:
        return self.request.to_hex() | {"signature": self.reply.fields[1].hex()}

    def nonce(self) -> int:
        keys, scheme = self.request.keys, self.request.scheme
        hashed = scheme.hashed(self.request.message)
        return keys.recover_nonce(hashed, self.reply.fields[1], scheme.dom)


def check(transcript: Transcript, operations: Collection[str]) -> Check:
    if SIGN_OWN in operations and "sign" not in operations:
        return own_key.check(transcript)
    start, breakdowns = len(transcript.prober.log), len(transcript.breakdowns)
    findings, modes, signatures = [], {}, 0
    with transcript.context.progress(f"Signing with {transcript.name}", None):
        for name, requests in _requests(transcript).items():
            if made := _sign_all(transcript, requests):
                modes[f"Ed25519{name}"], found = _judge(made)
                findings += found
                signatures += len(made)
            if name and f"verify-{name}" in operations:
                findings += _separation(transcript, requests[: len(_CONTEXT_LENGTHS)])
        supplied, found = _supplied_key(transcript)
    findings += found
    status = status_of(findings)
    tally = Tally(transcript.prober.log[start:])
    broke_down = len(transcript.breakdowns) > breakdowns
    if not (modes or findings or supplied or broke_down or tally.left_out):
        return SIGNER.skipped("the target does not sign")
    kinds = ", ".join(f"{name} is {mode}" for name, mode in modes.items())
    sentences = [f"{signatures:,} signatures{': ' * bool(kinds)}{kinds}."]
    sentences += [f"A supplied public key that is wrong is {supplied}."] * bool(supplied)
    sentences += ["There are faults."] * (status is Status.FAIL)
    if broke_down and status is not Status.FAIL:
        status = Status.INCONCLUSIVE
        sentences.append("The target broke down on some requests.")
    data = {"signatures": signatures, "nonces": modes, "supplied_key": supplied}
    key_use = "trusts a supplied A" if supplied == "trusted" else "derives A"
    data["behaviour"] = key_use + ", hedged nonce" * ("hedged" in modes.values())
    summary = " ".join(sentences)
    return tally.close(SIGNER.result(status, summary, data=data, findings=findings))


def _known_answers(transcript: Transcript) -> dict[_Request, Signed]:
    fresh = transcript.corpus.fresh
    pairs = zip(fresh.keys, fresh.honest, strict=True)
    return {_Request(keys, case.signed.message): case.signed for keys, case in pairs}


def _requests(transcript: Transcript) -> dict[str, list[_Request]]:
    """For each scheme: many keys, one key with many messages, and some requests twice."""
    plain, random = list(_known_answers(transcript)), transcript.context.random("signer")
    special = [_Request(KeyPair.from_seed(seed), b"seed") for seed in signing.SPECIAL_SEEDS]
    long = [replace(one, message=random.randbytes(_LONG_MESSAGE)) for one in plain[:2]]
    requests = {"": [*plain, *special, *long]}
    for name in ("ctx", "ph"):
        lengths = (0, *_CONTEXT_LENGTHS[1:]) if name == "ph" else _CONTEXT_LENGTHS
        requests[name] = [
            replace(random.choice(plain), scheme=Scheme(name, random.randbytes(length)))
            for length in lengths
        ]
    for listed in requests.values():
        first = listed[0]
        listed += [replace(first, message=bytes(40) + bytes([n])) for n in range(_REPEATED)]
        listed += listed[:_REPEATED]
    return requests


def _sign_all(transcript: Transcript, requests: list[_Request]) -> list[_Made]:
    known = _known_answers(transcript)
    made: list[_Made] = []
    for request in requests:
        answer = transcript.ask(signing.request(request.keys, request.message, request.scheme))
        declined = made and answer.request.optional and answer.outcome is Outcome.UNSUPPORTED
        if not (reply := answer.reply) or (answer.verdict is None and not declined):
            continue
        expected = known.get(request)
        if expected and reply.fields == (expected.public_key, expected.signature):
            result = Signing.EXACT
        else:
            result = signing.judge(reply, request.keys, request.message, request.scheme)
        made.append(_Made(request, reply, result))
    return made


def _ask(transcript: Transcript, request: Request) -> Reply | None:
    """The reply, if the target decided the request."""
    answer = transcript.ask(request)
    return None if answer.verdict is None else answer.reply


def _judge(made: list[_Made]) -> tuple[str, list[Finding]]:
    """A signer is hedged if it answers a request in two ways, and never with RFC 8032's nonce."""
    other = [one for one in made if one.result is Signing.OTHER_NONCE]
    varies = len({(one.request, one.reply) for one in other}) > len({one.request for one in other})
    hedged = varies and all(one.result is not Signing.EXACT for one in made)
    first: dict[Signing, _Made] = {}
    for one in made:
        first.setdefault(one.result, one)
    findings = []
    for result, one in first.items():
        if result is not Signing.EXACT:
            shown = Signing.HEDGED if hedged and result is Signing.OTHER_NONCE else result
            request = one.request
            found = signing.finding(shown, one.reply, request.keys, request.message, request.scheme)
            found.data["count"] = times = sum(each.result is result for each in made)
            found.summary += f" It did so for {times:,} of {len(made):,} requests."
            findings.append(found)
    return "hedged" if hedged else "deterministic", [*findings, *_weak_nonces(other)]


def _weak_nonces(made: list[_Made]) -> Iterator[Finding]:
    def fault(key: str, summary: str, *examples: _Made) -> Finding:
        name = examples[0].request.scheme.name
        return Finding(
            kind="fault",
            status=Status.FAIL,
            key=f"sign{name and '-'}{name}:{key}",
            cause=key,
            summary=summary,
            why=_LEAKS_KEY,
            fix="Hash the secret prefix, any randomness and the message, and reduce all 512 bits.",
            inputs=[one.to_hex() for one in examples],
        )

    nonces: dict[int, _Made] = {}
    reused = None
    for one in made:
        if (earlier := nonces.setdefault(one.nonce(), one)).request != one.request:
            reused = reused or (earlier, one)
    if reused:
        yield fault("nonce-reused", "Two different requests were signed with one nonce.", *reused)
    if not nonces:
        return
    least, total = min(nonces), len(nonces)
    ones = {bit: sum(nonce >> bit & 1 for nonce in nonces) for bit in range(252)}
    worst = max(ones, key=lambda bit: abs(2 * ones[bit] - total))
    if abs(2 * ones[worst] - total) > _BIAS_SIGMAS * math.sqrt(total):
        summary = f"Bit {worst} was set in {ones[worst]:,} of {total:,} nonces."
        yield fault("nonce-biased", summary, nonces[least])
    elif least < _SHORT_NONCE:
        yield fault("nonce-biased", f"A nonce had only {least.bit_length()} bits.", nonces[least])


def _separation(transcript: Transcript, requests: list[_Request]) -> list[Finding]:
    """A ctx or ph signature verifies in its own scheme and context, and in no other."""
    findings: dict[str, Finding] = {}
    for request in requests:
        scheme, signed = request.scheme, request.expected()
        s_plus_l = curve.to_bytes(curve.to_int(signed.signature[32:]) + L)
        other = Scheme(
            scheme.name, scheme.context[:-1] + bytes([sum(scheme.context[-1:], 1) % 256])
        )
        probes = {
            "an honest signature": (scheme, signed),
            "S + L": (scheme, replace(signed, signature=signed.signature[:32] + s_plus_l)),
            "another message": (scheme, replace(signed, message=signed.message + b"!")),
            "another context": (other, signed),
            "a plain signature": (scheme, replace(request, scheme=PLAIN).expected()),
            f"an Ed25519{scheme.name} signature": (PLAIN, signed),
        }
        for what, (used, case) in probes.items():
            operation, fields = used.request(
                "verify", case.public_key, case.signature, case.message
            )
            inputs = case.to_hex() | used.to_hex()
            reply = _ask(transcript, Request(operation, fields))
            if reply and reply.accepted != ((used, case) == (scheme, signed)):
                verdict = "accepted" if reply.accepted else "refused"
                key = f"{operation}:{verdict} {what}"
                summary = f"Ed25519{used.name} verification {verdict} {what}."
                found = Finding(
                    kind="fault", status=Status.FAIL, key=key, summary=summary, inputs=[inputs]
                )
                analysis = Vector(0, case, scheme=used).analysis
                as_forgery(found, analysis.validity is validity.Validity.FALSE)
                advice = validity.advice(analysis)
                findings.setdefault(key, found.model_copy(update=advice))
    return list(findings.values())


def _supplied_key(transcript: Transcript) -> tuple[str | None, list[Finding]]:
    """Sign one message with the right public key and with another, as in the double-key attack."""
    keys, stranger = transcript.corpus.fresh.keys[:2]
    message = b"one message, two public keys"
    inputs, replies = [], []
    for key in (keys.public_key, stranger.public_key):
        asked = {"seed": keys.seed.hex(), "public_key": key.hex(), "message": message.hex()}
        replies.append(_ask(transcript, Request("sign-with-key", (keys.seed, key, message))))
        inputs.append(asked)
    right, wrong = replies
    if right is None or wrong is None:
        return None, []
    if not (right.accepted and curve.verify(keys.public_key, right.fields[0], message)):
        reply = Reply(Outcome.OK, (keys.public_key, *right.fields)) if right.accepted else right
        result = Signing.INVALID if right.accepted else Signing.REFUSED
        found = signing.finding(result, reply, keys, message, PLAIN)
        return None, [found.model_copy(update={"key": f"sign-with-key:{result.slug}"})]
    if not wrong.accepted:
        return "refused", []
    first, second = right.fields[0], wrong.fields[0]
    if curve.verify(keys.public_key, second, message):
        return "ignored", []
    if first[:32] != second[:32]:
        return "used, but with another nonce", []
    h1, h2 = (curve.challenge(first, k.public_key, message) for k in (keys, stranger))
    scalar = curve.divide(curve.to_int(first[32:]) - curve.to_int(second[32:]), h1 - h2)
    recovered = curve.base_times(scalar).encode() == keys.public_key
    finding = Finding(
        kind="witness",
        status=Status.INFO,
        key="sign-with-key:trusted",
        summary="Given two public keys, the signer made two values of S under one R."
        + " The lab recovered the secret scalar from the pair." * recovered,
        why="Whoever can make it sign one message under a wrong public key learns the private key.",
        fix="Derive the public key from the secret, or keep the two in one opaque object.",
        inputs=[inputs[0] | {"signature": first.hex()}, inputs[1] | {"signature": second.hex()}],
        data={"recovered": recovered},
    )
    return "trusted", [finding]
