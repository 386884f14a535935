"""`classify.memory`: every input and output against guard pages, and at odd addresses.

The pages need no help from the compiler, so they cover prebuilt libraries too. The native server
does the placing: see `adapters/servers/native/fence_impl.h`.
"""

from collections.abc import Iterator
from dataclasses import replace

from edlab.core import curve
from edlab.core.curve import KeyPair, L
from edlab.malleability import probes
from edlab.malleability.probes import Examination, Probe, signed_by, verifying
from edlab.report.checks import MEMORY_SAFETY
from edlab.report.model import Check, Finding, Status
from edlab.report.verdict import count
from edlab.target.request import Request
from edlab.vectors.cases import PLAIN, Scheme
from edlab.vectors.making import CaseMaker

# The bytes between a buffer's end and the guard page after it; or, below zero, one more than those
# between the guard page before it and its start. The odd gaps misalign even a key.
_FLUSH_GAPS = (0, -1)
_ODD_GAPS = (1, 3, 4, 8, -2)
_EDGES = (47, 48, 63, 64, 65, 79, 80, 95, 96, 97, 111, 112, 127, 128, 129, 191, 192, 193, 224, 256)
_LENGTHS = (*range(34), *_EDGES, 321, 577, 1023, 1024, 4096, 4097)
_FEW_LENGTHS = (0, 1, 7, 65, 128, 321)
_OFFSETS = (0, -32, -63, 32, 63)
_ACTS = {
    "read-before": "read byte {} before the start of",
    "read-after": "read byte {} past the end of",
    "wrote-before": "wrote byte {} before the start of",
    "wrote-after": "wrote byte {} past the end of",
}
_OUTPUTS = {"key": "output key", "signature": "output signature", "items": "list of items"}


def _honest(keys: KeyPair, message: bytes, scheme: Scheme) -> Iterator[Probe]:
    signed, what = signed_by(keys, message, scheme), f"a {len(message):,}-byte message"
    yield verifying(f"an honest signature on {what}", signed, True, scheme)
    yield probes.signing_of(what, keys, signed, scheme)


def _refusals(maker: CaseMaker, keys: KeyPair, scheme: Scheme) -> Iterator[Probe]:
    """Each way out of a verifier, and each wrong length."""
    honest = signed_by(keys, b"refusal", scheme)
    r, s = honest.signature[:32], honest.signature[32:]
    cases = {
        "a false signature": replace(honest, message=b"another"),
        "S + L": replace(honest, signature=r + curve.to_bytes(curve.to_int(s) + L)),
        "an R off the curve": replace(honest, signature=maker.off_curve() + s),
        "under a key off the curve": replace(honest, public_key=maker.off_curve()),
    }
    for length in (0, 1, 31, 32, 33, 63, 65, 300):
        signed = replace(honest, signature=(5 * honest.signature)[:length])
        cases[f"a {length}-byte signature"] = signed
    for length in (0, 1, 31, 33, 300):
        signed = replace(honest, public_key=(10 * honest.public_key)[:length])
        cases[f"under a {length}-byte key"] = signed
    for what, signed in cases.items():
        yield verifying(what, signed, None, scheme)
        if scheme is PLAIN:
            yield probes.batching(
                f"whose last is {what.removeprefix('under ')}", [honest, signed], None
            )


def _plan(
    exam: Examination, keys: KeyPair, maker: CaseMaker
) -> Iterator[tuple[Probe, tuple[int, ...]]]:
    """Each probe, with the gaps at which it is placed."""
    every_gap, draw = _FLUSH_GAPS + _ODD_GAPS, maker.random.randbytes
    for length in _LENGTHS:
        gaps = every_gap if length in _FEW_LENGTHS else _FLUSH_GAPS
        yield from ((probe, gaps) for probe in _honest(keys, draw(length), PLAIN))
    yield from ((probe, _FLUSH_GAPS) for probe in _refusals(maker, keys, PLAIN))
    for name in ("ctx", "ph"):
        if {f"sign-{name}", f"verify-{name}"}.isdisjoint(exam.subject.operations):
            continue
        for size, length in zip((1, 7, 30, 95, 254, 255), _FEW_LENGTHS, strict=True):
            scheme = Scheme(name, draw(size))
            yield from ((probe, every_gap) for probe in _honest(keys, draw(length), scheme))
        yield from ((probe, _FLUSH_GAPS) for probe in _refusals(maker, keys, scheme))
    yield from ((probe, _FLUSH_GAPS) for probe in _honest(keys, b"", Scheme("ph")))
    members = [signed_by(keys, draw(length)) for length in _FEW_LENGTHS]
    for size in (1, 2, 3, 5, 7, 9, 17, 65, 131):
        yield probes.batching("honest signatures", (members * size)[:size], True), every_gap[:3]
    for signed in members:
        request = Request("sign-with-key", (keys.seed, keys.public_key, signed.message))
        yield Probe("sign with a supplied key", request, True), every_gap


