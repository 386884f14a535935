"""Messages whose length no longer fits 24 bits, or 32 as a count of bits, or 32 at all.

Each is a run of zeros and a short tail, which the lab hashes as a stream. A target that offers
`sign-long` and `verify-long` builds it itself. Any other is sent it whole, if a pipe can carry it.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from edlab.core import curve
from edlab.core.curve import KeyPair, L
from edlab.malleability.probes import Examination, Mistake, Probe
from edlab.report.model import Finding, Status
from edlab.target.protocol import Outcome, Reply
from edlab.target.request import Request
from edlab.vectors.signing import Signing

_ZEROS, _THOROUGH_ZEROS = 2**24, (2**29, 2**32)
_MOST_PIPED = 2**29
_CHUNK = bytes(1 << 20)
_TAIL = b"the end of a very long message"
_WHY = "Such files are signed every day, and what is not hashed is not signed."
_FIX = "Count bytes in 64 bits, and bits in 128, from the API down to the hash's padding."


@dataclass(frozen=True)
class _Giant:
    keys: KeyPair
    zeros: int

    def _hash(self, head: bytes) -> int:
        state = hashlib.sha512(head)
        for start in range(0, self.zeros, len(_CHUNK)):
            state.update(_CHUNK[: self.zeros - start])
        state.update(_TAIL)
        return curve.to_int(state.digest()) % L

    def _product(self, commitment: bytes) -> int:
        return self._hash(commitment + self.keys.public_key) * self.keys.scalar

    def _judge(self, expected: bytes, reply: Reply) -> Signing:
        if reply.fields == (self.keys.public_key, expected):
            return Signing.EXACT
        if not reply.accepted:
            return Signing.REFUSED
        commitment, s = reply.fields[1][:32], curve.to_int(reply.fields[1][32:])
        holds = s < L and curve.base_times(s - self._product(commitment)).encode() == commitment
        return Signing.OTHER_NONCE if holds else Signing.INVALID

    def probes(self) -> Iterator[Probe]:
        nonce = self._hash(self.keys.prefix)
        commitment = curve.base_times(nonce).encode()
        signature = commitment + curve.to_bytes((nonce + self._product(commitment)) % L)
        key, zeros = self.keys.public_key, self.zeros.to_bytes(8, "little")
        what = f"a message of {self.zeros + len(_TAIL):,} bytes"
        optional = "a length that the API cannot take" * (self.zeros >= 2**32)
        request = Request("sign-long", (self.keys.seed, zeros, _TAIL), optional)
        yield Probe(f"sign {what}", request, judge=partial(self._judge, signature))
        request = Request("verify-long", (key, signature, zeros, _TAIL), optional)
        yield Probe(f"verify an honest signature on {what}", request, True)
        request = replace(request, fields=(key, self.keys.sign(bytes(len(_TAIL))), zeros, _TAIL))
        yield Probe(f"verify {what} with the signature of its first {len(_TAIL)}", request, False)


def probe(exam: Examination, keys: KeyPair, *, thorough: bool) -> None:
    builds = not {"sign-long", "verify-long"}.isdisjoint(exam.subject.operations)
    for zeros in (_ZEROS,) * (builds or thorough) + _THOROUGH_ZEROS * thorough:
        if zeros > _MOST_PIPED and not builds:
            exam.add(_undecided(zeros, f"A pipe cannot carry a message of {zeros:,} bytes."))
            continue
        for one in _Giant(keys, zeros).probes():
            mistake = exam.attempt(one) if exam.offers(one) else _piped(exam, one, zeros)
            if mistake is None:
                continue
            finding = mistake.finding(f"{mistake.key}:{zeros}", _WHY, _FIX)
            # Nothing tells a library's failure here from its adapter's, or from a lack of memory.
            is_unclear = mistake.reply.outcome in (Outcome.ERROR, Outcome.HANG) or (
                mistake.reply.broke_down and not exam.offers(one)
            )
            exam.add(_undecided(zeros, finding.summary) if is_unclear else finding)


def _piped(exam: Examination, probe: Probe, zeros: int) -> Mistake | None:
    *fields, _, tail = probe.request.fields
    operation = probe.request.operation.removesuffix("-long")
    whole = replace(probe, request=Request(operation, (*fields, bytes(zeros) + tail)))
    mistake = exam.attempt(whole)
    return mistake and replace(mistake, probe=probe)


def _undecided(zeros: int, summary: str) -> Finding:
    return Finding(
        kind="undecided",
        status=Status.INCONCLUSIVE,
        key=f"undecided:{zeros}",
        summary=summary,
        why=_WHY,
        fix="Have the adapter offer `sign-long` and `verify-long`, with the memory and the "
        "`timeout` that they need.",
    )
