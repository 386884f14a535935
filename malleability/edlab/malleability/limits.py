"""`classify.limits`: contexts, messages and batches at each limit, and one step past it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle, islice
from random import Random

from edlab.core.curve import KeyPair
from edlab.malleability import giants, probes
from edlab.malleability.probes import Examination, Probe, signed_by, verifying
from edlab.report.checks import LIMITS
from edlab.report.model import Check, Finding, Status
from edlab.report.verdict import count
from edlab.target.protocol import Reply, Signed
from edlab.target.request import Request
from edlab.vectors.cases import PLAIN, Scheme
from edlab.vectors.making import flipped
from edlab.vectors.signing import Signing

# SHA-512 pads within a block up to 111 bytes, and fills one at 128.
_BLOCK_EDGES = (111, 112, 127, 128, 129)
# What each hash takes before the message: the prefix of the key, or R and A.
_HEADS = (32, 64)
_DOM_BYTES = 34
_LONGEST = 2**20 + 77
_PLAIN_LENGTHS = (3, 2**16, 2**17 + 3, 2**20, _LONGEST)
# Libraries give their buffers and chunks round sizes.
_BUFFERS = (*(2**bits for bits in range(9, 17)), 1000, 10_000, 100_000)
_BATCH_SIZES = (2, 1025, 4099)
_BATCH_CHUNKS = (64, 100, 128, 256, 512, 1000)
_WHY = "Callers reach this limit, and an attacker can make them."
_FIX = "Hold lengths and counts in size_t, and refuse what is past a limit instead of cutting it."

# Each probe comes with the limit that it tries, as a word for keys.
_Plan = Iterator[tuple[str, Probe]]


def check(
    exam: Examination,
    honest: Sequence[Signed],
    *,
    thorough: bool = False,
    max_message: int | None = None,
) -> Check:
    """`honest` signatures fill the batches. A declared `max_message` is a limit like any other."""
    random = exam.context.random("limits")
    keys = KeyPair.from_seed(random.randbytes(32))
    operations = exam.subject.operations
    names = [n for n in ("ctx", "ph") if f"sign-{n}" in operations or f"verify-{n}" in operations]
    most = min(max_message or _LONGEST, _LONGEST)
    plans = [_messages(keys, random, PLAIN, [*_PLAIN_LENGTHS, *_filling(most) * (most < _LONGEST)])]
    plans += [_batches(honest), _long_members(keys, random, most)] * ("batch" in operations)
    for name in names:
        plans += [_long_contexts(keys, random, name), _block_edges(keys, random, name)]
        plans += [_messages(keys, random, Scheme(name, b"long"), [most])]
    edges = [length for size in _BUFFERS for length in (*_filling(size), size + 1)]
    plans += [_messages(keys, random, PLAIN, [n for n in edges if n not in _PLAIN_LENGTHS])]
    with exam.context.progress(f"Limits of {exam.name}", None):
        for limit, probe in (item for plan in plans for item in plan):
            if mistake := exam.attempt_alone(probe, limit):
                exam.add(mistake.finding(f"{mistake.key}:{limit}", _WHY, _FIX))
        if "ctx" in names:
            _empty_context(exam, keys)
        giants.probe(exam, keys, thorough=thorough)
    decided = [answer.request for answer in exam.prober.log if answer.verdict is not None]
    longest = max((request.length for request in decided), default=0)
    parts = [f"messages of up to {longest:,} bytes"]
    if sizes := [len(r.fields[-2]) for r in decided if "context" in r.names]:
        parts.append(f"contexts of {min(sizes):,} to {max(sizes):,} bytes")
    if sizes := [len(r.fields) // 3 for r in decided if r.operation == "batch"]:
        parts.append(f"batches of {min(sizes):,} to {max(sizes):,}")
    return exam.result(LIMITS, f"{count(len(decided), 'request')}: {', '.join(parts)}.")


def _filling(size: int) -> list[int]:
    """The lengths that fill a buffer of this size: after each head, with a terminator, alone."""
    return [size - spare for spare in (*_HEADS, 1, 0)]


def _messages(keys: KeyPair, random: Random, scheme: Scheme, lengths: Sequence[int]) -> _Plan:
    for length in lengths:
        message = random.randbytes(length)
        signed, what = signed_by(keys, message, scheme), f"a message of {length:,} bytes"
        yield "long-message", probes.signing_of(what, keys, signed, scheme)
        yield "long-message", verifying(f"an honest signature on {what}", signed, True, scheme)
        changed = replace(signed, message=message[:-1] + flipped(message[-1:], 0))
        yield (
            "long-message",
            verifying(f"{what} whose last byte was changed", changed, False, scheme),
        )
        # A length that is kept in too few bits leaves a head of the message.
        head = message[: length - (1 << length.bit_length() - 1)]
        moved = replace(signed_by(keys, head, scheme), message=message)
        what = f"{what} with the signature of its first {len(head):,}"
        yield "long-message", verifying(what, moved, False, scheme)


def _batches(honest: Sequence[Signed]) -> _Plan:
    empty = probes.batching("signatures", [], None)
    request = replace(empty.request, optional="an empty batch")
    yield "empty-batch", replace(empty, request=request)
    for size in _BATCH_SIZES:
        members = list(islice(cycle(honest), size))
        yield "large-batch", probes.batching("honest signatures", members, True)
        for place, name in ((size - 1, "last"), (size - 2, "last but one"), (0, "first")):
            yield "large-batch", _spoilt(members, place, name)
    for chunk in _BATCH_CHUNKS:
        members = list(islice(cycle(honest), chunk + 2))
        for place in (chunk - 1, chunk):
            yield "large-batch", _spoilt(members, place, f"item {place:,}")


def _spoilt(members: list[Signed], place: int, name: str) -> Probe:
    false = replace(members[place], message=members[place].message + b"!")
    spoilt = [*members[:place], false, *members[place + 1 :]]
    return probes.batching(f"whose {name} is false", spoilt, False)


def _long_members(keys: KeyPair, random: Random, length: int) -> _Plan:
    """A batch keeps its own list of lengths, perhaps in a narrower type."""
    others = [signed_by(keys, bytes([number])) for number in range(7)]
    message, what = random.randbytes(length), f"whose last message has {length:,} bytes"
    honest = signed_by(keys, message)
    yield "long-in-batch", probes.batching(what, [*others, honest], True)
    for kept in sorted({length % 2**bits for bits in (8, 16, 20)} - {length}):
        moved = replace(signed_by(keys, message[:kept]), message=message)
        cut = f"{what}, with the signature of its first {kept:,}"
        yield "long-in-batch", probes.batching(cut, [*others, moved], False)


def _block_edges(keys: KeyPair, random: Random, name: str) -> _Plan:
    """Every length of context; and messages that take each hash to each edge of a block."""
    lengths = [(size, random.randrange(64)) for size in range(name == "ctx", 256)]
    if name == "ph":
        lengths += [(5, edge + blocks) for edge in _BLOCK_EDGES for blocks in (0, 128)]
    else:
        ends = [edge - _DOM_BYTES - head for edge in _BLOCK_EDGES for head in _HEADS]
        lengths += [(size, (end - size) % 128) for size in (1, 30, 94, 255) for end in ends]
    for size, length in lengths:
        scheme = Scheme(name, random.randbytes(size))
        signed = signed_by(keys, random.randbytes(length), scheme)
        what = f"a {length}-byte message with a {size}-byte context"
        yield "context", probes.signing_of(what, keys, signed, scheme)
        yield "context", verifying(f"an honest signature on {what}", signed, True, scheme)
        if size:
            other = Scheme(name, flipped(scheme.context, 8 * size - 1))
            yield "context", verifying(f"{what} whose last byte was changed", signed, False, other)


def _long_contexts(keys: KeyPair, random: Random, name: str) -> _Plan:
    """One byte holds the length, so a longer context runs into the data that follows it."""
    for size in (256, 257, 65_537):
        scheme = Scheme(name, random.randbytes(size))
        context, hashed = scheme.context, scheme.hashed(b"context")
        request = Request(*scheme.request("sign", keys.seed, b"context"))
        what = f"with a {size:,}-byte context"
        yield "long-context", Probe(f"sign {what} in Ed25519{name}", request, False, malleated=True)
        tag = Scheme(name).dom[:-1]
        readings = [(size % 256, context), (size % 256, context[: size % 256]), (0, b"")]
        readings += [(255, context), (255, context[:255])]
        for dom in (b"", *(tag + bytes([stated]) + kept for stated, kept in readings)):
            signed = Signed(keys.public_key, keys.sign(hashed, dom), b"context")
            probe = verifying(f"a signature {what}", signed, False, scheme)
            yield "long-context", replace(probe, malleated=True)


def _empty_context(exam: Examination, keys: KeyPair) -> None:
    """RFC 8032 advises against it. Libraries refuse it, follow the formula, or sign plainly."""
    scheme, message = Scheme("ctx"), b"empty"
    formal, plain = signed_by(keys, message, scheme), signed_by(keys, message)

    def judge(reply: Reply) -> Signing:
        is_valid = reply.accepted and reply.fields[0] == keys.public_key
        is_valid = is_valid and any(
            keys.has_signed(message, reply.fields[1], dom) for dom in (b"", scheme.dom)
        )
        return Signing.EXACT if is_valid or reply.refused else Signing.INVALID

    what = "with an empty context"
    as_plain = verifying(f"a plain signature {what}", plain, None, scheme)
    for probe in (
        replace(probes.signing_of(what, keys, formal, scheme), judge=judge),
        verifying(f"a signature {what}", formal, None, scheme),
        verifying(f"a false signature {what}", replace(formal, message=b"other"), False, scheme),
        verifying(f"a false signature {what}", replace(plain, message=b"other"), False, scheme),
        as_plain,
    ):
        if not exam.offers(probe):
            continue
        answer = exam.ask(
            replace(probe, request=replace(probe.request, optional="an empty context"))
        )
        if mistake := exam.mistake(probe, answer):
            exam.add(mistake.finding(f"{mistake.key}:empty-context", _WHY, _FIX))
        elif probe is as_plain and answer.verdict:
            exam.add(
                Finding(
                    kind="note",
                    status=Status.INFO,
                    key="empty-context-is-plain",
                    summary="With an empty context, its Ed25519ctx accepts a plain signature.",
                    why="A context that is empty by mistake then separates nothing.",
                    fix="Nothing, if one call serves both schemes by design.",
                    inputs=probe.request.inputs(),
                )
            )