def check(exam: Examination) -> Check:
    maker = CaseMaker(exam.context.derive("memory"))
    keys = KeyPair.from_seed(maker.random.randbytes(32))
    plan = [(probe, gaps) for probe, gaps in _plan(exam, keys, maker) if exam.offers(probe)]
    with exam.context.progress(f"Guard pages on {exam.name}", len(plan)) as advance:
        for probe, gaps in plan:
            for gap in gaps:
                _fence(exam, probe, gap)
            advance(1)
    fenced = exam.decided
    overlap = _overlap(exam, keys)
    summary = f"{count(fenced, 'call')} with their buffers against guard pages or at odd addresses."
    if overlap is not None:
        how = "rightly" if overlap else "wrongly"
        summary += f" It signs {how} into a buffer that overlaps the message."
    return exam.result(MEMORY_SAFETY, summary, may_overlap=overlap)


def _fence(exam: Examination, probe: Probe, gap: int) -> None:
    answer = exam.ask(probe.in_manner(f"fenced:{gap}"), f"{probe.request.operation} {gap}")
    if answer.verdict is not None:
        for word in exam.subject.request("trespasses").detail.split():
            exam.add(_trespass(probe, *word.split(":")))
    if mistake := exam.mistake(probe, answer):
        is_of_placing = exam.attempt(probe) is None
        why = "A caller's buffers may lie anywhere, and hold anything before the call."
        fix = "Load and store through bytes or memcpy, and write every byte of an output."
        finding = mistake.finding(f"{mistake.key}:{'placed' if is_of_placing else 'any'}", why, fix)
        place = f"ended {gap} bytes before" if gap >= 0 else f"began {-1 - gap} bytes after"
        finding.summary += f" Its buffers {place} the edge of a page; in ordinary ones it "
        finding.summary += "answers rightly." if is_of_placing else "is wrong too."
        finding.data["gap"] = gap
        exam.add(finding)


def _trespass(probe: Probe, buffer: str, act: str, distance: str) -> Finding:
    request = probe.request
    name = _OUTPUTS.get(buffer) or request.names[int(buffer) % len(request.names)].replace("_", " ")
    key = f"{request.operation}:{act}:{name.replace(' ', '-')}"
    if act not in _ACTS:
        return Finding(
            kind="hazard",
            status=Status.INFO,
            key=key,
            summary=f"Asked to {probe.what}, the target wrote to the {name}, which is an input.",
            why="That crashes on read-only memory, and races with other readers.",
            fix="Work on a copy.",
            inputs=request.inputs(),
        )
    did = _ACTS[act].format(distance)
    return Finding(
        kind="overrun",
        status=Status.FAIL,
        key=key,
        summary=f"Asked to {probe.what}, the target {did} the {name}.",
        why="At the edge of a page that is a crash. Elsewhere it reads or spoils other data.",
        fix="Check each length before use, and take a buffer's last bytes one at a time.",
        inputs=request.inputs(),
    )


def _overlap(exam: Examination, keys: KeyPair) -> bool | None:
    """Whether it signs rightly into a buffer that overlaps the message, if it signs."""
    signed = signed_by(keys, bytes(range(200)))
    probe = probes.signing_of("into a buffer that overlaps the message", keys, signed)
    if (plain := exam.ask(probe)).verdict is None or exam.mistake(probe, plain):
        return None
    for offset in _OFFSETS:
        if mistake := exam.attempt(probe.in_manner(f"overlapped:{offset}")):
            why = "Some libraries rule this out. Where a caller does it, two signatures can share "
            why += "a nonce, which reveals the key."
            finding = mistake.finding("overlap", why, "Write the signature last, or document it.")
            update = {"kind": "hazard", "status": Status.INFO, "key": "overlap", "why": why}
            exam.add(finding.model_copy(update=update | {"data": {"offset": offset}}))
            return False
    return True
