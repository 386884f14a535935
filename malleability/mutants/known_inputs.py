"""Inputs that a default audit does not send, to tell a fault that it misses from no fault at all.

They are a file of requests, which a mutant's server reads at its own speed. Any reply that is not
the unchanged library's exposes it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import combinations
from random import Random

from edlab.core import curve, process
from edlab.core.context import Context
from edlab.core.curve import KeyPair, L
from edlab.malleability import probes
from edlab.malleability.transcript import corpus_for
from edlab.target.protocol import Signed, encode_request
from edlab.target.request import Request, batch_of
from edlab.target.target import Target
from edlab.vectors.cases import PLAIN, Scheme
from edlab.vectors.making import flipped

_OTHER_SEED = Context(seed=2**32)
_KEYS = 2**14
_SECONDS = 120


def _verify(signed: Signed, scheme: Scheme = PLAIN) -> Request:
    return probes.verifying("", signed, None, scheme).request


def _shifted(signed: Signed, error: int) -> Signed:
    s = (curve.to_int(signed.signature[32:]) + error) % L
    return replace(signed, signature=signed.signature[:32] + curve.to_bytes(s))


def _single_calls(random: Random) -> Iterator[Request]:
    keys = KeyPair.from_seed(random.randbytes(32))
    for _ in range(_KEYS):
        yield Request("sign", (random.randbytes(32), random.randbytes(8)))
    for length in (*range(1100), *(2**bits + 1 for bits in range(11, 23))):
        yield Request("sign", (keys.seed, random.randbytes(length)))
    for size in range(300):
        for name in ("ctx", "ph"):
            scheme, message = Scheme(name, random.randbytes(size)), random.randbytes(size % 131)
            yield Request(*scheme.request("sign", keys.seed, message))
            if size < 256:
                yield _verify(probes.signed_by(keys, message, scheme), scheme)
    honest = probes.signed_by(keys, b"every bit")
    for bit in range(512):
        yield _verify(replace(honest, signature=flipped(honest.signature, bit)))
        yield _verify(replace(honest, public_key=flipped(honest.public_key, bit // 2)))


def _batches(random: Random, honest: Sequence[Signed], odd: Sequence[Signed]) -> Iterator[Request]:
    def among(size: int, placed: dict[int, Signed]) -> Request:
        members = random.choices(honest, k=size)
        return batch_of(placed.get(place, member) for place, member in enumerate(members))

    for size in (*range(1, 140), 255, 256, 511, 512, 513, 1024, 2049, 4097):
        yield among(size, {})
        yield among(size, {random.randrange(size): _shifted(honest[0], 1)})
    for signed in odd:
        size = random.randrange(1, 20)
        yield among(size, {random.randrange(size): signed})
    pairs = [*combinations(range(18), 2), *((1, 1 + apart) for apart in range(17, 66))]
    for first, second in (*pairs, (0, 128), (0, 256), (0, 512)):
        errors = {first: _shifted(honest[0], 1), second: _shifted(honest[1], -1)}
        yield among(second + 18, errors)


@cache
def _requests(with_a_giant: bool) -> bytes:
    random, corpus = _OTHER_SEED.random("known inputs"), corpus_for(_OTHER_SEED)
    signed = [case.signed for case in corpus.cases]
    signed = [one for one in signed if (len(one.public_key), len(one.signature)) == (32, 64)]
    honest = [case.signed for case in corpus.fresh.honest]
    requests = [*map(_verify, signed), *_single_calls(random)]
    requests += _batches(random, honest, random.sample(signed, 500))
    giant = Request("sign-long", (bytes(32), (2**29).to_bytes(8, "little"), b"tail"))
    requests += [giant] * with_a_giant
    return b"".join(encode_request(request.operation, request.fields) for request in requests)


def replies(target: Target, *, with_a_giant: bool) -> str:
    """All that it answers, and how it ends. The giant is a message of 2^29 bytes."""
    result = process.run(target.command, timeout=_SECONDS, stdin=_requests(with_a_giant))
    return result.text + (result.problem or "")
